#include "analysis/call_graph.h"

#include "analysis/estimate.h"
#include "analysis/flow.h"
#include "model/call_tree.h"

struct builder {
    const struct pl_profile *profile;
    struct pl_call_graph *graph;
    PL_TABLE(uint32_t) functions; /* Their ids are the nodes'. */
};

static uint32_t node_for(struct builder *builder, uint32_t function)
{
    uint32_t id = PL_TABLE_INTERN(&builder->functions, function);
    if (id == builder->graph->nodes.count)
        PL_VEC_PUSH(&builder->graph->nodes, (struct pl_graph_node){.function = function, .inlined = true});
    return id;
}

static uint32_t call_for(struct builder *builder, uint32_t caller, uint32_t callee)
{
    struct pl_graph_call call = {.caller = caller, .callee = callee, .inlined = true, .recursive = caller == callee};
    return PL_TABLE_INTERN_KEY(&builder->graph->calls, call, offsetof(struct pl_graph_call, cost));
}

/* For each of the tree's nodes, how much of its total is the cost of counting calls. The caller frees it. */
static int64_t *find_counting(const struct pl_profile *profile, const struct pl_call_tree *tree)
{
    int64_t *counting = pl_alloc(tree->count, sizeof(*counting));
    if (!profile->edges.count)
        return counting;
    PL_AUTO_FREE int64_t *at_depth = pl_alloc(tree->count + 1, sizeof(*at_depth));
    for (size_t i = tree->count; --i;) {
        const struct pl_call_node *node = &tree->nodes[i];
        bool is_ours = pl_bytes_equal(pl_call_tree_function_name(profile, node->key), PL_LITERAL(PL_NAME_COUNTING));
        counting[i] = is_ours ? node->total : at_depth[node->depth + 1];
        at_depth[node->depth + 1] = 0;
        at_depth[node->depth] += counting[i];
    }
    return counting;
}

static void add_stacks(struct builder *builder, const struct pl_metric *metric)
{
    struct pl_call_graph *graph = builder->graph;
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(builder->profile, metric, NULL);
    /* The tree has no fewer nodes than there are functions, calls, or steps in a path. */
    PL_AUTO_FREE struct step {
        uint32_t node, call;
    } *path = pl_alloc(tree->count, sizeof(*path));
    PL_AUTO_FREE uint32_t *node_on_path = pl_alloc(tree->count, sizeof(*node_on_path));
    PL_AUTO_FREE uint32_t *call_on_path = pl_alloc(tree->count, sizeof(*call_on_path));
    PL_AUTO_FREE int64_t *counting = find_counting(builder->profile, tree);
    for (size_t i = 1, depth = 0; i < tree->count; i++) {
        const struct pl_call_node *seen = &tree->nodes[i];
        while (depth && depth >= seen->depth) {
            node_on_path[path[--depth].node]--;
            if (depth)
                call_on_path[path[depth].call]--;
        }
        struct step *step = &path[depth++];
        step->node = node_for(builder, seen->key);
        struct pl_graph_node *node = &graph->nodes.items[step->node];
        bool is_outermost = !node_on_path[step->node]++;
        node->self += seen->self;
        node->total += is_outermost ? seen->total : 0;
        node->counting += is_outermost ? counting[i] : 0;
        node->inlined &= seen->inlined;
        if (depth == 1)
            continue;

        step->call = call_for(builder, step[-1].node, step->node);
        struct pl_graph_call *call = &graph->calls.items[step->call];
        bool is_first = !call_on_path[step->call]++;
        call->cost += is_first ? seen->total : 0;
        call->counting += is_first ? counting[i] : 0;
        call->self += seen->self;
        call->outermost += is_outermost ? seen->total : 0;
        call->inlined &= seen->inlined;
        call->recursive |= !is_outermost;
    }
}

static void add_count(int64_t *count, uint64_t more)
{
    if (__builtin_add_overflow(*count, more, count))
        *count = INT64_MAX;
}

static void add_flow_nodes(struct builder *builder, const struct pl_flow *flow)
{
    for (uint32_t function = 1; function < flow->count; function++) {
        const struct pl_flow_node *costs = &flow->nodes[function];
        if (!costs->self && !costs->total)
            continue;
        uint32_t id = node_for(builder, function);
        struct pl_graph_node *node = &builder->graph->nodes.items[id];
        node->self += costs->self;
        node->total += costs->total;
        node->at_most = costs->at_most;
        node->inlined = false;
    }
}

