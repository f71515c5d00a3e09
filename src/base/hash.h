/* Hashing. */
#pragma once

#include "base/bytes.h"

/* XXH3, 64 bits, seed 0: the same everywhere, so it may be stored. */
uint64_t pl_hash_bytes(struct pl_bytes bytes);

/* For small keys whose size is a multiple of 4 and known when compiling. Never store the result. */
static inline uint32_t pl_hash_key(const void *key, size_t size)
{
    uint64_t hash = 0;
#pragma GCC unroll 4 /* At -O2, GCC would keep the loop, and copy each word through memory. */
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)key + at, size - at < 8 ? 4 : 8);
        unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    /* Without a last round, keys whose halves grow in step, as a deep stack's do, fall into few slots. */
    return (uint32_t)(hash * 0x9e3779b97f4a7c15 >> 32);
}
