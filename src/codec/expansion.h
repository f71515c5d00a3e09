/* The guard against decompression bombs.
 *
 * Any reader can be made to take memory in proportion to its input, and a real file may expand ten thousandfold and
 * take none. So neither tells a bomb alone: a bomb expands a hundredfold while the process, or what it keeps on disk,
 * grows far beyond what a real file of that size needs. A zeroed guard is ready. */
#pragma once

#include "base/error.h"

struct pl_expansion {
    uint64_t stored;     /* What has been kept on disk. The owner adds to it. */
    uint64_t first_used; /* The process's memory when the stream first looked suspect, or 0. */
};

/* Call now and then, with the sizes so far. */
PL_MUST_USE struct pl_error *pl_expansion_check(struct pl_expansion *guard, uint64_t packed, uint64_t unpacked);
