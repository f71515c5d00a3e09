#include "format/gprof/arcs.h"

#include <math.h>

#include "model/builder.h"

enum direction {
    OUT,
    IN
};

/* A function. Arcs are known by their index plus one, and form a list at each end. */
struct node {
    uint32_t first[2], unexplored;
    uint32_t cycle; /* A member that stands for all the functions that lead to each other. */
    uint32_t tree_arc;
    bool ordered, in_tree;
    double own_ns; /* Its self time, and its calls out of its cycle. */
    double entering_ns;
};

struct link {
    uint32_t end[2], next[2]; /* Where it leads in each direction, and the next arc of the node that it leaves. */
};

struct graph {
    struct pl_gprof_run *run;
    struct node *nodes;
    struct link *links;
};

void pl_gprof_run_fini(struct pl_gprof_run *run)
{
    free(run->times.items);
    free(run->arcs.items);
}

static void link_arcs(struct graph *graph, const struct pl_profile *profile)
{
    for (uint32_t arc = 1; arc <= graph->run->arcs.count; arc++) {
        struct pl_edge edge = graph->run->arcs.items[arc - 1].edge;
        uint32_t from = profile->sites.items[edge.caller].function, to = profile->sites.items[edge.callee].function;
        if (!to || from == to)
            continue;
        struct node *caller = &graph->nodes[from], *callee = &graph->nodes[to];
        graph->links[arc] = (struct link){{to, from}, {caller->first[OUT], callee->first[IN]}};
        caller->first[OUT] = callee->first[IN] = callee->unexplored = arc;
    }
}

/* The first pass of Kosaraju's algorithm: appends nodes as a search through callers finishes with them. */
static void order_from(struct graph *graph, uint32_t start, pl_ids *order)
{
    PL_AUTO_IDS path = {0};
    PL_VEC_PUSH(&path, start);
    graph->nodes[start].ordered = true;
    while (path.count) {
        struct node *node = &graph->nodes[path.items[path.count - 1]];
        if (!node->unexplored) {
            PL_VEC_PUSH(order, path.items[--path.count]);
            continue;
        }
        uint32_t caller = graph->links[node->unexplored].end[IN];
        node->unexplored = graph->links[node->unexplored].next[IN];
        if (!graph->nodes[caller].ordered)
            PL_VEC_PUSH(&path, caller);
        graph->nodes[caller].ordered = true;
    }
}

/* The second pass. All other cycles that this one calls have been found already. */
static void find_members(struct graph *graph, uint32_t cycle, pl_ids *members)
{
    members->count = 0;
    PL_VEC_PUSH(members, cycle);
    graph->nodes[cycle].cycle = cycle;
    for (size_t i = 0; i < members->count; i++) {
        for (uint32_t arc = graph->nodes[members->items[i]].first[OUT]; arc; arc = graph->links[arc].next[OUT]) {
            uint32_t callee = graph->links[arc].end[OUT];
            if (graph->nodes[callee].cycle)
                continue;
            graph->nodes[callee].cycle = cycle;
            PL_VEC_PUSH(members, callee);
        }
    }
}

/* Shares the cycle's time among the calls into it, and returns the member that most of it comes through. */
static uint32_t charge_callers(struct graph *graph, const pl_ids *members)
{
    struct pl_gprof_arc *arcs = graph->run->arcs.items;
    uint32_t cycle = members->items[0], entrance = cycle;
    double ns = 0, calls = 0;
    for (size_t i = 0; i < members->count; i++) {
        ns += graph->nodes[members->items[i]].own_ns;
        for (uint32_t arc = graph->nodes[members->items[i]].first[IN]; arc; arc = graph->links[arc].next[IN])
            calls += graph->nodes[graph->links[arc].end[IN]].cycle == cycle ? 0 : (double)arcs[arc - 1].edge.calls;
    }
    for (size_t i = 0; i < members->count; i++) {
        struct node *member = &graph->nodes[members->items[i]];
        for (uint32_t arc = graph->nodes[members->items[i]].first[IN]; arc; arc = graph->links[arc].next[IN]) {
            struct node *caller = &graph->nodes[graph->links[arc].end[IN]];
            if (caller->cycle == cycle)
                continue;
            if (!graph->run->has_arc_times && calls > 0)
                arcs[arc - 1].ns = ns * (double)arcs[arc - 1].edge.calls / calls;
            caller->own_ns += arcs[arc - 1].ns;
            member->entering_ns += arcs[arc - 1].ns;
        }
        if (member->entering_ns > graph->nodes[entrance].entering_ns)
            entrance = members->items[i];
    }
    return entrance;
}

