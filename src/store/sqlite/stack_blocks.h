/* The embedded store's stacks: a tree in which each is a parent and a frame, and has a higher id than its parent.
 *
 * A row of `stacks` packs a block of consecutive ids, at a quarter of the size of a row for each. To find a stack by
 * its parent and frame, look at the id after the parent's, where the frames of a new path go; and else in `branches`.
 */
#pragma once

#include "store/sqlite/database.h"

enum {
    PL_BLOCK_STACKS = 64
};

struct pl_stored_stack {
    uint64_t parent, frame; /* The frame is 0 where there is no stack. */
};

struct pl_stack_block {
    uint64_t first; /* The first one's id, a multiple of their number. */
    struct pl_stored_stack stacks[PL_BLOCK_STACKS];
};

static inline bool pl_stack_is_branch(uint64_t id, uint64_t parent)
{
    return id != parent + 1;
}

/* Sets `stacks`, given `first`. If the blob is damaged, it leaves none and returns false. */
bool pl_stack_block_unpack(struct pl_bytes blob, struct pl_stack_block *block);

/* The block that would hold this id. A damaged one fails the transaction. */
void pl_stack_block_load(struct pl_database *database, uint64_t id, struct pl_stack_block *out);
/* An empty one is deleted. */
void pl_stack_block_save(struct pl_database *database, const struct pl_stack_block *block);
