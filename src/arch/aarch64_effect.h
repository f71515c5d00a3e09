/* What an instruction does to the flow of control, to the stack and to the general registers. */
#pragma once

#include "arch/arch.h"

enum pl_a64_kind {
    PL_A64_OTHER,
    PL_A64_ADD,    /* `first` becomes `base` plus `offset`. */
    PL_A64_LOAD,   /* Of `first` and `second`, at `base` plus `offset`. Then `base` grows by `step`. */
    PL_A64_STORE,  /* Likewise. */
    PL_A64_BRANCH, /* This and the next lead `offset` bytes on from their start. Those from here on end a block. */
    PL_A64_JUMP,
    PL_A64_JUMP_INDIRECT, /* To `base`. */
    PL_A64_CALL,
    PL_A64_RETURN,
    PL_A64_HALT, /* Also bits that are no instruction. */
};

enum {
    PL_A64_NO_REGISTER = 63 /* For an operand that is absent, or isn't a whole general register. */
};

struct pl_a64_effect {
    enum pl_a64_kind kind;
    uint8_t first, second, base;
    int64_t offset, step;
    pl_register_set spoils; /* The registers that it changes in any other way. */
};

struct pl_a64_effect pl_a64_effect(uint32_t word);
