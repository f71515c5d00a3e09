/* The set of sampled blocks that are in use. Every free() asks it, so it takes no lock, and most answers are one load.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PL_CHOSEN_FILTER_BITS = 14
};

/* How many members have each hash. */
extern __attribute__((visibility("hidden"))) atomic_uint pl_chosen_filter[1 << PL_CHOSEN_FILTER_BITS];

static inline uint64_t pl_chosen_hash(const void *block)
{
    return (uint64_t)block * 0x9e3779b97f4a7c15; /* Its high bits are the good ones. */
}

static inline atomic_uint *pl_chosen_count_of(const void *block)
{
    return &pl_chosen_filter[pl_chosen_hash(block) >> (64 - PL_CHOSEN_FILTER_BITS)];
}

static inline bool pl_chosen_may_have(const void *block)
{
    return atomic_load_explicit(pl_chosen_count_of(block), memory_order_relaxed);
}

/* Empties it, or has it hold every address from now on. No other thread may be adding. */
void pl_chosen_reset(bool has_all);
bool pl_chosen_add(const void *block);    /* False if there is no memory for it. */
bool pl_chosen_remove(const void *block); /* Returns whether it was a member. */
