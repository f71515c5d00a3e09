/* Choosing a metric, and how much evidence it holds. */
#pragma once

#include "model/profile.h"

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
