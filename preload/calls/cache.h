/* Counting a call. Each thread finds its counters through a hash table of its own, by two return addresses.
 *
 * Instrumented code calls in with its arguments still in their registers, from signal handlers, and before any
 * constructor. So nothing on this path uses libc, a lock or a vector register. The entry stubs include this too. */
#pragma once

#define PL_CACHE_GENERATION 0
#define PL_CACHE_MASK 8
#define PL_CACHE_SLOTS 32
#define PL_SLOT_CALLS 0
#define PL_SLOT_FROM 8
#define PL_SLOT_HOOK 16
#define PL_SLOT_SIZE 32
#define PL_HASH_FACTOR 0x9e3779b97f4a7c15
#define PL_HASH_SHIFT 32

#ifndef __ASSEMBLER__

#include <stdatomic.h>
#include <stdint.h>

/* The addresses are the process's. `function` is 0 unless the compiler passes it. */
void pl_cache_count(uint64_t from, uint64_t hook, uint64_t function);
/* The same, for a stub that has searched the table itself, in vain. */
void pl_cache_miss(uint64_t from, uint64_t hook, uint64_t function);

void pl_cache_after_unload(void); /* Addresses may now come to mean other code. */
void pl_cache_after_fork(void);

#endif
