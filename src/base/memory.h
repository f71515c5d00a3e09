/* Reading another address space, wherever its bytes come from. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct pl_memory {
    /* Returns how many bytes it read: fewer than `size` where readable memory ends. */
    size_t (*read)(const void *self, uint64_t proc_addr, void *into, size_t size);
    const void *self;
    /* Optional. Reads blocks of one size to consecutive places, and returns how many it got before one failed. */
    size_t (*read_blocks)(const void *self, const uint64_t *proc_addrs, size_t count, size_t size, void *into);
};

static inline size_t pl_memory_read(const struct pl_memory *memory, uint64_t proc_addr, void *into, size_t size)
{
    return memory->read(memory->self, proc_addr, into, size);
}
