#include "analysis/estimate.h"

#include "analysis/flow.h"
#include "analysis/rewrite.h"
#include "model/builder.h"

/* Paths and pieces of samples are kept down to one part in this many of the whole, if they fit. */
enum {
    FINEST_PARTS = PL_ESTIMATE_LIMIT / 4
};

/* One way to reach a function. */
struct path {
    uint32_t parent, site; /* The caller's path and its call. Path 0 is none. */
    uint32_t stack;        /* Of the callers, once it is needed. */
    double share;          /* Of the function's cost. */
};

struct span {
    uint32_t first, end;
};

/* A sample with a stack of its own. Metrics that agree on the stack share the sample. */
struct piece {
    uint32_t origin, stack;
    uint32_t sample;
};

/* What is left of a sample's value. */
struct holding {
    uint32_t function, sample;
    int64_t value;
};

struct estimator {
    struct pl_profile *profile;
    size_t origins; /* How many samples there were. */
    uint32_t mark_key, mark_value;
    PL_TABLE(struct piece) pieces;
    pl_ids pending;

    /* For the metric in hand. */
    struct pl_metric *metric;
    PL_VEC(struct path) paths;
    struct span *paths_of; /* For each function; the largest share comes first. */
};

static int by_callee(const void *left, const void *right)
{
    const struct pl_flow_arc *a = left, *b = right;
    if (a->to != b->to)
        return PL_ORDER(a->to, b->to);
    return a->site != b->site ? PL_ORDER(a->site, b->site) : PL_ORDER(a->cost, b->cost);
}

static int by_share(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    if (a->share != b->share)
        return PL_ORDER(b->share, a->share);
    return a->parent != b->parent ? PL_ORDER(a->parent, b->parent) : PL_ORDER(a->site, b->site);
}

/* Every call keeps at least one path and its whole cost, so that a function's direct callers stay right. A caller that
 * has no paths yet is closing a cycle, and adds none. The shares are still costs. */
static void extend_paths(struct estimator *estimator, const struct pl_flow_arc *arc, double least)
{
    struct span from = estimator->paths_of[arc->from];
    uint32_t end = from.first;
    double kept = 0;
    while (end < from.end && (end == from.first || estimator->paths.items[end].share * (double)arc->cost >= least))
        kept += estimator->paths.items[end++].share;
    for (uint32_t i = from.first; i < end; i++) {
        double cost = estimator->paths.items[i].share / kept * (double)arc->cost;
        PL_VEC_PUSH(&estimator->paths, (struct path){.parent = i, .site = arc->site, .share = cost});
    }
}

/* Returns false if there are too many. The arcs are by callee. */
static bool find_paths(struct estimator *estimator, const struct pl_flow *flow, double least)
{
    memset(estimator->paths_of, 0, flow->count * sizeof(*estimator->paths_of));
    estimator->paths.count = 0;
    PL_VEC_RESIZE(&estimator->paths, 1);
    for (size_t i = 0; i < flow->count; i++) {
        uint32_t function = flow->order[i], first = (uint32_t)estimator->paths.count;
        for (size_t arc = PL_VEC_RANK(&flow->arcs, to, function); arc-- && flow->arcs.items[arc].to == function;) {
            extend_paths(estimator, &flow->arcs.items[arc], least);
            if (estimator->paths.count > PL_ESTIMATE_LIMIT / 2 + flow->arcs.count + flow->count)
                return false;
        }
        int64_t uncalled = flow->nodes[function].uncalled;
        if (uncalled > 0 || estimator->paths.count == first)
            PL_VEC_PUSH(&estimator->paths, (struct path){.share = (double)PL_MAX(uncalled, 1)});

        struct path *paths = estimator->paths.items + first;
        size_t count = estimator->paths.count - first;
        double sum = 0;
        for (size_t j = 0; j < count; j++)
            sum += paths[j].share;
        for (size_t j = 0; j < count; j++)
            paths[j].share /= sum;
        qsort(paths, count, sizeof(*paths), by_share);
        estimator->paths_of[function] = (struct span){first, (uint32_t)estimator->paths.count};
    }
    return true;
}

static uint32_t stack_of(struct estimator *estimator, uint32_t path)
{
    struct pl_profile *profile = estimator->profile;
    struct path *paths = estimator->paths.items;
    for (uint32_t at = path; paths[at].site && !paths[at].stack; at = paths[at].parent)
        PL_VEC_PUSH(&estimator->pending, at);
    while (estimator->pending.count) {
        struct path *next = &paths[estimator->pending.items[--estimator->pending.count]];
        uint32_t module = profile->functions.items[profile->sites.items[next->site].function].module;
        uint32_t frame = pl_profile_add_frame(profile, (struct pl_frame){.module = module, .site = next->site});
        next->stack = pl_profile_add_stack(profile, paths[next->parent].stack, frame);
    }
    return paths[path].stack;
}

static void give(struct estimator *estimator, struct holding *holding, uint32_t path, int64_t value)
{
    if (!value)
        return;
    struct pl_profile *profile = estimator->profile;
    const struct pl_samples *samples = &profile->samples;
    uint32_t origin = holding->sample, leaf = profile->stacks.items[samples->stack[origin]].frame;
    struct piece piece = {origin, pl_profile_add_stack(profile, stack_of(estimator, path), leaf),
                          (uint32_t)samples->count};
    uint32_t id = PL_TABLE_INTERN_KEY(&estimator->pieces, piece, offsetof(struct piece, sample));
    if (estimator->pieces.items[id].sample == samples->count) {
        struct pl_label mark = {samples->labels[origin], estimator->mark_key, estimator->mark_value};
        uint32_t labels =
            pl_profile_label(profile, origin, PL_LABEL_ESTIMATED) ? mark.rest : pl_profile_add_label(profile, mark);
        pl_profile_add_sample(profile, (struct pl_sample){samples->time_ns[origin], samples->thread[origin],
                                                          piece.stack, labels, PL_END_ROOT});
    }
    estimator->metric->values[estimator->pieces.items[id].sample] += value;
    estimator->metric->values[origin] -= value;
    holding->value -= value;
}

