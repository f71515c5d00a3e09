#include "analysis/flow.h"

/* Rounding in the source leaves a little of a cost unexplained. Less than one part in this many is no root. */
enum {
    ROUNDING_PARTS = 100
};

/* Of a node, or of a whole cycle. Samples and edges each sum within 64 bits, but together they may not. */
struct sums {
    __int128 self, in, out;
    __int128 entering, leaving; /* The parts of `in` and `out` that cross the cycle's border. */
    __int128 from_outside, stated;
    uint32_t members;
};

struct visit {
    uint32_t next_arc, end_arc;
    uint32_t number, lowest; /* 0 until it is reached. */
};

struct search {
    struct pl_flow *flow;
    struct visit *visits;
    pl_ids path, unassigned;
    uint32_t reached;
    size_t unordered;
};

bool pl_flow_exists(const struct pl_metric *metric)
{
    for (size_t i = 0; i < metric->edge_values.count; i++) {
        if (metric->edge_values.items[i] > 0)
            return true;
    }
    return false;
}

uint32_t pl_flow_site_of(const struct pl_profile *profile, size_t sample)
{
    const struct pl_stack *stack = &profile->stacks.items[profile->samples.stack[sample]];
    uint32_t site = profile->frames.items[stack->frame].site;
    if (profile->samples.end[sample] != PL_END_ROOT || profile->sites.items[site].inlined_into)
        return 0;
    return !stack->parent || pl_profile_label(profile, sample, PL_LABEL_ESTIMATED) ? site : 0;
}

static void add_samples(struct pl_flow *flow, const struct pl_profile *profile, const struct pl_metric *metric,
                        const uint32_t *node_of_site)
{
    flow->stacked = *metric;
    flow->stacked.values = pl_alloc(profile->samples.count, sizeof(*metric->values));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t site = metric->values[i] ? pl_flow_site_of(profile, i) : 0;
        if (site)
            flow->nodes[node_of_site[site]].self += metric->values[i];
        else
            flow->stacked.values[i] = metric->values[i];
    }
}

static int by_caller_and_cost(const void *left, const void *right)
{
    const struct pl_flow_arc *a = left, *b = right;
    if (a->from != b->from)
        return PL_ORDER(a->from, b->from);
    return a->cost != b->cost ? PL_ORDER(b->cost, a->cost) : PL_ORDER(a->to, b->to);
}

static void add_edges(struct pl_flow *flow, const struct pl_profile *profile, const struct pl_metric *metric,
                      const uint32_t *node_of_site, struct sums *sums)
{
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct pl_edge edge = profile->edges.items[i];
        struct pl_flow_arc arc = {node_of_site[edge.caller], node_of_site[edge.callee], edge.caller,
                                  metric->edge_values.items[i]};
        if (arc.cost <= 0 || (!edge.caller && !edge.callee))
            continue;
        if (!edge.callee) {
            sums[arc.from].stated += arc.cost;
        } else if (!edge.caller) {
            sums[arc.to].from_outside += arc.cost;
        } else if (arc.from != arc.to) {
            sums[arc.from].out += arc.cost;
            sums[arc.to].in += arc.cost;
            PL_VEC_PUSH(&flow->arcs, arc);
        }
    }
    PL_VEC_SORT(&flow->arcs, by_caller_and_cost);
}

static void reach(struct search *search, uint32_t node)
{
    search->visits[node].number = search->visits[node].lowest = ++search->reached;
    PL_VEC_PUSH(&search->path, node);
    PL_VEC_PUSH(&search->unassigned, node);
}

static void leave(struct search *search)
{
    uint32_t node = search->path.items[--search->path.count];
    struct visit *visit = &search->visits[node];
    search->flow->order[--search->unordered] = node;
    if (visit->lowest < visit->number) {
        struct visit *caller = &search->visits[search->path.items[search->path.count - 1]];
        caller->lowest = PL_MIN(caller->lowest, visit->lowest);
        return;
    }
    uint32_t member;
    do {
        member = search->unassigned.items[--search->unassigned.count];
        search->flow->nodes[member].cycle = node;
        search->visits[member].number = UINT32_MAX; /* So that arcs into a finished cycle lower nothing. */
    } while (member != node);
}

/* Tarjan's search for strongly connected components, without recursion. */
static void search_from(struct search *search, uint32_t root)
{
    reach(search, root);
    while (search->path.count) {
        struct visit *visit = &search->visits[search->path.items[search->path.count - 1]];
        if (visit->next_arc == visit->end_arc) {
            leave(search);
            continue;
        }
        uint32_t callee = search->flow->arcs.items[visit->next_arc++].to;
        if (search->visits[callee].number)
            visit->lowest = PL_MIN(visit->lowest, search->visits[callee].number);
        else
            reach(search, callee);
    }
}

static __int128 unexplained(const struct sums *sums)
{
    return sums->self + sums->out - sums->in;
}

static int likeliest_root_first(const void *left, const void *right, void *context)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct sums *x = (const struct sums *)context + a, *y = (const struct sums *)context + b;
    if (!x->in != !y->in)
        return x->in ? 1 : -1;
    return unexplained(x) != unexplained(y) ? PL_ORDER(unexplained(y), unexplained(x)) : PL_ORDER(a, b);
}

