/* Where a thread's stack lies, and copying it into a record. */
#pragma once

#include <pthread.h>

#include "channel.h"

/* Addresses between which all memory can be read, from a stack pointer upward. Zeros if they aren't known. */
struct pl_stack_bounds {
    uint64_t low, high;
};

static inline bool pl_stack_holds(struct pl_stack_bounds bounds, uint64_t proc_addr)
{
    return proc_addr >= bounds.low && proc_addr < bounds.high;
}

struct pl_stack_bounds pl_stack_of_first_thread(void);

/* Call the first in the creator, with NULL for the defaults, and the second as the new thread begins. Asking libc there
 * would allocate, under a lock, and give the thread a malloc arena that it might never have had. */
size_t pl_stack_size_for(const pthread_attr_t *attributes);
struct pl_stack_bounds pl_stack_of_new_thread(size_t size);

/* Adds the stack from `sp` up; outside the bounds, only a little of it. Safe in a handler. */
struct pl_segment pl_stack_copy(struct pl_writer *writer, uint64_t sp, struct pl_stack_bounds bounds);
