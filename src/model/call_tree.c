#include "model/call_tree.h"

/* A node while the tree grows. Parents come before their children. */
struct branch {
    uint32_t parent, key;
    uint32_t first_child, next_sibling;
    uint32_t position; /* In the finished tree. */
    uint32_t eldest;   /* The child that came first. Most have no other, so it is kept out of the index. */
    struct pl_call_node node;
};

struct builder {
    const struct pl_profile *profile;
    const struct pl_call_keys *keys;
    PL_TABLE(struct branch) branches;
    uint32_t *branch_of_stack[2]; /* For whole stacks, and for truncated ones. */
    pl_ids pending_stacks, pending_sites;
};

struct pl_bytes pl_call_tree_function_name(const struct pl_profile *profile, uint32_t function)
{
    if (!pl_call_tree_is_function(function))
        return pl_bytes_text(function == PL_CALL_TRUNCATED ? PL_NAME_TRUNCATED : PL_NAME_UNKNOWN);
    return pl_profile_bytes(profile, profile->functions.items[function].name);
}

static uint32_t function_key(void *profile, uint32_t site)
{
    return pl_call_tree_is_function(site) ? ((const struct pl_profile *)profile)->sites.items[site].function : site;
}

static struct pl_bytes function_name(void *profile, uint32_t function)
{
    return pl_call_tree_function_name(profile, function);
}

static uint32_t descend(struct builder *builder, uint32_t parent, uint32_t site, bool inlined)
{
    uint32_t key = builder->keys->of_site(builder->keys->self, site);
    struct branch branch = {.parent = parent, .key = key, .node = {.key = key, .inlined = true}};
    branch.node.depth = builder->branches.items[parent].node.depth + 1;
    uint32_t id = builder->branches.items[parent].eldest;
    if (!id) {
        id = (uint32_t)PL_VEC_PUSH(&builder->branches, branch);
        builder->branches.items[parent].eldest = id;
    } else if (builder->branches.items[id].key != key) {
        id = PL_TABLE_INTERN_KEY(&builder->branches, branch, offsetof(struct branch, first_child));
    }
    builder->branches.items[id].node.inlined &= inlined;
    return id;
}

static uint32_t descend_frame(struct builder *builder, uint32_t branch, uint32_t frame)
{
    const struct pl_site *sites = builder->profile->sites.items;
    pl_ids *pending = &builder->pending_sites;
    for (uint32_t site = builder->profile->frames.items[frame].site; site; site = sites[site].inlined_into)
        PL_VEC_PUSH(pending, site);
    while (pending->count) {
        uint32_t site = pending->items[--pending->count];
        branch = descend(builder, branch, site, sites[site].inlined_into);
    }
    return branch;
}

static uint32_t branch_for(struct builder *builder, uint32_t stack, bool truncated)
{
    const struct pl_stack *stacks = builder->profile->stacks.items;
    uint32_t *known = builder->branch_of_stack[truncated];
    if (truncated && !known[0])
        known[0] = descend(builder, 0, PL_CALL_TRUNCATED, false);
    if (!stack && !truncated)
        return descend(builder, 0, PL_CALL_UNKNOWN, false);

    pl_ids *pending = &builder->pending_stacks;
    for (; stack && !known[stack]; stack = stacks[stack].parent)
        PL_VEC_PUSH(pending, stack);
    uint32_t branch = known[stack];
    while (pending->count) {
        stack = pending->items[--pending->count];
        branch = known[stack] = descend_frame(builder, branch, stacks[stack].frame);
    }
    return branch;
}

static void add_samples(struct builder *builder, const struct pl_metric *metric)
{
    const struct pl_samples *samples = &builder->profile->samples;
    for (size_t i = 0; i < samples->count; i++) {
        if (!metric->values[i])
            continue;
        uint32_t branch = branch_for(builder, samples->stack[i], samples->end[i] != PL_END_ROOT);
        builder->branches.items[branch].node.self += metric->values[i];
    }
    for (size_t i = builder->branches.count; i--;) {
        struct pl_call_node *node = &builder->branches.items[i].node;
        node->total += node->self;
        if (i)
            builder->branches.items[builder->branches.items[i].parent].node.total += node->total;
    }
}

