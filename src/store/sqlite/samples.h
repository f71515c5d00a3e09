/* One flush's rows as a blob. The layout is stored, so a change needs a new version of the schema.
 *
 * Nearly all of a store is these. Rows are sorted, so that a stack costs only the gap from the one before; and few
 * differ in their values, so a row has only the rank of its values in a list. Each number has an exponential Golomb
 * code whose order follows the size of the last ones of its kind. A checksum comes first. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

struct pl_stored_row {
    uint64_t context, stack; /* Ids in the store. */
    uint32_t tuple;
};

/* A zeroed one is empty. */
struct pl_stored_samples {
    PL_VEC(struct pl_stored_row) rows;
    size_t width;           /* How many metrics there are. */
    PL_VEC(int64_t) tuples; /* `width` values for each. */
};

void pl_stored_samples_fini(struct pl_stored_samples *samples);
#define PL_AUTO_STORED_SAMPLES __attribute__((cleanup(pl_stored_samples_fini))) struct pl_stored_samples

static inline const int64_t *pl_stored_values(const struct pl_stored_samples *samples, const struct pl_stored_row *row)
{
    return samples->tuples.items + row->tuple * samples->width;
}

/* Reorders the rows. */
void pl_stored_samples_pack(struct pl_stored_samples *samples, struct pl_buffer *out);
/* Replaces what `samples` held. */
PL_MUST_USE struct pl_error *pl_stored_samples_unpack(struct pl_bytes blob, struct pl_stored_samples *samples);
