/* One process's sampled blocks that are in use, by address. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With all that it stands for. */
struct pl_heap_block {
    uint64_t proc_addr; /* 0 in a free slot. */
    int64_t bytes;
    uint32_t objects, site;
};

struct pl_heap_blocks {
    struct pl_heap_block *slots;
    size_t capacity, count;
};

/* Its address must be absent. */
void pl_heap_blocks_add(struct pl_heap_blocks *blocks, struct pl_heap_block block);
/* False if it is absent. */
bool pl_heap_blocks_remove(struct pl_heap_blocks *blocks, uint64_t proc_addr, struct pl_heap_block *out);
