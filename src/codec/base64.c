#include "codec/base64.h"

void pl_base64_add(struct pl_buffer *out, struct pl_bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; bytes.size; bytes = pl_bytes_skip(bytes, 3)) {
        uint64_t group =
            pl_bytes_uint_at(bytes, 0, 1) << 16 | pl_bytes_uint_at(bytes, 1, 1) << 8 | pl_bytes_uint_at(bytes, 2, 1);
        uint8_t *room = pl_buffer_room(out, 4);
        for (size_t i = 0; i < 4; i++)
            room[i] = i <= bytes.size ? digits[group >> (18 - 6 * i) & 63] : '=';
        out->size += 4;
    }
}
