#include "base/buffer.h"

#include <stdio.h>

#include "base/vec.h"

void pl_buffer_fini(struct pl_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct pl_buffer){0};
}

uint8_t *pl_buffer_room(struct pl_buffer *buffer, size_t count)
{
    if (!buffer->data || count > buffer->capacity - buffer->size)
        buffer->data = pl_vec_grow(buffer->data, &buffer->capacity, buffer->size + count, 1);
    return buffer->data + buffer->size;
}

void pl_buffer_add(struct pl_buffer *buffer, struct pl_bytes bytes)
{
    if (bytes.size)
        memcpy(pl_buffer_room(buffer, bytes.size), bytes.data, bytes.size);
    buffer->size += bytes.size;
}

void pl_buffer_add_text(struct pl_buffer *buffer, const char *text)
{
    pl_buffer_add(buffer, pl_bytes_text(text));
}

void pl_buffer_add_byte(struct pl_buffer *buffer, uint8_t byte)
{
    *pl_buffer_room(buffer, 1) = byte;
    buffer->size++;
}

void pl_buffer_add_hex(struct pl_buffer *buffer, struct pl_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        pl_buffer_add_byte(buffer, "0123456789abcdef"[bytes.data[i] >> 4]);
        pl_buffer_add_byte(buffer, "0123456789abcdef"[bytes.data[i] & 15]);
    }
}

void pl_buffer_add_uint(struct pl_buffer *buffer, uint64_t value, size_t width)
{
    pl_buffer_add(buffer, pl_bytes_of(&value, width));
}

void pl_buffer_add_varint(struct pl_buffer *buffer, uint64_t value)
{
    uint8_t *at = pl_buffer_room(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)value | 0x80;
    *at++ = (uint8_t)value;
    buffer->size = at - buffer->data;
}

void pl_buffer_add_zigzag(struct pl_buffer *buffer, int64_t value)
{
    pl_buffer_add_varint(buffer, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

void pl_buffer_vprintf(struct pl_buffer *buffer, const char *format, va_list args)
{
    enum {
        USUAL_SIZE = 64
    };
    va_list again;
    va_copy(again, args);
    int size = vsnprintf((char *)pl_buffer_room(buffer, USUAL_SIZE), USUAL_SIZE, format, args);
    if (size >= USUAL_SIZE)
        vsnprintf((char *)pl_buffer_room(buffer, (size_t)size + 1), (size_t)size + 1, format, again);
    va_end(again);
    buffer->size += PL_MAX(size, 0);
}

void pl_buffer_printf(struct pl_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pl_buffer_vprintf(buffer, format, args);
    va_end(args);
}

char *pl_buffer_text(struct pl_buffer *buffer)
{
    *pl_buffer_room(buffer, 1) = 0;
    return (char *)buffer->data;
}
