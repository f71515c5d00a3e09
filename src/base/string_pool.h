/* A pool of distinct byte strings, known by id. Id 0 is the empty string. A zeroed pool is ready. */
#pragma once

#include "base/table.h"

struct pl_strings {
    PL_TABLE(struct pl_bytes) table; /* Row i is string i + 1. */
    PL_VEC(uint8_t *) blocks;
    size_t block_used, block_size;
};

void pl_strings_fini(struct pl_strings *strings);
uint32_t pl_strings_intern(struct pl_strings *strings, struct pl_bytes text);

static inline size_t pl_strings_count(const struct pl_strings *strings)
{
    return strings->table.count + 1;
}

/* Stays where it is for the life of the pool. It may hold NULs, and one more follows it. */
static inline struct pl_bytes pl_strings_get(const struct pl_strings *strings, uint32_t id)
{
    return id ? strings->table.items[id - 1] : PL_LITERAL("");
}

static inline const char *pl_strings_text(const struct pl_strings *strings, uint32_t id)
{
    return (const char *)pl_strings_get(strings, id).data;
}
