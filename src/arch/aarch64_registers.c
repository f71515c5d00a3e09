#include <ucontext.h>

#include "arch/aarch64_encoding.h"
#include "arch/arch.h"

enum {
    SYSCALL_NUMBER_LIMIT = 1024,
    RESTART_UNLESS_HANDLED = 514, /* ERESTARTNOHAND */
};

const uint8_t pl_arch_preserved[PL_REG_PRESERVED_COUNT] = {PL_REG_FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

void pl_arch_registers_from_perf(struct pl_bytes sampled, struct pl_registers *out)
{
    for (size_t i = 0; i < PL_PERF_REGISTER_COUNT; i++)
        out->value[i] = pl_bytes_uint_at(sampled, i * 8, 8);
}

void pl_arch_registers_from_state(const pl_thread_state *state, struct pl_registers *out)
{
    memcpy(out->value, state->user.regs, sizeof(state->user.regs));
    out->value[PL_REG_SP] = state->user.sp;
    out->value[PL_REG_PC] = state->user.pc + (state->is_wound_back ? PL_A64_SIZE : 0);
}

bool pl_arch_entered_by_syscall(const struct pl_registers *registers)
{
    /* The instruction leaves no trace in the registers, so the unwinder looks at the code as well. */
    return registers->value[PL_REG_SYSCALL_NUMBER] < SYSCALL_NUMBER_LIMIT;
}

/* Nor does a fault. The likeliest is the first store to a page, so that is what counts. */
bool pl_arch_came_from_fault(const pl_thread_state *state, const struct pl_memory *memory)
{
    enum {
        PAGE = 4096,
        LINE = 64
    };
    uint32_t word = 0;
    pl_memory_read(memory, state->user.pc, &word, sizeof(word));
    bool zeroes_line = (word & ~UINT32_C(31)) == 0xd50b7420; /* dc zva */
    bool is_store = (word & 0x0a400000) == 0x08000000;
    unsigned base = zeroes_line ? pl_a64_field(word, 0, 5) : pl_a64_field(word, 5, 5);
    if (!(zeroes_line || is_store) || base == PL_REG_SP)
        return false;
    uint64_t proc_addr = state->user.regs[base];
    unsigned index = pl_a64_field(word, 16, 5);
    if ((word & 0x3b200c00) == 0x38200800 && index != PL_REG_SP)
        proc_addr += state->user.regs[index] << (pl_a64_field(word, 12, 1) ? pl_a64_field(word, 30, 2) : 0);
    return (proc_addr + LINE) % PAGE < (uint64_t)2 * LINE;
}

long pl_arch_syscall_number(const pl_thread_state *state)
{
    return state->syscall_number;
}

uint64_t pl_arch_syscall_argument(const pl_thread_state *state, unsigned index)
{
    return index ? state->user.regs[index] : state->first_argument;
}

void pl_arch_set_syscall_argument(pl_thread_state *state, unsigned index, uint64_t value)
{
    if (index)
        state->user.regs[index] = value;
    else
        state->first_argument = value;
}

int64_t pl_arch_syscall_result(const pl_thread_state *state)
{
    return state->is_wound_back ? -RESTART_UNLESS_HANDLED : (int64_t)state->user.regs[0];
}

void pl_arch_set_syscall_result(pl_thread_state *state, int64_t result)
{
    state->user.pc += state->is_wound_back ? PL_A64_SIZE : 0;
    state->is_wound_back = false;
    state->user.regs[0] = (uint64_t)result;
}

void pl_arch_reissue_syscall(pl_thread_state *state, long number)
{
    state->user.pc -= state->is_wound_back ? 0 : PL_A64_SIZE;
    state->is_wound_back = true;
    state->user.regs[0] = state->first_argument;
    state->user.regs[PL_REG_SYSCALL_NUMBER] = (uint64_t)number;
}

uint64_t pl_arch_stack_pointer(const pl_thread_state *state)
{
    return state->user.sp;
}

unsigned pl_arch_signal_context_offset(unsigned reg)
{
    /* sp and pc follow x30. */
    return offsetof(ucontext_t, uc_mcontext.regs) + reg * sizeof(uint64_t);
}
