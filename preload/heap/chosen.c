/* Behind the filter is a series of tables, each four times as large as the one before, and mapped when first needed. An
 * address has one bucket in each, and takes the first free slot in any. So nothing ever moves, or leaves a tombstone.
 */
#include "chosen.h"

#include <sys/mman.h>

#include "../kernel.h"

enum {
    FIRST_TABLE_BITS = 10,
    TABLE_LIMIT = 10,
    BUCKET_SLOTS = 8 /* A cache line. */
};

typedef _Atomic uint64_t bucket[BUCKET_SLOTS];

atomic_uint pl_chosen_filter[1 << PL_CHOSEN_FILTER_BITS];
static bucket *_Atomic tables[TABLE_LIMIT];
static bool holds_all;

static unsigned bits_of(unsigned level)
{
    return FIRST_TABLE_BITS + 2 * level;
}

static _Atomic uint64_t *bucket_of(const void *block, unsigned level)
{
    return tables[level][pl_chosen_hash(block) >> (64 - bits_of(level))];
}

void pl_chosen_reset(bool has_all)
{
    bool is_fresh = !tables[0] && has_all == holds_all;
    for (unsigned level = 0; level < TABLE_LIMIT && tables[level]; level++)
        PL_SYSCALL(munmap, atomic_exchange(&tables[level], NULL), sizeof(bucket) << bits_of(level));
    holds_all = has_all;
    for (size_t i = 0; !is_fresh && i < 1 << PL_CHOSEN_FILTER_BITS; i++)
        atomic_store_explicit(&pl_chosen_filter[i], has_all, memory_order_relaxed);
}

static bool add_table(unsigned level)
{
    size_t size = sizeof(bucket) << bits_of(level);
    bucket *table = pl_kernel_map(size, MAP_NORESERVE), *none = NULL;
    if (table && !atomic_compare_exchange_strong(&tables[level], &none, table))
        PL_SYSCALL(munmap, table, size);
    return tables[level];
}

static bool replace(_Atomic uint64_t *slots, uint64_t old, uint64_t new)
{
    for (size_t i = 0; i < BUCKET_SLOTS; i++) {
        uint64_t expected = old;
        if (slots[i] == old && atomic_compare_exchange_strong(&slots[i], &expected, new))
            return true;
    }
    return false;
}

bool pl_chosen_add(const void *block)
{
    for (unsigned level = 0; !holds_all && level < TABLE_LIMIT && (tables[level] || add_table(level)); level++) {
        if (replace(bucket_of(block, level), 0, (uint64_t)block)) {
            ++*pl_chosen_count_of(block);
            return true;
        }
    }
    return holds_all;
}

bool pl_chosen_remove(const void *block)
{
    for (unsigned level = 0; level < TABLE_LIMIT && tables[level]; level++) {
        if (replace(bucket_of(block, level), (uint64_t)block, 0)) {
            --*pl_chosen_count_of(block);
            return true;
        }
    }
    return holds_all;
}
