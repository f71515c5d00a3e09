/* Finds a frame's extent in generated code, which has no unwind tables, by reading on from an instruction to a place
 * where the extent is known. */
#pragma once

#include "arch/instruction.h"

/* A register's present value, plus an offset. */
struct pl_stack_place {
    uint8_t base; /* PL_REG_SP, PL_REG_FP or PL_REG_NONE. */
    int32_t offset;
};

struct pl_frame_exit {
    struct pl_stack_place return_address; /* Without a base if nothing was found. */
    struct pl_stack_place saved_fp;       /* Without a base if the caller's is still in its register. */
};

/* For a stub: follows every branch until one returns. */
struct pl_frame_exit pl_lookahead_to_return(struct pl_bytes code, uint32_t offset);

/* For a compiled method, whose frame has a fixed size from `complete` on, except in an epilogue, and around the calls
 * for which it saves registers. */
struct pl_frame_exit pl_lookahead_in_method(struct pl_bytes code, uint32_t offset, uint32_t complete,
                                            uint32_t frame_size);

static inline struct pl_frame_exit pl_frame_exit_of_size(uint32_t frame_size)
{
    return (struct pl_frame_exit){{PL_REG_SP, (int32_t)frame_size - 8}, {PL_REG_SP, (int32_t)frame_size - 16}};
}