/* Starting at the real roots, and taking costly calls first, makes the arc that closes a cycle the one that did. */
static void find_cycles(struct pl_flow *flow, struct sums *sums)
{
    PL_AUTO_FREE struct visit *visits = pl_alloc(flow->count, sizeof(*visits));
    PL_AUTO_FREE uint32_t *roots = pl_alloc(flow->count, sizeof(*roots));
    for (uint32_t node = 0, arc = 0; node < flow->count; node++) {
        roots[node] = node;
        visits[node].next_arc = arc;
        while (arc < flow->arcs.count && flow->arcs.items[arc].from == node)
            arc++;
        visits[node].end_arc = arc;
    }
    qsort_r(roots, flow->count, sizeof(*roots), likeliest_root_first, sums);
    struct search search = {.flow = flow, .visits = visits, .unordered = flow->count};
    for (size_t i = 0; i < flow->count; i++) {
        if (!visits[roots[i]].number)
            search_from(&search, roots[i]);
    }
    pl_ids_fini(&search.path);
    pl_ids_fini(&search.unassigned);
}

static void settle(struct pl_flow_node *node, const struct sums *own, const struct sums *cycle, int64_t whole)
{
    __int128 most = own->self + own->out, least = own->self + own->leaving;
    if (cycle->members > 1) {
        __int128 of_cycle = cycle->self + cycle->leaving, uncalled = PL_MAX(of_cycle - cycle->entering, 0);
        most = PL_MAX(PL_MIN(PL_MIN(most, of_cycle), own->in + uncalled), least);
        least = PL_MAX(least, own->entering + own->from_outside);
    }
    if (own->stated)
        least = most = own->stated;
    node->total = (int64_t)PL_MIN(most, whole);
    node->at_most = least < node->total;

    __int128 uncalled = own->from_outside;
    if (!uncalled && cycle->members == 1 && unexplained(own) > node->total / ROUNDING_PARTS)
        uncalled = unexplained(own);
    node->uncalled = (int64_t)PL_MIN(uncalled, node->total);
}

static void add_totals(struct pl_flow *flow, struct sums *sums)
{
    for (size_t i = 0; i < flow->arcs.count; i++) {
        const struct pl_flow_arc *arc = &flow->arcs.items[i];
        if (!pl_flow_is_recursive(flow, arc->from, arc->to)) {
            sums[arc->from].leaving += arc->cost;
            sums[arc->to].entering += arc->cost;
        }
    }
    PL_AUTO_FREE struct sums *cycles = pl_alloc(flow->count, sizeof(*cycles));
    int64_t whole = 0;
    for (size_t i = 0; i < flow->count; i++) {
        struct sums *cycle = &cycles[flow->nodes[i].cycle];
        cycle->members++;
        cycle->self += sums[i].self;
        cycle->entering += sums[i].entering;
        cycle->leaving += sums[i].leaving;
        whole += PL_MAX(flow->nodes[i].self, 0);
    }
    for (size_t i = 0; i < flow->count; i++)
        settle(&flow->nodes[i], &sums[i], &cycles[flow->nodes[i].cycle], whole);
}

static struct pl_flow *build(const struct pl_profile *profile, const struct pl_metric *metric,
                             const uint32_t *node_of_site, size_t count, bool of_functions)
{
    struct pl_flow *flow = PL_NEW(struct pl_flow);
    flow->count = count;
    flow->nodes = pl_alloc(count, sizeof(*flow->nodes));
    flow->order = pl_alloc(count, sizeof(*flow->order));
    PL_AUTO_FREE struct sums *sums = pl_alloc(count, sizeof(*sums));
    add_samples(flow, profile, metric, node_of_site);
    add_edges(flow, profile, metric, node_of_site, sums);
    for (size_t i = 0; i < count; i++) {
        sums[i].self = flow->nodes[i].self;
        if (!of_functions) /* The totals of a group's functions overlap. */
            sums[i].stated = 0;
    }
    find_cycles(flow, sums);
    add_totals(flow, sums);
    return flow;
}

struct pl_flow *pl_flow_of_functions(const struct pl_profile *profile, const struct pl_metric *metric)
{
    PL_AUTO_FREE uint32_t *function_of_site = pl_alloc(profile->sites.count, sizeof(*function_of_site));
    for (size_t i = 0; i < profile->sites.count; i++)
        function_of_site[i] = profile->sites.items[i].function;
    return build(profile, metric, function_of_site, profile->functions.count, true);
}

struct pl_flow *pl_flow_of_groups(const struct pl_profile *profile, const struct pl_metric *metric,
                                  const uint32_t *group_of_site, size_t count)
{
    return build(profile, metric, group_of_site, count, false);
}

void pl_flow_free(struct pl_flow *flow)
{
    if (!flow)
        return;
    free(flow->nodes);
    free(flow->arcs.items);
    free(flow->order);
    free(flow->stacked.values);
    free(flow);
}
