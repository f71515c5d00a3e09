/* Interning: arrays whose rows can also be found by key.
 *
 * A row's key is its first `key_size` bytes, which must hold no padding. Rows are never removed, so an id
 * (the row's index) stays valid until the table is cleared. A zeroed table is empty. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

#define PL_NO_ID UINT32_MAX

struct pl_index_slot {
    uint32_t hash, id_plus_one;
};

/* Open addressing from hashes to ids. The owner compares the keys. */
struct pl_index {
    struct pl_index_slot *slots;
    size_t capacity, count;
};

void pl_index_add(struct pl_index *index, uint32_t hash, uint32_t id);
void pl_index_reserve(struct pl_index *index, size_t count); /* Saves growing step by step to that many in all. */
void pl_index_clear(struct pl_index *index);

/* Starts to fetch the slot where a search for `hash` begins. */
static inline void pl_index_expect(const struct pl_index *index, uint32_t hash)
{
    if (index->capacity)
        __builtin_prefetch(&index->slots[hash & (index->capacity - 1)]);
}

/* The next id added under `hash`, or PL_NO_ID. `*probe` starts as `hash`. */
static inline uint32_t pl_index_next(const struct pl_index *index, uint32_t hash, uint32_t *probe)
{
    while (index->capacity) {
        struct pl_index_slot slot = index->slots[(*probe)++ & (index->capacity - 1)];
        if (!slot.id_plus_one || slot.hash == hash)
            return slot.id_plus_one - 1;
    }
    return PL_NO_ID;
}

static inline uint32_t pl_index_find(const struct pl_index *index, const void *rows, size_t row_size, const void *key,
                                     size_t key_size)
{
    uint32_t hash = pl_hash_key(key, key_size), probe = hash, id;
    while ((id = pl_index_next(index, hash, &probe)) != PL_NO_ID) {
        if (rows && !memcmp((const char *)rows + id * row_size, key, key_size))
            break;
    }
    return id;
}

/* The PL_VEC macros work on a table too. Rows added through them can't be found by key. */
#define PL_TABLE(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
        struct pl_index index; \
    }

/* The id of the row with this key, or PL_NO_ID. */
#define PL_TABLE_FIND(table, key, key_size) \
    pl_index_find(&(table)->index, (table)->items, sizeof(*(table)->items), key, key_size)

/* Starts to fetch the part of the index where a row that is all key would be, for a lookup soon after. */
#define PL_TABLE_EXPECT(table, ...) \
    ({ \
        __typeof__(*(table)->items) expected_ = (__VA_ARGS__); \
        pl_index_expect(&(table)->index, pl_hash_key(&expected_, sizeof(expected_))); \
    })

/* The id of the row with the same key as `row`, which is added if there is none. */
#define PL_TABLE_INTERN_KEY(table, row, key_size) \
    ({ \
        __typeof__(*(table)->items) row_ = (row); \
        uint32_t id_ = PL_TABLE_FIND(table, &row_, key_size); \
        if (id_ == PL_NO_ID) { \
            id_ = (uint32_t)PL_VEC_PUSH(table, row_); \
            pl_index_add(&(table)->index, pl_hash_key(&row_, key_size), id_); \
        } \
        if (!(table)->items) \
            __builtin_unreachable(); \
        id_; \
    })

/* The same, where the whole row is the key. */
#define PL_TABLE_INTERN(table, row) PL_TABLE_INTERN_KEY(table, row, sizeof(*(table)->items))

#define PL_TABLE_CLEAR(table) ((table)->count = 0, pl_index_clear(&(table)->index))
#define PL_TABLE_FINI(table) (free((table)->items), free((table)->index.slots))
