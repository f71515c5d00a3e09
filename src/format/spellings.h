/* Numbering the distinct pieces of a text, so that each is parsed once. Number 0 is the empty piece.
 *
 * Unlike a string pool it is made for one thread's passing use, and for look-ups that miss the processor's caches: a
 * piece lies beside its number, and many can be fetched at once. A zeroed one is ready. */
#pragma once

#include "base/table.h"

struct pl_spellings {
    pl_ids records; /* For each piece: its number, its size, then its bytes. */
    pl_ids starts;  /* In `records`, by number less one. */
    struct pl_index index;
};

void pl_spellings_fini(struct pl_spellings *spellings);

/* Call between blocks. If they have grown large, forgets them all and returns true. */
bool pl_spellings_trim(struct pl_spellings *spellings);

/* New pieces take the next numbers, in order. None may pass 4 GiB. */
void pl_spellings_number(struct pl_spellings *spellings, const struct pl_bytes *pieces, size_t count,
                         uint32_t *numbers);

/* Valid until more are numbered. */
struct pl_bytes pl_spellings_get(const struct pl_spellings *spellings, uint32_t number);

static inline size_t pl_spellings_count(const struct pl_spellings *spellings)
{
    return spellings->starts.count + 1;
}
