/* Names for kernel addresses.
 *
 * The kernel takes 50 ms to list its symbols, more than all the rest of a short recording's work. Those of its core
 * don't move until the next boot, so they are kept in the user's cache folder. Modules' are always read afresh. */
#pragma once

#include "symbol/kallsyms.h"

/* A zeroed one is ready. */
struct pl_kernel_names {
    struct pl_kallsyms *table;
    bool is_fresh; /* Or else it came from the cache. */
};

void pl_kernel_names_fini(struct pl_kernel_names *names);

/* NULL if it has none. Valid until the next call. */
const char *pl_kernel_names_find(struct pl_kernel_names *names, uint64_t address);
