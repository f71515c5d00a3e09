#include "analysis/ranking.h"

#include "analysis/summary.h"
#include "model/call_tree.h"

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
    row.inlined = true;
    return row_for(builder, (struct identity){site.function, site.file, site.line}, row);
}

static uint32_t row_of_site(void *self, uint32_t site)
{
    struct builder *builder = self;
    if (!pl_call_tree_is_function(site))
        return row_for(builder, (struct identity){.owner = site},
                       (struct pl_rank_row){.name = pl_call_tree_function_name(builder->profile, site)});
    if (!builder->row_of_site[site])
        builder->row_of_site[site] = add_site_row(builder, builder->profile->sites.items[site]) + 1;
    return builder->row_of_site[site] - 1;
}

static void rank_code(struct builder *builder)
{
    struct pl_call_keys keys = {.of_site = row_of_site, .self = builder};
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(builder->profile, builder->ranking->metric, &keys);
    PL_AUTO_FREE uint32_t *times_on_path = pl_alloc(builder->ranking->rows.count, sizeof(*times_on_path));
    PL_AUTO_IDS path = {0};
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        while (path.count && path.count >= node->depth)
            times_on_path[path.items[--path.count]]--;
        PL_VEC_PUSH(&path, node->key);

        struct pl_rank_row *row = &builder->ranking->rows.items[node->key];
        row->self += node->self;
        row->inlined &= node->inlined;
        if (!times_on_path[node->key]++)
            row->total += node->total;
    }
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
        uint32_t id = row_for(builder, (struct identity){thread->pid, thread->process_name, tid},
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
    else
        rank_code(&builder);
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
