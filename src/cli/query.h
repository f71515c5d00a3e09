/* What the parts of `plateau query` share. They know a store only as a pl_store_type. */
#pragma once

#include "cli/command.h"
#include "store/store.h"

#define PL_END_OF_TIME ((uint64_t)INT64_MAX)

struct pl_query {
    const struct pl_arguments *arguments;
    struct pl_store store;
    uint64_t now_unix_ns;
    struct pl_selection selection; /* As --since, --until, --label and --step give it. */
};

PL_MUST_USE struct pl_error *pl_query_open_store(const struct pl_arguments *arguments, struct pl_store *out);

typedef PL_VEC(struct pl_tag) pl_tag_list;

/* Adds the values of a KEY=VALUE option, each in place of any with that key. The keys are kept in `keys`. */
PL_MUST_USE struct pl_error *pl_query_read_tags(const struct pl_arguments *arguments, const char *name,
                                                struct pl_strings *keys, pl_tag_list *tags);

static inline void pl_periods_fini(pl_periods *periods)
{
    free(periods->items);
}
#define PL_AUTO_PERIODS __attribute__((cleanup(pl_periods_fini))) pl_periods

/* Empties `periods` first. */
PL_MUST_USE struct pl_error *pl_query_periods(const struct pl_query *query, const struct pl_selection *selection,
                                              pl_periods *periods);

/* Where a selection's flushes lie. The times are to the millisecond. */
struct pl_query_extent {
    uint64_t flushes, recorded_ns;
    uint64_t since_unix_ns, until_unix_ns; /* The narrowest selection that has them all. */
    uint64_t end_unix_ns;                  /* Of the last. */
};

/* To find none is an error, which calls them `what` and says what the store does hold. */
PL_MUST_USE struct pl_error *pl_query_extent(const struct pl_query *query, const struct pl_selection *selection,
                                             const char *what, struct pl_query_extent *out);
/* Agents in different modes have different metrics, and time in which one wasn't measured must not dilute its rate.
 * Sets *is_partial if some of the extent's flushes have `metric` and some don't, and otherwise leaves it. */
PL_MUST_USE struct pl_error *pl_query_check_metric(const struct pl_query *query, struct pl_tags tags,
                                                   const struct pl_query_extent *extent, const char *metric,
                                                   bool *is_partial);
/* "N flushes with KEY=VALUE, FROM to TO". It isn't made printable. */
void pl_query_describe(struct pl_buffer *out, struct pl_tags tags, const struct pl_query_extent *extent);

/* Reads a selection as other commands read a file, with the filters applied and a metric picked. `metric` may be NULL,
 * for the profile as it is stored. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_query_load(const struct pl_query *query, const struct pl_selection *selection,
                                           struct pl_profile **out, const struct pl_metric **metric,
                                           pl_periods *periods);

/* The index of the period that a sample of such a profile is in. */
static inline size_t pl_query_period_of(const struct pl_profile *profile, const pl_periods *periods, size_t sample)
{
    size_t rank = PL_VEC_RANK(periods, start_unix_ns, profile->run.start_unix_ns + profile->samples.time_ns[sample]);
    return rank ? rank - 1 : 0;
}

/* What to divide a period's sum by to compare it with others': the seconds recorded, or for a level the flushes. */
double pl_query_divisor(const struct pl_period *period, const char *metric);

/* The things that it can do. */
PL_MUST_USE struct pl_error *pl_query_list_labels(const struct pl_query *query);
PL_MUST_USE struct pl_error *pl_query_chart(const struct pl_query *query);
PL_MUST_USE struct pl_error *pl_query_diff(const struct pl_query *query, int *status);
