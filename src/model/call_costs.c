/* A depth-first walk over the stacks keeps the sum of the samples that it has passed. A key's total grows by what that
 * sum gains between entering and leaving the key's outermost frame. */
#include "model/call_costs.h"

enum {
    READ_AHEAD = 12
};

/* The keys of a frame's calls, from the innermost. */
struct call {
    uint32_t key_plus_one;
    uint32_t outer; /* The call that it is inlined into, or 0. */
};

struct open_key {
    uint32_t key_plus_one;
    int64_t sum_before;
};

/* Where the walk goes on once it has reached a sample. */
struct fork {
    uint32_t child, open_count;
};

/* In the tree, samples are the children of their stacks, and are numbered after the last stack. */
struct walk {
    const struct pl_profile *profile;
    const struct pl_metric *metric;
    const struct pl_call_keys *keys;
    struct pl_call_cost *costs;
    uint32_t *first_child, *next_sibling;
    struct call *calls;    /* One for each frame, then one for each site. Only those in use are filled in. */
    bool *is_used;         /* By frame. */
    bool *is_open;         /* By key plus one. The first is always set, so call 0 opens nothing. */
    struct open_key *open; /* With room for every key, and one more. */
    size_t open_count;
    int64_t sum;
};

static uint32_t key_of(const struct walk *walk, uint32_t site)
{
    return walk->keys->of_site(walk->keys->self, site);
}

static void link_sample(struct walk *walk, size_t sample)
{
    const struct pl_profile *profile = walk->profile;
    uint32_t child = (uint32_t)(profile->stacks.count + sample), parent = profile->samples.stack[sample];
    for (;; child = parent, parent = profile->stacks.items[parent].parent) {
        uint32_t sibling = walk->next_sibling[child] = walk->first_child[parent];
        walk->first_child[parent] = child;
        if (sibling || !parent)
            return;
        walk->is_used[profile->stacks.items[parent].frame] = true;
    }
}

static void describe_frame(struct walk *walk, uint32_t frame)
{
    const struct pl_profile *profile = walk->profile;
    uint32_t site = profile->frames.items[frame].site;
    for (struct call *call = &walk->calls[frame]; !call->key_plus_one; call = &walk->calls[call->outer]) {
        uint32_t key = key_of(walk, site);
        site = profile->sites.items[site].inlined_into;
        *call = (struct call){key + 1, site ? (uint32_t)profile->frames.count + site : 0};
        if (!site) {
            walk->costs[key].has_own_frame = true;
            return;
        }
    }
}

/* Returns the call that it is inlined into. */
static inline uint32_t open_call(struct walk *walk, uint32_t id)
{
    struct call call = walk->calls[id];
    walk->open[walk->open_count] = (struct open_key){call.key_plus_one, walk->sum};
    walk->open_count += !walk->is_open[call.key_plus_one];
    walk->is_open[call.key_plus_one] = true;
    return call.outer;
}

static void enter(struct walk *walk, uint32_t stack)
{
    /* The walk mostly goes on to the next row, and its frames are anywhere. */
    const struct pl_stack *rows = walk->profile->stacks.items;
    if (stack + 2 * (size_t)READ_AHEAD < walk->profile->stacks.count) {
        __builtin_prefetch(&walk->calls[rows[stack + 2 * READ_AHEAD].frame]);
        struct call soon = walk->calls[rows[stack + READ_AHEAD].frame];
        __builtin_prefetch(&walk->calls[soon.outer]);
        __builtin_prefetch(&walk->costs[soon.key_plus_one - (soon.key_plus_one > 0)]);
    }
    /* Two at a time, since the processor can't foresee which frames have an inlined call. */
    for (uint32_t call = rows[stack].frame; call;)
        call = open_call(walk, open_call(walk, call));
}

static void close_keys(struct walk *walk, size_t kept)
{
    while (walk->open_count > kept) {
        struct open_key open = walk->open[--walk->open_count];
        walk->costs[open.key_plus_one - 1].total += walk->sum - open.sum_before;
        walk->is_open[open.key_plus_one] = false;
    }
}

static void add_sample(struct walk *walk, size_t sample)
{
    uint32_t stack = walk->profile->samples.stack[sample];
    int64_t value = walk->metric->values[sample];
    bool truncated = walk->profile->samples.end[sample] != PL_END_ROOT;
    walk->sum += value;
    if (stack)
        walk->costs[walk->calls[walk->profile->stacks.items[stack].frame].key_plus_one - 1].self += value;
    if (stack && !truncated)
        return;
    uint32_t key = key_of(walk, truncated ? PL_CALL_TRUNCATED : PL_CALL_UNKNOWN);
    walk->costs[key].self += stack ? 0 : value;
    walk->costs[key].total += walk->is_open[key + 1] ? 0 : value;
    walk->costs[key].has_own_frame = true;
}

/* Every path down the tree ends at a sample. */
static void walk_stacks(struct walk *walk)
{
    size_t stacks = walk->profile->stacks.count;
    PL_VEC(struct fork) forks = {0};
    for (uint32_t child = walk->first_child[0]; child;) {
        if (walk->next_sibling[child])
            PL_VEC_PUSH(&forks, (struct fork){walk->next_sibling[child], (uint32_t)walk->open_count});
        if (child < stacks) {
            enter(walk, child);
            child = walk->first_child[child];
            continue;
        }
        add_sample(walk, child - stacks);
        struct fork next = forks.count ? forks.items[--forks.count] : (struct fork){0};
        close_keys(walk, next.open_count);
        child = next.child;
    }
    free(forks.items);
}

struct pl_call_cost *pl_call_costs(const struct pl_profile *profile, const struct pl_metric *metric,
                                   const struct pl_call_keys *keys, size_t key_limit)
{
    size_t stacks = profile->stacks.count;
    size_t link_count = 2 * stacks + profile->samples.count;
    PL_AUTO_FREE uint32_t *links = pl_realloc(NULL, link_count, sizeof(*links));
    pl_prefer_huge_pages(links);
    memset(links, 0, link_count * sizeof(*links)); /* Fresh pages that are read first would fault twice. */
    PL_AUTO_FREE bool *is_used = pl_alloc(profile->frames.count, sizeof(*is_used));
    PL_AUTO_FREE struct call *calls = pl_alloc(profile->frames.count + profile->sites.count, sizeof(*calls));
    PL_AUTO_FREE bool *is_open = pl_alloc(key_limit + 1, sizeof(*is_open));
    is_open[0] = true;
    PL_AUTO_FREE struct open_key *open = pl_realloc(NULL, key_limit + 1, sizeof(*open));
    struct pl_call_cost *costs = pl_alloc(key_limit, sizeof(*costs));
    struct walk walk = {profile, metric, keys, costs, links, links + stacks, calls, is_used, is_open, open};
    /* Backwards, so that the walk meets the stacks in the order of their rows. */
    for (size_t i = profile->samples.count; i--;) {
        if (metric->values[i])
            link_sample(&walk, i);
    }
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        if (is_used[frame])
            describe_frame(&walk, frame);
    }
    walk_stacks(&walk);
    return costs;
}
