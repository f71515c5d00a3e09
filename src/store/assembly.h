/* Putting a store's parts together into the profile and the periods that pl_store_type's `read` gives.
 *
 * Tell it of flushes before their rows, and of frames, then stacks and contexts, before the rows that use them. A store
 * may give sums of any number of flushes that share a period and a layout. After an error the profile may only be
 * freed. */
#pragma once

#include "store/record.h"
#include "store/store.h"

struct pl_assembly;

/* Borrows all three. `profile` and `periods` start empty. */
struct pl_assembly *pl_assembly_new(const struct pl_selection *selection, struct pl_profile *profile,
                                    pl_periods *periods);
void pl_assembly_free(struct pl_assembly *assembly); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_assembly, pl_assembly_free)

/* The period, counted from 0, of a selected flush that began then. */
static inline uint64_t pl_selection_period(const struct pl_selection *selection, uint64_t start_unix_ns)
{
    return selection->step_ns ? (start_unix_ns - selection->since_unix_ns) / selection->step_ns : 0;
}

/* Some flushes of one period. */
struct pl_flush_sums {
    uint64_t first_start_unix_ns, last_end_unix_ns;
    uint64_t flushes, recorded_ns, lost;
};

/* The layout's number is for the next two. The same record gives the same number. */
PL_MUST_USE struct pl_error *pl_assembly_add_layout(struct pl_assembly *assembly, struct pl_bytes record,
                                                    uint32_t *layout);
const struct pl_layout *pl_assembly_layout(const struct pl_assembly *assembly, uint32_t layout);
/* In any order. With no step, the one period starts with its first flush. */
void pl_assembly_add_flushes(struct pl_assembly *assembly, uint32_t layout, const struct pl_flush_sums *sums);

/* Adds a value for each of the layout's metrics to the row of this sample, whose time is ignored. Equal rows merge,
 * if each period's are given together. */
PL_MUST_USE struct pl_error *pl_assembly_add_sample(struct pl_assembly *assembly, uint64_t period, uint32_t layout,
                                                    struct pl_sample sample, const int64_t *values, size_t count);
/* A hint that a sample with this stack will soon be added. */
void pl_assembly_prefetch(const struct pl_assembly *assembly, uint32_t stack);

/* For a store that knows its parts by hash. Records hold their texts, and a stack's frames start at the root. One that
 * refers to a hash that hasn't been given is an error. */
PL_MUST_USE struct pl_error *pl_assembly_add_frame(struct pl_assembly *assembly, uint64_t hash, struct pl_bytes record);
PL_MUST_USE struct pl_error *pl_assembly_add_stack(struct pl_assembly *assembly, uint64_t hash, const uint64_t *frames,
                                                   size_t depth);
PL_MUST_USE struct pl_error *pl_assembly_add_context(struct pl_assembly *assembly, uint64_t hash,
                                                     struct pl_bytes record);
PL_MUST_USE struct pl_error *pl_assembly_add_row(struct pl_assembly *assembly, uint64_t period, uint32_t layout,
                                                 uint64_t stack, uint64_t context, const int64_t *values, size_t count);

/* Fills in the run and the samples' times, and validates the profile. Call it once, last. */
PL_MUST_USE struct pl_error *pl_assembly_finish(struct pl_assembly *assembly);
