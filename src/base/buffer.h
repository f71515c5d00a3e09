/* A growable run of bytes, for building text and binary records. A zeroed one is empty. */
#pragma once

#include <stdarg.h>

#include "base/alloc.h"
#include "base/bytes.h"

struct pl_buffer {
    uint8_t *data;
    size_t size, capacity;
};

void pl_buffer_fini(struct pl_buffer *buffer);
#define PL_AUTO_BUFFER __attribute__((cleanup(pl_buffer_fini))) struct pl_buffer

/* Room for `count` more bytes, at the end. Add what was used to `size`. */
PL_RETURNS_NONNULL uint8_t *pl_buffer_room(struct pl_buffer *buffer, size_t count);

void pl_buffer_add(struct pl_buffer *buffer, struct pl_bytes bytes);
void pl_buffer_add_text(struct pl_buffer *buffer, const char *text);
void pl_buffer_add_byte(struct pl_buffer *buffer, uint8_t byte);
void pl_buffer_add_hex(struct pl_buffer *buffer, struct pl_bytes bytes);
void pl_buffer_add_uint(struct pl_buffer *buffer, uint64_t value, size_t width); /* Little-endian. */
void pl_buffer_add_varint(struct pl_buffer *buffer, uint64_t value);             /* LEB128. */
void pl_buffer_add_zigzag(struct pl_buffer *buffer, int64_t value);
PL_PRINTF(2, 3) void pl_buffer_printf(struct pl_buffer *buffer, const char *format, ...);
PL_PRINTF(2, 0) void pl_buffer_vprintf(struct pl_buffer *buffer, const char *format, va_list args);

/* The contents, with a NUL after them. Valid until the next change. */
PL_RETURNS_NONNULL char *pl_buffer_text(struct pl_buffer *buffer);

/* The formatted variable arguments of the calling function, as an owned string. */
#define PL_FORMATTED(format) \
    ({ \
        struct pl_buffer text_ = {0}; \
        va_list args_; \
        va_start(args_, format); \
        pl_buffer_vprintf(&text_, format, args_); \
        va_end(args_); \
        pl_buffer_text(&text_); \
    })

static inline struct pl_bytes pl_buffer_bytes(const struct pl_buffer *buffer)
{
    return pl_bytes_of(buffer->data, buffer->size);
}