static void charge_members(struct graph *graph, uint32_t entrance, pl_ids *reached)
{
    reached->count = 0;
    PL_VEC_PUSH(reached, entrance);
    graph->nodes[entrance].in_tree = true;
    for (size_t i = 0; i < reached->count; i++) {
        for (uint32_t arc = graph->nodes[reached->items[i]].first[OUT]; arc; arc = graph->links[arc].next[OUT]) {
            struct node *callee = &graph->nodes[graph->links[arc].end[OUT]];
            if (callee->in_tree) /* So are all in the cycles below. */
                continue;
            callee->in_tree = true;
            callee->tree_arc = arc;
            PL_VEC_PUSH(reached, graph->links[arc].end[OUT]);
        }
    }
    while (--reached->count) {
        const struct node *member = &graph->nodes[reached->items[reached->count]];
        double ns = fmax(member->own_ns - member->entering_ns, 0);
        graph->run->arcs.items[member->tree_arc - 1].ns = ns;
        graph->nodes[graph->links[member->tree_arc].end[IN]].own_ns += ns;
    }
}

void pl_gprof_run_propagate(struct pl_gprof_run *run, const struct pl_profile *profile)
{
    PL_AUTO_FREE struct node *nodes = pl_alloc(profile->functions.count, sizeof(*nodes));
    PL_AUTO_FREE struct link *links = pl_alloc(run->arcs.count + 1, sizeof(*links));
    struct graph graph = {run, nodes, links};
    link_arcs(&graph, profile);
    for (size_t i = 0; i < run->times.count; i++)
        nodes[profile->sites.items[run->times.items[i].site].function].own_ns += run->times.items[i].ns;

    PL_AUTO_IDS order = {0};
    PL_AUTO_IDS members = {0};
    nodes[0].ordered = true; /* It stands for unknown callers. */
    for (uint32_t function = 1; function < profile->functions.count; function++) {
        if (!nodes[function].ordered)
            order_from(&graph, function, &order);
    }
    for (size_t i = order.count; i--;) {
        if (nodes[order.items[i]].cycle)
            continue;
        find_members(&graph, order.items[i], &members);
        charge_members(&graph, charge_callers(&graph, &members), &members);
    }
}

struct metrics {
    uint32_t cpu, samples, calls;
};

static size_t add_row(struct pl_profile *profile, uint32_t site)
{
    struct pl_frame frame = {.module = profile->functions.items[profile->sites.items[site].function].module,
                             .site = site};
    uint32_t stack = pl_profile_add_stack(profile, 0, pl_profile_add_frame(profile, frame));
    return pl_profile_add_sample(profile, (struct pl_sample){.stack = stack});
}

/* What is too large stays so, for the validator to refuse. */
static int64_t whole(double value)
{
    return value < 0x1p63 ? llround(value) : INT64_MAX;
}

static struct pl_error *add_times(const struct pl_gprof_run *run, struct pl_profile *profile, struct metrics metrics)
{
    /* A report's times need not be whole samples. Rounding the running sum keeps the count right. */
    double before_ns = 0;
    for (size_t i = 0; i < run->times.count; i++) {
        struct pl_gprof_time time = run->times.items[i];
        size_t row = add_row(profile, time.site);
        double after_ns = before_ns + time.ns;
        if (after_ns >= 0x1p63)
            return pl_error_new(PL_ERR_CORRUPT, "the times add up to more than 2^63 nanoseconds, the limit");
        PL_TRY(pl_profile_add_value(profile, row, metrics.cpu, whole(after_ns) - whole(before_ns), 0));
        if (run->period_ns > 0)
            PL_TRY(pl_profile_add_value(profile, row, metrics.samples,
                                        whole(after_ns / run->period_ns) - whole(before_ns / run->period_ns), 0));
        before_ns = after_ns;
    }
    return NULL;
}

static struct pl_error *add_arcs(const struct pl_gprof_run *run, struct pl_profile *profile, struct metrics metrics)
{
    for (size_t i = 0; i < run->arcs.count; i++) {
        struct pl_gprof_arc arc = run->arcs.items[i];
        size_t edge = pl_profile_add_edge(profile, arc.edge);
        PL_TRY(pl_profile_add_edge_value(profile, edge, metrics.cpu, whole(arc.ns), 0));
        if (run->period_ns > 0)
            PL_TRY(pl_profile_add_edge_value(profile, edge, metrics.samples, whole(arc.ns / run->period_ns), 0));
        if (arc.edge.calls)
            PL_TRY(pl_profile_add_value(profile, add_row(profile, arc.edge.callee), metrics.calls,
                                        (int64_t)PL_MIN(arc.edge.calls, (uint64_t)INT64_MAX), 0));
    }
    return NULL;
}

struct pl_error *pl_gprof_run_add(struct pl_gprof_run *run, struct pl_profile *profile)
{
    struct metrics metrics = {0};
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, run->period_ns > 0, &metrics.cpu));
    if (run->period_ns > 0)
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &metrics.samples));
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_CALLS, PL_UNIT_COUNT, false, &metrics.calls));
    pl_gprof_run_propagate(run, profile);
    PL_TRY(add_times(run, profile, metrics));
    return add_arcs(run, profile, metrics);
}
