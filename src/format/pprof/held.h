/* Samples that must wait for the end of the file, which says what their numbers mean.
 *
 * Equal ones are summed as they come, so memory follows the distinct stacks. A zeroed holder is ready. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/string_pool.h"

enum {
    PL_HELD_DEPTH_LIMIT = 1 << 20,
    PL_HELD_CALL_LIMIT = 1 << 26 /* In the tree that all the stacks make. */
};

struct pl_held {
    struct pl_strings keys;
    PL_VEC(int64_t) values; /* `width` for each sample. */
    size_t width;           /* Set it before the first sample. */
    size_t key_bytes;
    uint64_t *order; /* Or NULL. Each has a sample's number in its lowest bits. */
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

static inline size_t pl_held_count(const struct pl_held *held)
{
    return pl_strings_count(&held->keys) - 1;
}

/* Call once all are added. It reorders them so that stacks with the same callers are mostly neighbours, which keeps the
 * work on their tree in the processor's cache. */
void pl_held_gather(struct pl_held *held);

/* Replaces the contents of `stack`. */
PL_MUST_USE struct pl_error *pl_held_get(const struct pl_held *held, size_t index, pl_held_stack *stack,
                                         struct pl_held_sample *sample);

/* Fails if `calls` passes PL_HELD_CALL_LIMIT. */
PL_MUST_USE struct pl_error *pl_held_check_calls(size_t calls);
