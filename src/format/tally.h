/* Adding a file's samples to a profile, in memory that follows the distinct stacks.
 *
 * Samples without a time share a row with their equals. Those with one keep a row each until there are 262,144; from
 * then on equal samples that are close in time share one, in slots that widen as the file goes on. */
#pragma once

#include "model/builder.h"

struct pl_tally_key {
    uint64_t slot;
    uint32_t thread, stack, labels, end;
};

/* A zeroed one is ready, once `profile` is set. Nothing else may add samples while it is in use. */
struct pl_tally {
    struct pl_profile *profile;
    PL_TABLE(struct pl_tally_key) keys; /* One for each of the profile's last rows. */
    pl_ids last_of_stack;               /* A guess at the key that a stack will have next. */
    uint64_t slot_ns, last_slot;
    size_t limit;
};

void pl_tally_fini(struct pl_tally *tally);

/* Yields the row to add this sample's values to, with pl_profile_add_value(). It is valid until the next call. */
PL_MUST_USE struct pl_error *pl_tally_add(struct pl_tally *tally, struct pl_sample sample, size_t *row);
