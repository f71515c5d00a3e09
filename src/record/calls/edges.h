/* From the places where hooks were called to who called whom. */
#pragma once

#include "model/profile.h"
#include "record/calls/protocol.h"

struct pl_counted_call {
    struct pl_counts_key key;
    uint64_t count;
    uint32_t from, hook, function; /* The frames of the key's places, with their sites; or 0. */
};

typedef PL_TABLE(struct pl_counted_call) pl_counted_calls;

/* Adds the edges, and the "calls" metric: a sample for each edge, whose stack is the function called. */
PL_MUST_USE struct pl_error *pl_counted_calls_add(const pl_counted_calls *calls, struct pl_profile *profile);
