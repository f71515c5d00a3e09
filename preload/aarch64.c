/* What can't be said in C, and what the registers say of a system call. */
#include "kernel.h"

#define TEXT(number) #number
#define NUMBER(name) "#" TEXT(name)

/* clang-format off */

/* Unwinders know a signal frame by exactly these instructions, provided that no table describes the one before. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        "    nop\n"
        ".globl pl_signal_return\n"
        ".hidden pl_signal_return\n"
        ".type pl_signal_return, %function\n"
        "pl_signal_return:\n"
        "    mov x8, " NUMBER(SYS_rt_sigreturn) "\n"
        "    svc #0\n"
        ".size pl_signal_return, . - pl_signal_return\n"
        ".popsection");

/* The child overwrites the stack, so nothing is put there. Both then finish in C. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl vfork\n"
        ".type vfork, %function\n"
        "vfork:\n"
        "    .cfi_startproc\n"
        "    hint #34\n" /* bti c */
        "    adrp x16, pl_next_vfork\n"
        "    ldr x16, [x16, :lo12:pl_next_vfork]\n"
        "    cbz x16, 1f\n"
        "    br x16\n"
        "1:  mov x0, #0x4111\n" /* CLONE_VM | CLONE_VFORK | SIGCHLD */
        "    mov x1, sp\n"
        "    mov x8, " NUMBER(SYS_clone) "\n"
        "    svc #0\n"
        "    b pl_timers_after_vfork\n"
        "    .cfi_endproc\n"
        ".size vfork, . - vfork\n"
        ".popsection");

/* clang-format on */

enum {
    LOAD_DISTANCE_LIMIT = 8, /* Instructions. */
    ZERO = 31,
};

/* What a move puts in its register, from the registers as they are now, of which those in `changed` are newer. */
static bool read_move(uint32_t word, const mcontext_t *machine, pl_register_set changed, uint64_t *value)
{
    unsigned from;
    uint64_t added = 0;
    if ((word & 0x7fe00000) == 0x52800000) { /* mov with a constant */
        *value = pl_a64_field(word, 5, 16);
        return true;
    }
    if ((word & 0x7fe0ffe0) == 0x2a0003e0 && pl_a64_field(word, 16, 5) != ZERO) { /* mov between registers */
        from = pl_a64_field(word, 16, 5);
    } else if ((word & 0xffc00000) == 0x91000000) { /* add with a constant */
        from = pl_a64_field(word, 5, 5);
        added = pl_a64_field(word, 10, 12);
    } else {
        return false;
    }
    *value = (from == PL_REG_SP ? machine->sp : machine->regs[from]) + added;
    *value = word >> 31 ? *value : (uint32_t)*value;
    return !(changed & PL_REG_BIT(from));
}

/* The result has replaced the first argument, but the instruction that loaded it is often among a few moves just
 * before. */
static bool find_first_argument(const mcontext_t *machine, uint64_t *value)
{
    pl_register_set changed = PL_REG_BIT(0);
    for (size_t back = 2; back <= LOAD_DISTANCE_LIMIT && back * PL_A64_SIZE <= machine->pc % PL_PAGE_SIZE; back++) {
        uint32_t word = *((const uint32_t *)machine->pc - back);
        unsigned to = pl_a64_field(word, 0, 5);
        if (!read_move(word, machine, to ? 0 : changed, value))
            return false;
        if (!to)
            return true;
        changed |= PL_REG_BIT(to);
    }
    return false;
}

bool pl_context_find_call(const ucontext_t *context, const uint64_t *first_argument, struct pl_system_call *out)
{
    const mcontext_t *machine = &context->uc_mcontext;
    out->number = (uint32_t)machine->regs[PL_REG_SYSCALL_NUMBER];
    pl_copy(out->arguments, machine->regs, sizeof(out->arguments));
    if (first_argument)
        out->arguments[0] = *first_argument;
    return first_argument || find_first_argument(machine, &out->arguments[0]);
}

void pl_context_repeat_call(ucontext_t *context, const struct pl_system_call *call)
{
    context->uc_mcontext.regs[0] = call->arguments[0];
    context->uc_mcontext.pc -= PL_A64_SIZE;
}
