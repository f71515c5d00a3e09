#include "store/sqlite/stack_blocks.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "store/sqlite/checksum.h"

/* For each id: its frame, and unless that is 0 how far back its parent is. */
bool pl_stack_block_unpack(struct pl_bytes blob, struct pl_stack_block *block)
{
    struct pl_cursor in = {0};
    in.failed = !pl_take_checked(blob, &in.bytes);
    memset(block->stacks, 0, sizeof(block->stacks));
    for (size_t i = 0; i < PL_BLOCK_STACKS && !in.failed && pl_cursor_left(&in); i++) {
        uint64_t frame = pl_cursor_varint(&in), distance = frame ? pl_cursor_varint(&in) : 0;
        in.failed |= frame && (!distance || distance > block->first + i);
        block->stacks[i] = (struct pl_stored_stack){block->first + i - distance, frame};
    }
    if (!in.failed && !pl_cursor_left(&in))
        return true;
    memset(block->stacks, 0, sizeof(block->stacks));
    return false;
}

void pl_stack_block_load(struct pl_database *database, uint64_t id, struct pl_stack_block *out)
{
    *out = (struct pl_stack_block){id - id % PL_BLOCK_STACKS};
    struct pl_rows *rows = PL_SELECT(database, "SELECT data FROM stacks WHERE first = ?", PL_NUMBER(out->first));
    if (pl_rows_next(rows) && !pl_stack_block_unpack(pl_rows_bytes(rows, 0), out))
        pl_database_fail(database, pl_error_new(PL_ERR_CORRUPT, "stack %" PRIu64 " can't be read", id));
}

void pl_stack_block_save(struct pl_database *database, const struct pl_stack_block *block)
{
    PL_AUTO_BUFFER body = {0};
    size_t used = 0;
    for (size_t i = 0; i < PL_BLOCK_STACKS; i++) {
        pl_buffer_add_varint(&body, block->stacks[i].frame);
        if (block->stacks[i].frame) {
            pl_buffer_add_varint(&body, block->first + i - block->stacks[i].parent);
            used = body.size;
        }
    }
    PL_AUTO_BUFFER blob = {0};
    pl_add_checked(&blob, pl_bytes_of(body.data, used));
    if (used)
        PL_CHANGE(database, "REPLACE INTO stacks VALUES (?, ?)", PL_NUMBER(block->first),
                  PL_BLOB(pl_buffer_bytes(&blob)));
    else
        PL_CHANGE(database, "DELETE FROM stacks WHERE first = ?", PL_NUMBER(block->first));
}
