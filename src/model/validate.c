#include "model/profile.h"

/* Fails unless `condition`, which speaks of `row` and its id `i`, holds for every row after the reserved one. */
#define CHECK_ROWS(table, condition) \
    for (size_t i = 1; i < profile->table.count; i++) { \
        __typeof__(*profile->table.items) row = profile->table.items[i]; \
        if (!(condition)) \
            return broken(#table, i); \
    }

static struct pl_error *broken(const char *table, size_t row)
{
    return pl_error_new(PL_ERR_CORRUPT, "row %zu of the %s refers to something that doesn't exist", row, table);
}

static struct pl_error *check_tables(const struct pl_profile *profile)
{
    size_t strings = pl_strings_count(&profile->strings), modules = profile->modules.count;
    CHECK_ROWS(modules, row.path < strings && row.build_id < strings && row.kind < PL_MODULE_KINDS)
    CHECK_ROWS(functions, row.name < strings && row.module < modules && row.file < strings)
    CHECK_ROWS(sites,
               row.function && row.function < profile->functions.count && row.file < strings && row.inlined_into < i)
    CHECK_ROWS(frames, row.module < modules && row.site && row.site < profile->sites.count)
    CHECK_ROWS(stacks, row.parent < i && row.frame && row.frame < profile->frames.count)
    CHECK_ROWS(threads, row.name < strings && row.process_name < strings)
    CHECK_ROWS(labels, row.rest < i && row.key < strings && row.value < strings)
    CHECK_ROWS(sources, row.file < strings)
    return NULL;
}

static bool sums_safely(const int64_t *values, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
        if (sum > INT64_MAX)
            return false;
    }
    return true;
}

struct pl_error *pl_profile_validate(const struct pl_profile *profile)
{
    PL_TRY(check_tables(profile));
    const struct pl_samples *samples = &profile->samples;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->thread[i] >= profile->threads.count || samples->stack[i] >= profile->stacks.count ||
            samples->labels[i] >= profile->labels.count || samples->end[i] >= PL_END_KINDS)
            return broken("samples", i);
    }
    for (size_t i = 0; i < profile->edges.count; i++) {
        struct pl_edge edge = profile->edges.items[i];
        if (edge.caller >= profile->sites.count || edge.callee >= profile->sites.count)
            return broken("edges", i);
    }
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        if (!sums_safely(metric->values, samples->count) ||
            !sums_safely(metric->edge_values.items, metric->edge_values.count))
            return pl_error_new(PL_ERR_CORRUPT, "the values of \"%s\" add up to more than 2^63, the limit",
                                pl_profile_text(profile, metric->name));
    }
    return NULL;
}
