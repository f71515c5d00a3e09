#include "runtime/python/snapshot.h"

enum {
    BLOCK_SIZE = 1024,
    BLOCK_LIMIT = 16 << 10,
    LIKELY_LIMIT = 512,
    READ_LIMIT = 1 << 20,
    LOWEST_ADDR = 4096,
};

void pl_py_snapshot_fini(struct pl_py_snapshot *snapshot)
{
    PL_TABLE_FINI(&snapshot->blocks);
    free(snapshot->bytes.items);
    *snapshot = (struct pl_py_snapshot){0};
}

static uint32_t add_block(struct pl_py_snapshot *snapshot, uint64_t proc_addr, bool is_readable)
{
    uint32_t id = (uint32_t)PL_VEC_PUSH(&snapshot->blocks, (struct pl_py_block){proc_addr, is_readable});
    pl_index_add(&snapshot->blocks.index, pl_hash_key(&proc_addr, sizeof(proc_addr)), id);
    return id;
}

void pl_py_snapshot_begin(struct pl_py_snapshot *snapshot, const struct pl_memory *memory,
                          const pl_py_addresses *likely)
{
    uint64_t serial = snapshot->serial + 1;
    if (snapshot->blocks.count > LIKELY_LIMIT) /* Its index would be slow to clear from now on. */
        pl_py_snapshot_fini(snapshot);
    PL_TABLE_CLEAR(&snapshot->blocks);
    snapshot->memory = memory;
    snapshot->serial = serial;
    snapshot->reads_left = READ_LIMIT;
    if (!memory->read_blocks || !likely->count)
        return;
    PL_VEC_RESERVE(&snapshot->bytes, likely->count * BLOCK_SIZE);
    size_t fetched = memory->read_blocks(memory->self, likely->items, likely->count, BLOCK_SIZE, snapshot->bytes.items);
    for (size_t i = 0; i < fetched; i++)
        add_block(snapshot, likely->items[i], true);
}

void pl_py_snapshot_list_used(const struct pl_py_snapshot *snapshot, pl_py_addresses *out)
{
    out->count = 0;
    for (size_t i = 0; i < snapshot->blocks.count && out->count < LIKELY_LIMIT; i++) {
        if (snapshot->blocks.items[i].was_used)
            PL_VEC_PUSH(out, snapshot->blocks.items[i].proc_addr);
    }
}

static const uint8_t *block_at(struct pl_py_snapshot *snapshot, uint64_t proc_addr)
{
    size_t id = snapshot->last_block;
    if (id >= snapshot->blocks.count || snapshot->blocks.items[id].proc_addr != proc_addr)
        id = PL_TABLE_FIND(&snapshot->blocks, &proc_addr, sizeof(proc_addr));
    if (id == PL_NO_ID) {
        if (snapshot->blocks.count >= BLOCK_LIMIT)
            return NULL;
        PL_VEC_RESERVE(&snapshot->bytes, (snapshot->blocks.count + 1) * BLOCK_SIZE);
        uint8_t *into = snapshot->bytes.items + snapshot->blocks.count * BLOCK_SIZE;
        id =
            add_block(snapshot, proc_addr, pl_memory_read(snapshot->memory, proc_addr, into, BLOCK_SIZE) == BLOCK_SIZE);
    }
    snapshot->last_block = id;
    struct pl_py_block *block = &snapshot->blocks.items[id];
    block->was_used = block->is_readable;
    return block->is_readable ? snapshot->bytes.items + id * BLOCK_SIZE : NULL;
}

bool pl_py_snapshot_read(struct pl_py_snapshot *snapshot, uint64_t proc_addr, void *into, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (proc_addr < LOWEST_ADDR || !snapshot->reads_left)
            return false;
        snapshot->reads_left--;
        size_t offset = (proc_addr + done) % BLOCK_SIZE, part = PL_MIN(size - done, BLOCK_SIZE - offset);
        const uint8_t *block = block_at(snapshot, proc_addr + done - offset);
        if (!block)
            return false;
        memcpy((uint8_t *)into + done, block + offset, part);
        done += part;
    }
    return true;
}
