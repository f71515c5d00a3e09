/* A blob's first bytes check the rest, as SQLite notices damage only to its own structures. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

static inline void pl_add_checked(struct pl_buffer *out, struct pl_bytes body)
{
    pl_buffer_add_uint(out, (uint32_t)pl_hash_bytes(body), sizeof(uint32_t));
    pl_buffer_add(out, body);
}

/* False if it is damaged. */
static inline bool pl_take_checked(struct pl_bytes blob, struct pl_bytes *body)
{
    *body = pl_bytes_skip(blob, sizeof(uint32_t));
    return body->size && pl_bytes_uint_at(blob, 0, sizeof(uint32_t)) == (uint32_t)pl_hash_bytes(*body);
}
