/* A borrowed run of bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pl_bytes {
    const uint8_t *data;
    size_t size;
};

static inline struct pl_bytes pl_bytes_of(const void *data, size_t size)
{
    return (struct pl_bytes){data, size};
}

static inline struct pl_bytes pl_bytes_text(const char *text)
{
    return pl_bytes_of(text, strlen(text));
}

static inline bool pl_bytes_equal(struct pl_bytes a, struct pl_bytes b)
{
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* What follows the first `count` bytes: empty if there are no more. */
static inline struct pl_bytes pl_bytes_skip(struct pl_bytes bytes, uint64_t count)
{
    return count < bytes.size ? pl_bytes_of(bytes.data + count, bytes.size - count) : pl_bytes_of(NULL, 0);
}

/* At most the first `count` bytes. */
static inline struct pl_bytes pl_bytes_take(struct pl_bytes bytes, uint64_t count)
{
    return pl_bytes_of(bytes.data, count < bytes.size ? count : bytes.size);
}

static inline bool pl_bytes_starts_with(struct pl_bytes bytes, struct pl_bytes prefix)
{
    return pl_bytes_equal(pl_bytes_take(bytes, prefix.size), prefix);
}

static inline bool pl_bytes_ends_with(struct pl_bytes bytes, struct pl_bytes suffix)
{
    return bytes.size >= suffix.size && pl_bytes_equal(pl_bytes_skip(bytes, bytes.size - suffix.size), suffix);
}

/* A string literal, which may hold NULs, without its terminator. */
#define PL_LITERAL(literal) pl_bytes_of("" literal, sizeof(literal) - 1)

/* The NUL-terminated string at `offset`, or NULL if it doesn't end inside `bytes`. */
static inline const char *pl_bytes_string_at(struct pl_bytes bytes, uint64_t offset)
{
    bytes = pl_bytes_skip(bytes, offset);
    return bytes.size && memchr(bytes.data, 0, bytes.size) ? (const char *)bytes.data : NULL;
}

/* The little-endian integer of `width` bytes (1 to 8) at `offset`, or 0 if it isn't wholly inside. */
static inline uint64_t pl_bytes_uint_at(struct pl_bytes bytes, uint64_t offset, size_t width)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "plateau runs on little-endian machines");
    uint64_t value = 0;
    if (offset < bytes.size && bytes.size - offset >= width)
        memcpy(&value, bytes.data + offset, width);
    return value;
}