/* `costs` has, for each call, the sum of its edges' values. */
static void add_flow_calls(struct pl_call_graph *graph, const struct pl_flow *flow, const int64_t *costs)
{
    for (size_t i = 0; i < graph->calls.count; i++) {
        if (!costs[i])
            continue;
        struct pl_graph_call *call = &graph->calls.items[i];
        uint32_t from = graph->nodes.items[call->caller].function, to = graph->nodes.items[call->callee].function;
        /* Sources count nested calls again, but no call costs more than either of its ends. */
        int64_t most = PL_MAX(PL_MIN(flow->nodes[from].total, flow->nodes[to].total), 0);
        int64_t cost = PL_MIN(costs[i], most);
        call->at_most = pl_flow_is_recursive(flow, from, to);
        call->recursive |= call->at_most;
        call->cost += cost;
        call->outermost += call->at_most ? 0 : cost;
    }
}

/* Joins inlined code that makes a call to the function that it is in, even if no sample shows that. */
static void add_inlined_callers(struct builder *builder, uint32_t site)
{
    const struct pl_site *sites = builder->profile->sites.items;
    for (uint32_t outer; (outer = sites[site].inlined_into); site = outer) {
        uint32_t caller = node_for(builder, sites[outer].function);
        builder->graph->nodes.items[caller].inlined &= sites[outer].inlined_into != 0;
        call_for(builder, caller, node_for(builder, sites[site].function));
    }
}

static void add_edges(struct builder *builder, const struct pl_metric *metric, const struct pl_flow *flow)
{
    const struct pl_profile *profile = builder->profile;
    struct pl_call_graph *graph = builder->graph;
    for (size_t i = 0; !flow && i < profile->edges.count; i++)
        add_inlined_callers(builder, profile->edges.items[i].calls ? profile->edges.items[i].caller : 0);
    PL_AUTO_FREE int64_t *costs = pl_alloc(graph->calls.count + profile->edges.count, sizeof(*costs));
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct pl_edge edge = profile->edges.items[i];
        int64_t cost = PL_MAX(metric->edge_values.items[i], 0);
        if (!edge.callee || (!edge.calls && !cost))
            continue;
        uint32_t callee = node_for(builder, profile->sites.items[edge.callee].function);
        uint32_t caller = edge.caller ? node_for(builder, profile->sites.items[edge.caller].function) : PL_NO_ID;
        struct pl_graph_node *node = &graph->nodes.items[callee];
        add_count(caller == callee ? &node->own_count : &node->count, edge.calls);
        bool is_inlined = !flow && edge.caller && profile->sites.items[edge.callee].inlined_into == edge.caller;
        node->inlined &= is_inlined;
        graph->has_counts |= edge.calls != 0;
        if (!edge.caller)
            continue;
        graph->nodes.items[caller].inlined &= profile->sites.items[edge.caller].inlined_into != 0;
        uint32_t id = call_for(builder, caller, callee);
        add_count(&graph->calls.items[id].count, edge.calls);
        graph->calls.items[id].inlined &= is_inlined;
        costs[id] += cost;
    }
    if (flow)
        add_flow_calls(graph, flow, costs);
}

/* By the counts, which miss no call, however cheap. */
static void number_cycles(const struct pl_profile *profile, struct pl_call_graph *graph)
{
    PL_AUTO_FREE int64_t *nothing = pl_alloc(profile->samples.count, sizeof(*nothing));
    PL_AUTO_FREE int64_t *was_made = pl_alloc(profile->edges.count, sizeof(*was_made));
    for (size_t i = 0; i < profile->edges.count; i++)
        was_made[i] = profile->edges.items[i].calls != 0;
    struct pl_metric links = {.values = nothing, .edge_values = {was_made, profile->edges.count}};
    PL_AUTO(pl_flow) flow = pl_flow_of_functions(profile, &links);
    PL_TABLE(uint32_t) cycles = {0};
    for (struct pl_graph_call *call = graph->calls.items; call < graph->calls.items + graph->calls.count; call++) {
        struct pl_graph_node *from = &graph->nodes.items[call->caller], *to = &graph->nodes.items[call->callee];
        if (call->count && from != to && pl_flow_is_recursive(flow, from->function, to->function))
            from->cycle = to->cycle = PL_TABLE_INTERN(&cycles, flow->nodes[to->function].cycle) + 1;
    }
    PL_TABLE_FINI(&cycles);
}