/* Rounds down, and never past `value`, which a double may not hold exactly. */
static int64_t part_of(int64_t value, double share)
{
    double part = (double)value * share;
    return part >= (double)value ? value : (int64_t)part;
}

/* Shares out one function's samples. To cut each of them for every path would multiply their numbers, so only large
 * pieces are cut in proportion. What remains fills up the paths in turn. */
static void share_out(struct estimator *estimator, struct holding *holdings, size_t count, int64_t least)
{
    struct span span = estimator->paths_of[holdings->function];
    const struct path *paths = estimator->paths.items + span.first;
    uint32_t path_count = span.end - span.first;
    PL_AUTO_FREE int64_t *given = pl_alloc(path_count, sizeof(*given));
    int64_t self = 0;
    for (struct holding *holding = holdings; holding < holdings + count; holding++) {
        if (holding->value < 0)
            give(estimator, holding, span.first, holding->value);
        int64_t value = holding->value;
        self += value;
        for (uint32_t i = 0; i < path_count && part_of(value, paths[i].share) >= least; i++) {
            int64_t part = PL_MIN(part_of(value, paths[i].share), holding->value);
            give(estimator, holding, span.first + i, part);
            given[i] += part;
        }
    }
    double share_so_far = 0;
    int64_t given_so_far = 0;
    for (uint32_t i = 0, next = 0; i < path_count; i++) {
        share_so_far += paths[i].share;
        given_so_far += given[i];
        int64_t due = i + 1 == path_count ? self : part_of(self, share_so_far + 0.5 / (double)PL_MAX(self, 1));
        while (given_so_far < due && next < count) {
            int64_t part = PL_MIN(due - given_so_far, holdings[next].value);
            give(estimator, &holdings[next], span.first + i, part);
            given_so_far += part;
            next += !holdings[next].value;
        }
    }
}

static int by_function(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    return a->function != b->function ? PL_ORDER(a->function, b->function) : PL_ORDER(a->sample, b->sample);
}

static void estimate_metric(struct estimator *estimator)
{
    const struct pl_profile *profile = estimator->profile;
    PL_VEC(struct holding) holdings = {0};
    int64_t whole = 0;
    for (uint32_t i = 0; i < estimator->origins; i++) {
        int64_t value = estimator->metric->values[i];
        uint32_t site = value ? pl_flow_site_of(profile, i) : 0;
        if (site) {
            PL_VEC_PUSH(&holdings, (struct holding){profile->sites.items[site].function, i, value});
            whole += PL_MAX(value, 0);
        }
    }
    PL_VEC_SORT(&holdings, by_function);

    PL_AUTO(pl_flow) flow = pl_flow_of_functions(profile, estimator->metric);
    PL_VEC_SORT(&flow->arcs, by_callee);
    int64_t least = whole / FINEST_PARTS + 1;
    /* This ends: once no arc is as costly as the least path, each has just one. */
    double least_path = (double)least;
    while (!find_paths(estimator, flow, least_path))
        least_path *= 4;

    for (size_t first = 0, end = 0; first < holdings.count; first = end) {
        while (end < holdings.count && holdings.items[end].function == holdings.items[first].function)
            end++;
        share_out(estimator, holdings.items + first, end - first, least);
    }
    free(holdings.items);
}

/* Drops the samples that gave away all that they had. */
static void drop_origins(const struct estimator *estimator)
{
    struct pl_profile *profile = estimator->profile;
    PL_AUTO_FREE bool *is_spent = pl_alloc(profile->samples.count, sizeof(*is_spent));
    for (size_t i = 0; i < estimator->pieces.count; i++)
        is_spent[estimator->pieces.items[i].origin] = true;
    for (size_t i = 0; i < estimator->origins; i++) {
        for (size_t j = 0; j < profile->metrics.count; j++)
            is_spent[i] &= !profile->metrics.items[j].values[i];
    }
    pl_rewrite_drop_samples(profile, is_spent);
}

void pl_estimate_stacks(struct pl_profile *profile)
{
    struct estimator estimator = {.profile = profile, .origins = profile->samples.count};
    PL_AUTO_FREE struct span *paths_of = pl_alloc(profile->functions.count, sizeof(*paths_of));
    estimator.paths_of = paths_of;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        estimator.metric = &profile->metrics.items[i];
        if (!pl_flow_exists(estimator.metric))
            continue;
        estimator.mark_key = pl_profile_add_text(profile, PL_LABEL_ESTIMATED);
        estimator.mark_value = pl_profile_add_text(profile, "stack");
        estimate_metric(&estimator);
    }
    if (estimator.pieces.count)
        drop_origins(&estimator);
    PL_TABLE_FINI(&estimator.pieces);
    pl_ids_fini(&estimator.pending);
    free(estimator.paths.items);
}

bool pl_estimate_was_made(const struct pl_profile *profile)
{
    for (size_t i = 1; i < profile->labels.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->labels.items[i].key), PL_LABEL_ESTIMATED))
            return true;
    }
    return false;
}

void pl_estimate_forget_edges(struct pl_profile *profile)
{
    profile->edges.count = 0;
    for (size_t i = 0; i < profile->metrics.count; i++)
        profile->metrics.items[i].edge_values.count = 0;
}
