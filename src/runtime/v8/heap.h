/* Reads V8's objects from a process. Any pointer may be stale or forged: what can't be read is 0, or false. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "runtime/v8/layout.h"

enum {
    PL_V8_NO_TYPE = UINT16_MAX,
    PL_V8_KNOWN_MAPS = 64,
    PL_V8_BLOCKS = 32,
    PL_V8_BLOCK_SIZE = 256,
};

struct pl_v8_heap {
    const struct pl_v8_layout *layout;
    const struct pl_memory *memory;
    uint64_t allowance, allowed_at_ns; /* Of bytes, so that no target can keep us reading. */
    /* The maps of the types that matter here are read-only, and never move. */
    struct pl_v8_known_map {
        uint64_t map;
        uint32_t type;
    } maps[PL_V8_KNOWN_MAPS];
    /* A read costs much the same whatever its size, so fields come from blocks. */
    uint64_t block_addrs[PL_V8_BLOCKS];
    uint8_t blocks[PL_V8_BLOCKS][PL_V8_BLOCK_SIZE];
};

/* Call before each sample. */
void pl_v8_heap_allow(struct pl_v8_heap *heap, uint64_t now_ns);

/* Fields are read anew from here on. */
void pl_v8_heap_refresh(struct pl_v8_heap *heap);

static inline bool pl_v8_is_pointer(uint64_t word)
{
    return word & 1;
}

static inline int32_t pl_v8_small_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* The pointer may be a weak one. */
static inline uint64_t pl_v8_address(uint64_t object)
{
    return object & ~UINT64_C(3);
}

bool pl_v8_read(struct pl_v8_heap *heap, uint64_t proc_addr, void *into, size_t size);
uint64_t pl_v8_field(struct pl_v8_heap *heap, uint64_t object, uint64_t offset);

uint32_t pl_v8_type_by_map(struct pl_v8_heap *heap, uint64_t map);
uint32_t pl_v8_type(struct pl_v8_heap *heap, uint64_t object);

uint64_t pl_v8_element(struct pl_v8_heap *heap, uint64_t array, uint32_t index);
/* Replaces `out` with the contents of an array of bytes, which start at `data`. */
bool pl_v8_bytes(struct pl_v8_heap *heap, uint64_t array, uint32_t data, struct pl_buffer *out);

/* Receives a string in pieces, as code units of `width` bytes. */
struct pl_v8_string_sink {
    void (*add)(void *self, struct pl_bytes units, size_t width);
    void *self;
};

/* The length of a string, or -1 for anything else. */
int64_t pl_v8_string_length(struct pl_v8_heap *heap, uint64_t object);
bool pl_v8_string_visit(struct pl_v8_heap *heap, uint64_t string, uint64_t length, struct pl_v8_string_sink sink);
/* Appends the start of a string as UTF-8, or nothing for another object. */
bool pl_v8_string_text(struct pl_v8_heap *heap, uint64_t object, struct pl_buffer *out);
