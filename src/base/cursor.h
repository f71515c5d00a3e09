/* Checked reading of untrusted bytes.
 *
 * A read past the end yields zero and sets `failed`, which stays set. So a parser reads a whole record and
 * checks once, and a loop over a declared count must test `failed` or bound the count first. */
#pragma once

#include "base/bytes.h"

struct pl_cursor {
    struct pl_bytes bytes;
    size_t offset;
    bool failed;
};

static inline struct pl_cursor pl_cursor_over(struct pl_bytes bytes)
{
    return (struct pl_cursor){.bytes = bytes};
}

static inline size_t pl_cursor_left(const struct pl_cursor *in)
{
    return in->bytes.size - in->offset;
}

/* The next `size` bytes, or none. */
static inline struct pl_bytes pl_cursor_bytes(struct pl_cursor *in, uint64_t size)
{
    if (in->failed || size > pl_cursor_left(in)) {
        in->failed = true;
        return pl_bytes_of(NULL, 0);
    }
    struct pl_bytes taken = pl_bytes_take(pl_bytes_skip(in->bytes, in->offset), size);
    in->offset += size;
    return taken;
}

/* A little-endian integer of 1 to 8 bytes. */
static inline uint64_t pl_cursor_uint(struct pl_cursor *in, size_t width)
{
    return pl_bytes_uint_at(pl_cursor_bytes(in, width), 0, width);
}

static inline int64_t pl_cursor_int(struct pl_cursor *in, size_t width)
{
    unsigned spare = 64 - 8 * (unsigned)width;
    return (int64_t)(pl_cursor_uint(in, width) << spare) >> spare;
}

/* Unsigned LEB128. */
static inline uint64_t pl_cursor_varint(struct pl_cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = pl_cursor_uint(in, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return in->failed ? 0 : value;
    }
    in->failed = true;
    return 0;
}

static inline int64_t pl_cursor_zigzag(struct pl_cursor *in)
{
    uint64_t value = pl_cursor_varint(in);
    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A NUL-terminated string, or "". */
static inline const char *pl_cursor_string(struct pl_cursor *in)
{
    const char *text = in->failed ? NULL : pl_bytes_string_at(in->bytes, in->offset);
    if (!text) {
        in->failed = true;
        return "";
    }
    in->offset += strlen(text) + 1;
    return text;
}
