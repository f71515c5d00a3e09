/* Text parsed on all cores.
 *
 * The input is cut into blocks of whole lines. Each thread parses a block on its own, then waits for its turn to merge
 * what it found. Merges come in the order of the text, so a job's result is the same for any number of threads as long
 * as it doesn't depend on where blocks end. */
#pragma once

#include "codec/lines.h"

struct pl_block {
    struct pl_bytes left; /* The lines not yet taken. */
    uint8_t line_end;
    uint32_t lines;  /* How many have been taken. */
    bool unfinished; /* The last one taken has no line end, so the input ends with it. */
};

/* For looking at the start of a text in the same way as at the rest. */
struct pl_block pl_block_of(struct pl_bytes text);

/* False at the block's end. */
static inline bool pl_block_next(struct pl_block *block, struct pl_bytes *line)
{
    if (!block->left.size)
        return false;
    const uint8_t *end = memchr(block->left.data, block->line_end, block->left.size);
    *line = pl_bytes_of(block->left.data, end ? (size_t)(end - block->left.data) : block->left.size);
    block->left = pl_bytes_skip(block->left, line->size + 1);
    block->unfinished = !end;
    block->lines++;
    if (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    return true;
}

struct pl_block_job {
    void *self;
    size_t worker_size; /* Each thread has this much state of its own, zeroed at first and kept between blocks. */
    /* Takes every line. It runs beside other calls and beside `merge`, so it may read only what they don't change. */
    void (*parse)(const void *self, void *worker, struct pl_block *block);
    /* The block's text is still valid. An error ends the job. */
    struct pl_error *(*merge)(void *self, void *worker, uint64_t lines_before);
    void (*fini)(void *worker);
};

/* Reads the input to its end. A text of one block starts no thread. */
PL_MUST_USE struct pl_error *pl_blocks_run(struct pl_input *input, const struct pl_block_job *job);
