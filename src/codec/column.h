/* A list of numbers that may be too long for memory: it is written once, and then read from its start. All but its last
 * few thousand are in a spill, which many columns may share. */
#pragma once

#include <math.h>

#include "base/vec.h"
#include "codec/spill.h"

enum {
    PL_COLUMN_BLOCK = 8192
};

struct pl_column_block {
    uint64_t offset;
    uint32_t size, count;
};

/* A zeroed one is empty, once `spill` is set. */
struct pl_column {
    struct pl_spill *spill;
    size_t count;
    PL_VEC(struct pl_column_block) blocks;
    PL_VEC(double) tail;
};

/* Leaves it empty, and fit for use. */
void pl_column_clear(struct pl_column *column);

/* Gives up the memory that writing takes. */
void pl_column_rest(struct pl_column *column);

static inline void pl_column_add(struct pl_column *column, double number)
{
    if (column->tail.count == PL_COLUMN_BLOCK)
        pl_column_rest(column);
    PL_VEC_RESERVE(&column->tail, column->blocks.count ? PL_COLUMN_BLOCK : column->tail.count + 1);
    column->tail.items[column->tail.count++] = number;
    column->count++;
}

/* A zeroed one is at the start, once `column` is set. That mustn't change while it is read. */
struct pl_column_reader {
    const struct pl_column *column;
    const double *at, *end;
    size_t next_block;
    PL_VEC(double) numbers;
};

void pl_column_reader_fini(struct pl_column_reader *reader);
#define PL_AUTO_COLUMN_READER __attribute__((cleanup(pl_column_reader_fini))) struct pl_column_reader

bool pl_column_reader_refill(struct pl_column_reader *reader);

/* NaN past the end, and where the spill has an error. */
static inline double pl_column_next(struct pl_column_reader *reader)
{
    return reader->at != reader->end || pl_column_reader_refill(reader) ? *reader->at++ : NAN;
}
