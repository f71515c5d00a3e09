/* Reading what heap mode recorded: margins, what was in use when, and whether it churns or grows. */
#pragma once

#include "model/profile.h"

/* The mean bytes between samples: the largest, in a merged profile. 0 unless heap mode recorded it. */
uint64_t pl_heap_interval(const struct pl_profile *profile);

/* As pl_metric_draws(), for one of heap mode's metrics of bytes or objects. Negative for any other. */
double pl_heap_draws(const struct pl_profile *profile, const struct pl_metric *metric);

/* Takes out the functions that only pass a request on, such as `operator new`, so that their callers show. */
PL_MUST_USE struct pl_error *pl_heap_hide_allocators(struct pl_profile *profile);

/* For a profile that lacks its start or its end: what is in use becomes the sum of the changes that it does hold. */
void pl_heap_use_changes(struct pl_profile *profile);

struct pl_heap_figures {
    int64_t allocated, allocations;
    int64_t at_peak;
    int64_t left, blocks_left;
};

/* Its metrics, which a profile has all or none of. */
struct pl_heap_metrics {
    const struct pl_metric *alloc_space, *alloc_objects, *inuse_space, *inuse_objects, *peak_space, *net_space;
};

bool pl_heap_metrics_find(const struct pl_profile *profile, struct pl_heap_metrics *out);
void pl_heap_figures_add(struct pl_heap_figures *sum, const struct pl_heap_metrics *metrics, size_t sample);
/* Whether far more was allocated than was ever kept. */
bool pl_heap_figures_churn(const struct pl_heap_figures *figures);

struct pl_heap_shape {
    struct pl_heap_figures whole; /* Without a record of the peak, `at_peak` is the most at the end of any slice. */
    uint64_t peak_ns;
    bool churns, grows; /* At least one of them. */
    bool keeps;         /* What it grew by is mostly still there at the end. */
};

struct pl_heap_shape pl_heap_shape_of(const struct pl_profile *profile, const struct pl_heap_metrics *metrics);