static int by_parent_and_name(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    const struct branch *a = &builder->branches.items[*(const uint32_t *)left];
    const struct branch *b = &builder->branches.items[*(const uint32_t *)right];
    if (a->parent != b->parent)
        return PL_ORDER(a->parent, b->parent);
    struct pl_bytes x = builder->keys->name(builder->keys->self, a->key);
    struct pl_bytes y = builder->keys->name(builder->keys->self, b->key);
    int order = memcmp(x.data, y.data, PL_MIN(x.size, y.size));
    return order ? order : x.size != y.size ? PL_ORDER(x.size, y.size) : PL_ORDER(a->key, b->key);
}

static void link_siblings(struct builder *builder)
{
    struct branch *branches = builder->branches.items;
    size_t count = builder->branches.count - 1;
    PL_AUTO_FREE uint32_t *order = pl_alloc(count, sizeof(*order));
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i + 1;
    if (builder->keys->name)
        qsort_r(order, count, sizeof(*order), by_parent_and_name, builder);
    for (size_t i = count; i--;) {
        struct branch *parent = &branches[branches[order[i]].parent];
        branches[order[i]].next_sibling = parent->first_child;
        parent->first_child = order[i];
    }
}

static struct pl_call_tree *flatten(struct branch *branches, size_t count)
{
    struct pl_call_tree *tree = PL_NEW(struct pl_call_tree);
    tree->nodes = pl_alloc(count, sizeof(*tree->nodes));
    uint32_t at = 0;
    do {
        branches[at].position = (uint32_t)tree->count;
        tree->nodes[tree->count++] = branches[at].node;
        uint32_t next = branches[at].first_child;
        for (; !next && at; at = branches[at].parent)
            next = branches[at].next_sibling;
        at = next;
    } while (at);
    return tree;
}

static struct builder builder_for(const struct pl_profile *profile, const struct pl_call_keys *keys)
{
    uint32_t *known = pl_alloc(2 * profile->stacks.count, sizeof(*known));
    struct builder builder = {profile, keys, .branch_of_stack = {known, known + profile->stacks.count}};
    PL_VEC_RESIZE(&builder.branches, 1);
    return builder;
}

static void builder_fini(struct builder *builder)
{
    PL_TABLE_FINI(&builder->branches);
    free(builder->branch_of_stack[0]);
    pl_ids_fini(&builder->pending_stacks);
    pl_ids_fini(&builder->pending_sites);
}

struct pl_call_tree *pl_call_tree_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                        const struct pl_call_keys *keys)
{
    const struct pl_call_keys by_function = {function_key, function_name, (void *)profile};
    __attribute__((cleanup(builder_fini))) struct builder builder = builder_for(profile, keys ? keys : &by_function);
    add_samples(&builder, metric);
    link_siblings(&builder);
    return flatten(builder.branches.items, builder.branches.count);
}

struct pl_call_tree *pl_call_tree_of_samples(const struct pl_profile *profile, const struct pl_call_keys *keys,
                                             uint32_t *node_of_sample)
{
    const struct pl_samples *samples = &profile->samples;
    __attribute__((cleanup(builder_fini))) struct builder builder = builder_for(profile, keys);
    for (size_t i = 0; i < samples->count; i++)
        node_of_sample[i] = branch_for(&builder, samples->stack[i], samples->end[i] != PL_END_ROOT);
    link_siblings(&builder);
    struct pl_call_tree *tree = flatten(builder.branches.items, builder.branches.count);
    for (size_t i = 0; i < samples->count; i++)
        node_of_sample[i] = builder.branches.items[node_of_sample[i]].position;
    return tree;
}

void pl_call_tree_free(struct pl_call_tree *tree)
{
    if (tree)
        free(tree->nodes);
    free(tree);
}
