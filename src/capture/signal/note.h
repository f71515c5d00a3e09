/* A record from the preloaded library, checked. */
#pragma once

#include "capture/signal/protocol.h"
#include "capture/sink.h"

struct pl_note {
    struct pl_note_head head; /* Its ids are in range, and its name ends. */
    struct pl_bytes body;

    struct pl_allocation_head block; /* Of one that is freed or kept, only the address. */

    /* Of a sample or an allocation. */
    struct pl_registers registers;
    bool in_syscall;
    struct pl_stack_copy {
        uint64_t proc_addr;
        struct pl_bytes bytes;
    } stacks[PL_SEGMENT_LIMIT];
};

enum {
    PL_ID_LIMIT = 4 << 20 /* The kernel gives no thread an id this high. */
};

/* `out` borrows from `record`. Returns false if that is malformed. */
bool pl_note_parse(struct pl_bytes record, struct pl_note *out);

/* The copied stacks, as one address space. Borrows `note`. */
struct pl_memory pl_note_memory(const struct pl_note *note);
