/* Remembers bodies by address, and knows when that can be trusted.
 *
 * A sample may be some milliseconds old, and the collector moves and frees code. A body names a sample if it was in its
 * place both before and after; or if it is there now, and the sampled frame's own pointers lead to it. */
#pragma once

#include "runtime/v8/body.h"

/* Zeroed, with `reader` set up, it is empty. */
struct pl_v8_bodies {
    struct pl_v8_reader reader;
    PL_VEC(struct pl_v8_known_body) known; /* In order of address. */
    size_t size;

    uint64_t sampled_ns, now_ns;
    bool is_stopped;
    uint64_t collected_ns; /* The last sample in the collector. */
};

void pl_v8_bodies_fini(struct pl_v8_bodies *bodies);

/* Call before each sample. Bodies that were returned before may go. */
void pl_v8_bodies_begin(struct pl_v8_bodies *bodies, uint64_t sampled_ns, uint64_t now_ns, bool is_stopped);

/* NULL if there is none for certain. A result is valid until the next call. */
struct pl_v8_body *pl_v8_bodies_find_bytecode(struct pl_v8_bodies *bodies, uint64_t bytecode, struct pl_v8_clues clues);
struct pl_v8_body *pl_v8_bodies_find_code(struct pl_v8_bodies *bodies, uint64_t proc_addr, struct pl_v8_clues clues);

/* Where the machine code is that this closure was last seen running, or 0. It reads nothing. */
uint64_t pl_v8_bodies_code_of(const struct pl_v8_bodies *bodies, uint64_t function);
/* Whether this closure was the last one to be seen running the code at the address. It reads nothing. */
bool pl_v8_bodies_saw(const struct pl_v8_bodies *bodies, uint64_t proc_addr, uint64_t function);
