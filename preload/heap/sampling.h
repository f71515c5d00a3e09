/* Choosing allocations by their bytes, and telling the recorder of those and of their end.
 *
 * The inline functions are all that most calls cost. */
#pragma once

#include "../stack.h"
#include "base/random.h"
#include "chosen.h"

struct pl_heap_thread {
    uint64_t gap;   /* Bytes up to and including the next one that is sampled. 0 has every allocation looked at. */
    unsigned calls; /* It differs after an allocation, so a function can tell if another has counted for it. */
    bool has_gap;
    bool is_busy; /* What it allocates now is for us. */
    bool is_known;
    unsigned samples;
    int tid;
    struct pl_random random;
    struct pl_stack_bounds stack;
};

extern __thread struct pl_heap_thread pl_heap_thread;

/* Once the channel is open. In the child of a fork it forgets the parent's blocks. */
void pl_sampling_start(void);
/* In its place, if there is no recorder. */
void pl_sampling_refuse(void);
/* Left to its first sample, a thread's id might be asked for by its child of vfork(), which has another. */
void pl_sampling_begin_thread(void);

void pl_sampling_at_gap_end(void *block, size_t size);
bool pl_sampling_at_likely_free(void *block);
/* Takes back pl_sampling_free(), if that returned true. */
void pl_sampling_keep(void *block);

/* If the gap has room for the block, counts it and returns true. Never so at a thread's first allocation. */
static inline bool pl_sampling_passes(size_t size)
{
    struct pl_heap_thread *thread = &pl_heap_thread;
    size_t bytes = size + !size; /* An empty block needs a chance too. */
    thread->calls++;
    if (__builtin_expect(bytes >= thread->gap, 0))
        return false;
    thread->gap -= bytes;
    return true;
}

/* Returns `block`, which may be NULL. */
static inline void *pl_sampling_count(void *block, size_t size)
{
    if (block && !pl_sampling_passes(size))
        pl_sampling_at_gap_end(block, size);
    return block;
}

/* Call before the allocator gets the block back. Returns whether the recorder was told. */
static inline bool pl_sampling_free(void *block)
{
    return __builtin_expect(pl_chosen_may_have(block), 0) && pl_sampling_at_likely_free(block);
}
