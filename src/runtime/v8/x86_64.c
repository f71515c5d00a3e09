#include "runtime/v8/x86_64.h"

#include "base/alloc.h"

static size_t offset_of(struct pl_bytes code, struct pl_bytes wanted)
{
    const uint8_t *found = code.size ? memmem(code.data, code.size, wanted.data, wanted.size) : NULL;
    return found ? (size_t)(found - code.data) : SIZE_MAX;
}

uint32_t pl_v8_frame_offset(struct pl_bytes code)
{
    size_t offset = offset_of(code, PL_LITERAL("\x55\x48\x89\xe5")); /* push rbp; mov rbp, rsp */
    return offset == SIZE_MAX ? 0 : (uint32_t)offset;
}

uint32_t pl_v8_baseline_frame_offset(struct pl_bytes code)
{
    size_t offset = offset_of(code, PL_LITERAL("\x49\xbc")); /* mov r12, the bytecode */
    return offset == SIZE_MAX ? 0 : (uint32_t)offset + 2 + sizeof(uint64_t);
}

/* The size of an instruction that compares or moves the stack pointer past arguments, or 0. */
static size_t adjustment_size(unsigned opcode, unsigned operands)
{
    if (opcode == 0x83 && operands >= 0xf8) /* cmp reg, imm8 */
        return 3;
    if (opcode == 0x8d && (operands == 0x24 || operands == 0x64)) /* lea rsp, [rsp + reg * 8], with or without 8 more */
        return operands == 0x24 ? 3 : 4;
    return opcode == 0x03 && (operands & 0xf8) == 0xe0 ? 2 : 0; /* add rsp, reg */
}

bool pl_v8_is_returning(struct pl_bytes code, unsigned *reg)
{
    static const uint8_t dwarf_numbers[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    unsigned popped = PL_REG_SP;
    *reg = PL_REG_SP;
    for (size_t size; code.size; code = pl_bytes_skip(code, size)) {
        unsigned prefix = (code.data[0] & 0xf0) == 0x40 ? code.data[0] : 0;
        code = pl_bytes_skip(code, prefix > 0);
        unsigned opcode = (unsigned)pl_bytes_uint_at(code, 0, 1), next = (unsigned)pl_bytes_uint_at(code, 1, 1);
        unsigned operand = dwarf_numbers[(prefix & 1) << 3 | (opcode & 7)];
        size = 1;
        if (opcode == 0xc2 || opcode == 0xc3) /* ret */
            return popped == PL_REG_SP;
        if ((opcode & 0xf8) == 0x58 && popped == PL_REG_SP && operand != PL_REG_FP) { /* pop */
            popped = operand;
        } else if ((opcode & 0xf8) == 0x50 && next == 0xc3) { /* push, ret */
            *reg = popped == operand ? PL_REG_SP : operand;
            return popped == operand || popped == PL_REG_SP;
        } else if (opcode == 0x7f || (opcode == 0x0f && next == 0x8f)) { /* jg */
            size = opcode == 0x7f ? 2 : 6;
        } else if (!(size = adjustment_size(opcode, next))) {
            return false;
        }
    }
    return false;
}

bool pl_v8_next_branch(struct pl_bytes code, size_t *end, size_t *target)
{
    for (size_t at = *end; at + 6 <= code.size; at++) {
        if (code.data[at] == 0x0f && (code.data[at + 1] & 0xf0) == 0x80) {
            *end = at + 6;
            *target = *end + (size_t)(int32_t)pl_bytes_uint_at(code, at + 2, 4);
            return true;
        }
    }
    return false;
}
