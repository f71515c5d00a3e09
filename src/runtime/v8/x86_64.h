/* What V8's generated code looks like on x86-64. */
#pragma once

#include "arch/arch.h"

enum {
    PL_V8_ADDRESS_BITS = 47,

    /* DWARF numbers. */
    PL_V8_REG_FUNCTION = 5,
    PL_V8_REG_BYTECODE_OFFSET = 9,
    PL_V8_REG_BYTECODE = 12,

    PL_V8_CALL_SIZE_LIMIT = 7,
    PL_V8_EXIT_SIZE = 4, /* Of the call by which a failed check leaves optimised code. */
    PL_V8_LOOKAHEAD = 32,
};

/* The offset of the instruction that begins a function's frame. 0 for code that takes over a running function. */
uint32_t pl_v8_frame_offset(struct pl_bytes code);
/* Baseline code calls a builtin to build its frame: the offset of that call. */
uint32_t pl_v8_baseline_frame_offset(struct pl_bytes code);

/* Whether `code` only drops arguments and returns, with its frame gone. The return address is then in `*reg`, or on top
 * of the stack if that is PL_REG_SP. */
bool pl_v8_is_returning(struct pl_bytes code, unsigned *reg);

/* Finds the next long conditional branch from `*end` on, and moves that past it. Other bytes may look like one. */
bool pl_v8_next_branch(struct pl_bytes code, size_t *end, size_t *target);
