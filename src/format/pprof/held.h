/* Samples that must wait for the end of the file, which says what their numbers mean.
 *
 * Equal ones are summed as they come, so memory follows the distinct stacks. A zeroed holder is ready. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"

enum {
    PL_HELD_CALL_LIMIT = 1 << 26 /* In the tree that all the stacks make. */
};

struct pl_held {
    size_t width;             /* Of a sample's values. Set it before the first sample. */
    PL_VEC(uint64_t) records; /* For each sample: its key's size, its values, then its key. */
    PL_VEC(uint64_t) order;   /* For each sample: a digest of its stack, above where its record starts. */
    struct pl_index index;
    uint32_t newest_hash; /* The newest sample is looked up later, when its part of the index has been fetched. */
    /* The sample being read. It begins with pl_held_begin(); append the stack to it as varints, leaf first. */
    struct pl_buffer key;
};

typedef PL_VEC(uint64_t) pl_held_stack;

struct pl_held_sample {
    uint64_t tag;
    const int64_t *values;
};

void pl_held_fini(struct pl_held *held);
void pl_held_begin(struct pl_held *held);

/* Ends the sample. `tag` tells apart samples that have the same stack. */
PL_MUST_USE struct pl_error *pl_held_add(struct pl_held *held, uint64_t tag, const int64_t *values);

/* Call once all are added. */
PL_MUST_USE struct pl_error *pl_held_finish(struct pl_held *held);

static inline size_t pl_held_count(const struct pl_held *held)
{
    return held->order.count;
}

/* Reorders a finished holder so that stacks with the same callers are mostly neighbours, which keeps the work on their
 * tree in the processor's cache. */
void pl_held_gather(struct pl_held *held);

/* Replaces the contents of `stack`. If `shared` isn't NULL, the frames at the root's end that the sample before has too
 * are left out, and counted there. */
PL_MUST_USE struct pl_error *pl_held_get(const struct pl_held *held, size_t index, pl_held_stack *stack,
                                         struct pl_held_sample *sample, size_t *shared);

/* Fails if `calls` passes PL_HELD_CALL_LIMIT. */
PL_MUST_USE struct pl_error *pl_held_check_calls(size_t calls);
