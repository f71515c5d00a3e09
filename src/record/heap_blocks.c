#include "record/heap_blocks.h"

#include "base/alloc.h"
#include "base/hash.h"

enum {
    LEAST_CAPACITY = 64
};

static size_t home_of(const struct pl_heap_blocks *blocks, uint64_t proc_addr)
{
    return pl_hash_key(&proc_addr, sizeof(proc_addr)) & (blocks->capacity - 1);
}

/* Where it is, or would go. */
static size_t slot_of(const struct pl_heap_blocks *blocks, uint64_t proc_addr)
{
    size_t at = home_of(blocks, proc_addr);
    while (blocks->slots[at].proc_addr && blocks->slots[at].proc_addr != proc_addr)
        at = (at + 1) & (blocks->capacity - 1);
    return at;
}

static void resize(struct pl_heap_blocks *blocks, size_t capacity)
{
    struct pl_heap_blocks old = *blocks;
    blocks->slots = pl_alloc(blocks->capacity = capacity, sizeof(*blocks->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].proc_addr)
            blocks->slots[slot_of(blocks, old.slots[i].proc_addr)] = old.slots[i];
    }
    free(old.slots);
}

void pl_heap_blocks_add(struct pl_heap_blocks *blocks, struct pl_heap_block block)
{
    if (++blocks->count > blocks->capacity / 4 * 3)
        resize(blocks, blocks->capacity ? 2 * blocks->capacity : LEAST_CAPACITY);
    blocks->slots[slot_of(blocks, block.proc_addr)] = block;
}

bool pl_heap_blocks_remove(struct pl_heap_blocks *blocks, uint64_t proc_addr, struct pl_heap_block *out)
{
    size_t hole = blocks->count ? slot_of(blocks, proc_addr) : 0, mask = blocks->capacity - 1;
    if (!blocks->count || !blocks->slots[hole].proc_addr)
        return false;
    *out = blocks->slots[hole];
    /* Those that were pushed past the hole move up. */
    for (size_t at = (hole + 1) & mask; blocks->slots[at].proc_addr; at = (at + 1) & mask) {
        if (((at - home_of(blocks, blocks->slots[at].proc_addr)) & mask) >= ((at - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[at];
            hole = at;
        }
    }
    blocks->slots[hole].proc_addr = 0;
    blocks->count--;
    return true;
}
