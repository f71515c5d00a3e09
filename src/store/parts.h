/* A flush taken apart for a store: frames, stacks and contexts known by a hash of their content, and rows of values.
 *
 * Hashes are the same on every machine and in every version, and only the empty stack's is 0. store/record.h gives the
 * bytes to keep under them, and store/assembly.h makes a profile of them again. */
#pragma once

#include "store/record.h"

struct pl_part {
    uint64_t hash;
    uint32_t id; /* In the profile: of a frame, of a stack, or of a sample that has this context. */
};

/* The samples with one stack and context. */
struct pl_part_row {
    uint32_t stack, context; /* Indexes of `stacks` and `contexts`. */
};

struct pl_parts {
    const struct pl_profile *profile;
    /* Each once, and only what the rows use: so not the stacks that only lead to others. */
    PL_TABLE(struct pl_part) frames, stacks, contexts;
    PL_TABLE(struct pl_part_row) rows; /* Samples whose values are all 0 have none. */
    PL_VEC(int64_t) values;            /* Row by row, one for each of the profile's metrics. */
    struct pl_buffer layout;           /* See pl_record_add_layout(). */
    bool has_levels;

    uint64_t *frame_hashes, *stack_hashes; /* By id in the profile, for all that the rows lead to. */
    uint32_t *source_of_file;              /* For pl_record_add_frame(). */
};

/* Borrows the profile, which must be valid.
 *
 * The low digits of samples' CPU time say nothing, and would be most of a store. So where over 100 rows have any, each
 * moves by less than half of the mean sample, to a multiple of that. Their sum stays exact, and so does the rest.
 */
struct pl_parts *pl_parts_of(const struct pl_profile *profile);
void pl_parts_free(struct pl_parts *parts); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_parts, pl_parts_free)

static inline const int64_t *pl_parts_values(const struct pl_parts *parts, size_t row)
{
    return parts->values.items + row * parts->profile->metrics.count;
}

typedef PL_VEC(uint64_t) pl_hashes;

/* Sets `out` to the hashes of a stack's frames, from the root. `stack` is an id in the profile. */
void pl_parts_list_frames(const struct pl_parts *parts, uint32_t stack, pl_hashes *out);
