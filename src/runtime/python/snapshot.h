/* A target's memory during one sample, fetched in blocks.
 *
 * Frames and code objects are scattered, and a system call for each would keep the thread stopped for long. But a
 * thread's stack is much like its last one, so all the blocks that that one needed are fetched at once, afresh, in one
 * call. */
#pragma once

#include "base/memory.h"
#include "base/table.h"

typedef PL_VEC(uint64_t) pl_py_addresses;

struct pl_py_block {
    uint64_t proc_addr;
    bool is_readable, was_used;
};

/* A zeroed one is ready to begin. */
struct pl_py_snapshot {
    const struct pl_memory *memory;
    PL_TABLE(struct pl_py_block) blocks;
    PL_VEC(uint8_t) bytes;
    size_t last_block; /* The next read is most likely of that one. */
    uint64_t serial;   /* Another for each sample. */
    size_t reads_left; /* It bounds every walk, whatever the target's pointers say. */
};

void pl_py_snapshot_fini(struct pl_py_snapshot *snapshot);

/* Forgets all that was read, and fetches the `likely` blocks. Borrows `memory`. */
void pl_py_snapshot_begin(struct pl_py_snapshot *snapshot, const struct pl_memory *memory,
                          const pl_py_addresses *likely);
/* Replaces `out` with the blocks that have been of use since. */
void pl_py_snapshot_list_used(const struct pl_py_snapshot *snapshot, pl_py_addresses *out);

bool pl_py_snapshot_read(struct pl_py_snapshot *snapshot, uint64_t proc_addr, void *into, size_t size);
