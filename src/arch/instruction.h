/* What an instruction does to the flow of control and to the stack, for walking through a JIT's code.
 *
 * It runs while targets wait, and must pass over any vector instruction, so it doesn't use the disassembler. */
#pragma once

#include "arch/arch.h"

enum pl_instruction_kind {
    PL_INSTRUCTION_OTHER,
    PL_INSTRUCTION_HALT, /* Also bytes that are no instruction, or too few. */
    PL_INSTRUCTION_RETURN,
    PL_INSTRUCTION_JUMP, /* These three lead `amount` bytes on from their end. */
    PL_INSTRUCTION_BRANCH,
    PL_INSTRUCTION_CALL,
    PL_INSTRUCTION_JUMP_INDIRECT,
    PL_INSTRUCTION_CALL_INDIRECT,
    PL_INSTRUCTION_PUSH,  /* Of `from`. */
    PL_INSTRUCTION_POP,   /* Into `to`. */
    PL_INSTRUCTION_MOVE,  /* `to` becomes `from` plus `amount`. */
    PL_INSTRUCTION_STORE, /* `from` is put `amount` bytes above where `to` points. */
    PL_INSTRUCTION_LEAVE,
};

enum {
    PL_REG_NONE = UINT8_MAX /* For an operand that is no plain register. */
};

struct pl_instruction {
    enum pl_instruction_kind kind;
    uint8_t size; /* At least 1. */
    uint8_t to, from;
    int32_t amount;
};

struct pl_instruction pl_arch_instruction(struct pl_bytes code);

/* Whether nothing runs on from it into the next. */
static inline bool pl_instruction_ends_block(struct pl_instruction instruction)
{
    return instruction.kind == PL_INSTRUCTION_HALT || instruction.kind == PL_INSTRUCTION_RETURN ||
           instruction.kind == PL_INSTRUCTION_JUMP || instruction.kind == PL_INSTRUCTION_JUMP_INDIRECT;
}
