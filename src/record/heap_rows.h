/* Heap mode's metrics and labels in the profile. */
#pragma once

#include "analysis/summary.h"
#include "model/builder.h"
#include "record/batch.h"

/* The profile must have no metrics yet. A recording that `is_endless` has no peak, and needs no net amounts. */
PL_MUST_USE struct pl_error *pl_heap_rows_begin(struct pl_profile *profile, uint64_t interval, bool is_endless,
                                                struct pl_summary *summary);

/* `sample` is the row's own, in the profile's terms. */
void pl_heap_rows_add(struct pl_profile *profile, struct pl_sample sample, const struct pl_batch_heap_row *row,
                      uint64_t interval, struct pl_summary *summary);

/* In a recording without end each batch tells what is in use, in place of those before it. */
void pl_heap_rows_void_levels(struct pl_profile *profile);
