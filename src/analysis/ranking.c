#include "analysis/ranking.h"

#include "analysis/flow.h"
#include "analysis/metric.h"
#include "model/call_costs.h"

/* What tells one row from another. Its id is the row's index. */
struct identity {
    uint32_t owner, file, line;
};

struct builder {
    const struct pl_profile *profile;
    struct pl_ranking *ranking;
    PL_TABLE(struct identity) identities;
    uint32_t *row_of_site; /* Plus one. */
};

static uint32_t row_for(struct builder *builder, struct identity identity, struct pl_rank_row row)
{
    uint32_t id = PL_TABLE_INTERN(&builder->identities, identity);
    if (!row.name.size)
        row.name = PL_LITERAL(PL_NAME_UNKNOWN);
    if (id == builder->ranking->rows.count)
        PL_VEC_PUSH(&builder->ranking->rows, row);
    return id;
}

static uint32_t add_site_row(struct builder *builder, struct pl_site site)
{
    const struct pl_profile *profile = builder->profile;
    const struct pl_function *function = &profile->functions.items[site.function];
    uint32_t module = profile->modules.items[function->module].path;
    struct pl_rank_row row = {.module = pl_profile_bytes(profile, module)};
    switch (builder->ranking->by) {
    case PL_BY_MODULE:
        row.name = row.module;
        return row_for(builder, (struct identity){.owner = module}, row);
    case PL_BY_FILE:
        row = (struct pl_rank_row){.name = pl_profile_bytes(profile, site.file)};
        row.file = row.name;
        return row_for(builder, (struct identity){.file = site.file}, row);
    case PL_BY_FUNCTION:
        site.file = function->file;
        site.line = function->line;
        break;
    default:
        break;
    }
    row.name = pl_profile_bytes(profile, function->name);
    row.file = pl_profile_bytes(profile, site.file);
    row.line = site.line;
    row.function = site.function;
    row.inlined = true;
    return row_for(builder, (struct identity){site.function, site.file, site.line}, row);
}

static uint32_t row_of_site(void *self, uint32_t site)
{
    struct builder *builder = self;
    if (!pl_call_tree_is_function(site))
        return row_for(
            builder, (struct identity){.owner = site},
            (struct pl_rank_row){.name = pl_call_tree_function_name(builder->profile, site), .function = site});
    if (!builder->row_of_site[site])
        builder->row_of_site[site] = add_site_row(builder, builder->profile->sites.items[site]) + 1;
    return builder->row_of_site[site] - 1;
}

static void rank_stacks(struct builder *builder, const struct pl_metric *metric)
{
    struct pl_call_keys keys = {.of_site = row_of_site, .self = builder};
    size_t row_limit = builder->profile->sites.count + 2; /* With the two stand-ins. */
    PL_AUTO_FREE struct pl_call_cost *costs = pl_call_costs(builder->profile, metric, &keys, row_limit);
    for (size_t i = 0; i < builder->ranking->rows.count; i++) {
        struct pl_rank_row *row = &builder->ranking->rows.items[i];
        row->self += costs[i].self;
        row->total += costs[i].total;
        row->inlined &= !costs[i].has_own_frame;
    }
}

/* Gives a row to each site that has a cost, and returns the rows by site. A call names no line of its callee. */
static uint32_t *add_edge_rows(struct builder *builder)
{
    const struct pl_profile *profile = builder->profile;
    const struct pl_metric *metric = builder->ranking->metric;
    PL_AUTO_FREE bool *has_cost = pl_alloc(profile->sites.count, sizeof(*has_cost));
    for (size_t i = 0; i < profile->samples.count; i++)
        has_cost[pl_flow_site_of(profile, i)] |= metric->values[i] != 0;
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct pl_edge edge = profile->edges.items[i];
        if (metric->edge_values.items[i] <= 0 || !edge.callee)
            continue;
        has_cost[edge.caller] = true;
        has_cost[edge.callee] |= builder->ranking->by != PL_BY_LINE;
    }
    uint32_t *rows = pl_alloc(profile->sites.count, sizeof(*rows));
    for (uint32_t site = 1; site < profile->sites.count; site++) {
        if (has_cost[site])
            rows[site] = row_of_site(builder, site);
    }
    for (size_t i = 0; i < builder->ranking->rows.count; i++)
        builder->ranking->rows.items[i].inlined = false;
    return rows;
}

static void take_costs(struct pl_rank_row *row, const struct pl_flow_node *node)
{
    row->self = node->self;
    row->total = node->total;
    row->at_most = node->at_most;
}

