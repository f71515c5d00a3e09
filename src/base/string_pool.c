#include "base/string_pool.h"

enum {
    BLOCK_SIZE = 64 << 10
};

void pl_strings_fini(struct pl_strings *strings)
{
    for (size_t i = 0; i < strings->blocks.count; i++)
        free(strings->blocks.items[i]);
    free(strings->blocks.items);
    PL_TABLE_FINI(&strings->table);
}

static struct pl_bytes keep(struct pl_strings *strings, struct pl_bytes text)
{
    if (text.size >= strings->block_size - strings->block_used) {
        strings->block_size = PL_MAX(text.size + 1, (size_t)BLOCK_SIZE);
        strings->block_used = 0;
        PL_VEC_PUSH(&strings->blocks, pl_realloc(NULL, strings->block_size, 1));
    }
    uint8_t *copy = strings->blocks.items[strings->blocks.count - 1] + strings->block_used;
    memcpy(copy, text.data, text.size);
    copy[text.size] = 0;
    strings->block_used += text.size + 1;
    return pl_bytes_of(copy, text.size);
}

uint32_t pl_strings_intern(struct pl_strings *strings, struct pl_bytes text)
{
    if (!text.size)
        return 0;
    uint32_t hash = (uint32_t)pl_hash_bytes(text), probe = hash, row;
    while ((row = pl_index_next(&strings->table.index, hash, &probe)) != PL_NO_ID) {
        if (pl_bytes_equal(strings->table.items[row], text))
            return row + 1;
    }
    row = (uint32_t)PL_VEC_PUSH(&strings->table, keep(strings, text));
    pl_index_add(&strings->table.index, hash, row);
    return row + 1;
}
