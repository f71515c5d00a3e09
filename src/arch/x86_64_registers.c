#include <ucontext.h>

#include "arch/arch.h"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP
};

const uint8_t pl_arch_preserved[PL_REG_PRESERVED_COUNT] = {RBP, RBX, R12, R13, R14, R15};

void pl_arch_registers_from_perf(struct pl_bytes sampled, struct pl_registers *out)
{
    static const uint8_t order[PL_PERF_REGISTER_COUNT] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP,
                                                          R8,  R9,  R10, R11, R12, R13, R14, R15};
    for (size_t i = 0; i < PL_PERF_REGISTER_COUNT; i++)
        out->value[order[i]] = pl_bytes_uint_at(sampled, i * 8, 8);
}

void pl_arch_registers_from_state(const pl_thread_state *state, struct pl_registers *out)
{
    *out = (struct pl_registers){{state->rax, state->rdx, state->rcx, state->rbx, state->rsi, state->rdi, state->rbp,
                                  state->rsp, state->r8, state->r9, state->r10, state->r11, state->r12, state->r13,
                                  state->r14, state->r15, state->rip}};
}

bool pl_arch_entered_by_syscall(const struct pl_registers *registers)
{
    /* The instruction copies the return address to rcx. */
    return registers->value[RCX] == registers->value[RIP];
}

/* A fault saves the flags with "resume" set. So does an interrupt in the middle of a string instruction, which is the
 * likelier unless that stands at the start of a page. */
bool pl_arch_came_from_fault(const pl_thread_state *state, const struct pl_memory *memory)
{
    enum {
        RESUME_FLAG = 1 << 16,
        REPEAT_PREFIX = 0xf3,
        PAGE = 4096,
        LINE = 64
    };
    uint8_t code[3] = {0};
    if (!(state->eflags & RESUME_FLAG))
        return false;
    pl_memory_read(memory, state->rip, code, sizeof(code));
    uint8_t operation = (code[1] & 0xf0) == 0x40 ? code[2] : code[1];
    bool is_string = code[0] == REPEAT_PREFIX && operation >= 0xa4 && operation <= 0xab;
    return !is_string || (state->rdi + LINE) % PAGE < (uint64_t)2 * LINE;
}

long pl_arch_syscall_number(const pl_thread_state *state)
{
    return (long)state->orig_rax < 0 ? -1 : (long)state->orig_rax;
}

static const size_t argument_offsets[] = {
    offsetof(pl_thread_state, rdi), offsetof(pl_thread_state, rsi), offsetof(pl_thread_state, rdx),
    offsetof(pl_thread_state, r10), offsetof(pl_thread_state, r8),  offsetof(pl_thread_state, r9),
};

uint64_t pl_arch_syscall_argument(const pl_thread_state *state, unsigned index)
{
    return pl_bytes_uint_at(pl_bytes_of(state, sizeof(*state)), argument_offsets[index], 8);
}

void pl_arch_set_syscall_argument(pl_thread_state *state, unsigned index, uint64_t value)
{
    memcpy((char *)state + argument_offsets[index], &value, sizeof(value));
}

int64_t pl_arch_syscall_result(const pl_thread_state *state)
{
    return (int64_t)state->rax;
}

void pl_arch_set_syscall_result(pl_thread_state *state, int64_t result)
{
    state->rax = (uint64_t)result;
}

void pl_arch_reissue_syscall(pl_thread_state *state, long number)
{
    state->rip -= 2;
    state->rax = (uint64_t)number;
    state->orig_rax = UINT64_MAX;
}

uint64_t pl_arch_stack_pointer(const pl_thread_state *state)
{
    return state->rsp;
}

unsigned pl_arch_signal_context_offset(unsigned reg)
{
    static const uint8_t slots[PL_REG_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slots[reg] * sizeof(greg_t);
}