/* A line costs what it does itself and what it calls, but never more than its function. */
static void total_lines(struct builder *builder, const struct pl_flow *flow, const uint32_t *row_of)
{
    const struct pl_profile *profile = builder->profile;
    const struct pl_metric *metric = builder->ranking->metric;
    struct pl_rank_row *rows = builder->ranking->rows.items;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t site = metric->values[i] ? pl_flow_site_of(profile, i) : 0;
        if (site)
            rows[row_of[site]].total = rows[row_of[site]].self += metric->values[i];
    }
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct pl_edge edge = profile->edges.items[i];
        int64_t cost = metric->edge_values.items[i];
        if (cost <= 0 || !edge.caller || !edge.callee)
            continue;
        uint32_t caller = profile->sites.items[edge.caller].function;
        struct pl_rank_row *row = &rows[row_of[edge.caller]];
        row->total = (int64_t)PL_MIN((__int128)row->total + cost, flow->nodes[caller].total);
        row->at_most |= pl_flow_is_recursive(flow, caller, profile->sites.items[edge.callee].function);
    }
}

static void rank_edges(struct builder *builder)
{
    const struct pl_profile *profile = builder->profile;
    struct pl_ranking *ranking = builder->ranking;
    PL_AUTO_FREE uint32_t *row_of = add_edge_rows(builder);
    bool by_group = ranking->by == PL_BY_FILE || ranking->by == PL_BY_MODULE;
    /* Sites without a row point at the first, which must exist. */
    PL_AUTO(pl_flow) flow = by_group ? pl_flow_of_groups(profile, ranking->metric, row_of, ranking->rows.count + 1)
                                     : pl_flow_of_functions(profile, ranking->metric);
    if (ranking->by == PL_BY_LINE) {
        total_lines(builder, flow, row_of);
    } else {
        for (size_t i = 0; i < ranking->rows.count; i++)
            take_costs(&ranking->rows.items[i], &flow->nodes[by_group ? i : builder->identities.items[i].owner]);
    }
    rank_stacks(builder, &flow->stacked);
}

/* A thread or process goes by the last name that it had. Each program that a process ran has a row. */
static void rank_threads(struct builder *builder)
{
    const struct pl_profile *profile = builder->profile;
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    bool by_thread = builder->ranking->by == PL_BY_THREAD;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = builder->ranking->metric->values[i];
        if (!value)
            continue;
        const struct pl_thread *thread = &profile->threads.items[profile->samples.thread[i]];
        uint32_t tid = by_thread ? thread->tid : 0, name = by_thread ? thread->name : thread->process_name;
        /* A store's threads have no ids, so only their names tell them apart. */
        uint32_t which = by_thread && !tid ? ~name : tid;
        uint32_t id = row_for(builder, (struct identity){thread->pid, thread->process_name, which},
                              (struct pl_rank_row){.pid = thread->pid, .tid = tid});
        struct pl_rank_row *row = &builder->ranking->rows.items[id];
        if (name)
            row->name = pl_profile_bytes(profile, name);
        else if (counts && !counts->values[i])
            row->name = PL_LITERAL(PL_NAME_NOT_SAMPLED);
        row->self += value;
        row->total += value;
    }
}

static int by_name(const struct pl_rank_row *a, const struct pl_rank_row *b)
{
    int order = strcmp((const char *)a->name.data, (const char *)b->name.data);
    return order ? order : a->line != b->line ? PL_ORDER(a->line, b->line) : PL_ORDER(a->tid, b->tid);
}

static int by_self(const void *left, const void *right)
{
    const struct pl_rank_row *a = left, *b = right;
    if (a->self != b->self)
        return PL_ORDER(b->self, a->self);
    return a->total != b->total ? PL_ORDER(b->total, a->total) : by_name(a, b);
}

static int by_total(const void *left, const void *right)
{
    const struct pl_rank_row *a = left, *b = right;
    return a->total != b->total ? PL_ORDER(b->total, a->total) : by_self(a, b);
}

struct pl_ranking *pl_ranking_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                    enum pl_rank_by by, enum pl_rank_order order)
{
    struct pl_ranking *ranking = PL_NEW(struct pl_ranking);
    *ranking = (struct pl_ranking){.by = by, .metric = metric, .total = pl_metric_total(profile, metric)};
    PL_AUTO_FREE uint32_t *known = pl_alloc(profile->sites.count, sizeof(*known));
    struct builder builder = {.profile = profile, .ranking = ranking, .row_of_site = known};
    if (by == PL_BY_THREAD || by == PL_BY_PROCESS)
        rank_threads(&builder);
    else if (pl_flow_exists(metric))
        rank_edges(&builder);
    else
        rank_stacks(&builder, metric);
    PL_TABLE_FINI(&builder.identities);
    PL_VEC_SORT(&ranking->rows, order == PL_SORT_SELF ? by_self : by_total);
    return ranking;
}

void pl_ranking_free(struct pl_ranking *ranking)
{
    if (ranking)
        free(ranking->rows.items);
    free(ranking);
}
