/* What a profile holds, and what it lost, in a few numbers. */
#pragma once

#include "model/profile.h"

struct pl_summary {
    /* In the "samples" metric, rounded to whole samples; without that metric, in rows. */
    int64_t samples, truncated, ends[PL_END_KINDS];
    int64_t unread;                     /* Samples that lack a language runtime's frames. */
    int64_t cpu_ns, not_sampled_ns;     /* The second is part of the first. */
    int64_t wait_ns, truncated_wait_ns; /* Likewise. */
    int64_t idle_left_out_ns;
    int64_t allocated_bytes, allocations; /* Where it `is_heap`. */
    size_t processes, threads;
    bool lacks_cpu, is_heap;
    bool is_exact;      /* No metric is sampled. */
    bool may_be_scaled; /* It is another tool's heap profile, whose figures may be estimates all the same. */
};

struct pl_summary pl_summary_of(const struct pl_profile *profile);

int64_t pl_metric_total(const struct pl_profile *profile, const struct pl_metric *metric);

/* How many draws each row stands for, outside heap mode. */
struct pl_draw_rule {
    const struct pl_metric *counts; /* Holds their number. Without it, a row is one draw. */
    double wait_period_ns; /* A row with neither draws nor CPU time has one for each such time. 0 without waits. */
};

struct pl_draw_rule pl_draw_rule_of(const struct pl_profile *profile, const struct pl_metric *metric);

/* How many equal, independent draws would give shares as sure as this metric's. 0 if it is exact. */
double pl_metric_draws(const struct pl_profile *profile, const struct pl_metric *metric);
/* What one of those weighs, in the metric's unit. 0 if it isn't sampled, and for the count of samples itself. */
double pl_metric_grain(const struct pl_profile *profile, const struct pl_metric *metric);

/* The metric called `name`, or with NULL the one that users most likely want. */
PL_MUST_USE struct pl_error *pl_metric_choose(const struct pl_profile *profile, const char *name,
                                              const struct pl_metric **out);