/* Of equal totals, the one with less self cost is likelier to be the caller. */
static int by_total(const void *left, const void *right, void *profile)
{
    const struct pl_graph_node *a = left, *b = right;
    if (a->total != b->total)
        return PL_ORDER(b->total, a->total);
    if (a->self != b->self)
        return PL_ORDER(a->self, b->self);
    if (!a->total && a->count != b->count)
        return PL_ORDER(b->count, a->count);
    int order = strcmp((const char *)pl_call_tree_function_name(profile, a->function).data,
                       (const char *)pl_call_tree_function_name(profile, b->function).data);
    return order ? order : PL_ORDER(a->function, b->function);
}

static int by_cost(const void *left, const void *right)
{
    const struct pl_graph_call *a = left, *b = right;
    if (a->cost != b->cost)
        return PL_ORDER(b->cost, a->cost);
    if (a->count != b->count)
        return PL_ORDER(b->count, a->count);
    return a->caller != b->caller ? PL_ORDER(a->caller, b->caller) : PL_ORDER(a->callee, b->callee);
}

static void sort(struct builder *builder)
{
    struct pl_call_graph *graph = builder->graph;
    if (graph->nodes.count)
        qsort_r(graph->nodes.items, graph->nodes.count, sizeof(*graph->nodes.items), by_total,
                (void *)builder->profile);
    PL_AUTO_FREE uint32_t *new_id = pl_alloc(graph->nodes.count, sizeof(*new_id));
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        new_id[PL_TABLE_FIND(&builder->functions, &graph->nodes.items[i].function, sizeof(uint32_t))] = i;
    for (size_t i = 0; i < graph->calls.count; i++) {
        struct pl_graph_call *call = &graph->calls.items[i];
        call->caller = new_id[call->caller];
        call->callee = new_id[call->callee];
    }
    PL_VEC_SORT(&graph->calls, by_cost);
}

static uint32_t *take_room(struct pl_graph_calls *list, uint32_t *room)
{
    size_t count = list->count;
    *list = (struct pl_graph_calls){room, 0};
    return room + count;
}

static void list_calls(struct pl_call_graph *graph)
{
    struct pl_graph_node *nodes = graph->nodes.items;
    for (size_t i = 0; i < graph->calls.count; i++) {
        nodes[graph->calls.items[i].callee].callers.count++;
        nodes[graph->calls.items[i].caller].callees.count++;
    }
    uint32_t *room = graph->lists = pl_alloc(2 * graph->calls.count, sizeof(*room));
    for (size_t i = 0; i < graph->nodes.count; i++)
        room = take_room(&nodes[i].callees, take_room(&nodes[i].callers, room));
    for (uint32_t i = 0; i < graph->calls.count; i++) {
        struct pl_graph_calls *callers = &nodes[graph->calls.items[i].callee].callers;
        struct pl_graph_calls *callees = &nodes[graph->calls.items[i].caller].callees;
        callers->items[callers->count++] = i;
        callees->items[callees->count++] = i;
    }
}

struct pl_call_graph *pl_call_graph_build(const struct pl_profile *profile, const struct pl_metric *metric)
{
    struct pl_call_graph *graph = PL_NEW(struct pl_call_graph);
    struct builder builder = {.profile = profile, .graph = graph};
    PL_AUTO(pl_flow) flow = pl_flow_exists(metric) ? pl_flow_of_functions(profile, metric) : NULL;
    graph->estimated = !flow && pl_estimate_was_made(profile);
    graph->has_stacks = !flow;
    add_stacks(&builder, flow ? &flow->stacked : metric);
    if (flow)
        add_flow_nodes(&builder, flow);
    add_edges(&builder, metric, flow);
    sort(&builder);
    list_calls(graph);
    if (graph->has_counts && graph->calls.count)
        number_cycles(profile, graph);
    PL_TABLE_FINI(&builder.functions);
    return graph;
}

double pl_graph_call_each(const struct pl_graph_call *call)
{
    return call->count && !call->recursive ? (double)(call->cost - call->counting) / (double)call->count : 0;
}

double pl_graph_node_each(const struct pl_graph_node *node)
{
    return node->count && !node->at_most ? (double)(node->total - node->counting) / (double)node->count : 0;
}

double pl_graph_node_self_each(const struct pl_graph_node *node)
{
    return node->count ? (double)node->self / ((double)node->count + (double)node->own_count) : 0;
}

void pl_call_graph_free(struct pl_call_graph *graph)
{
    if (!graph)
        return;
    free(graph->nodes.items);
    PL_TABLE_FINI(&graph->calls);
    free(graph->lists);
    free(graph);
}
