/* What can't be said in C, and what the registers say of a system call. */
#include "kernel.h"

#define TEXT(number) #number
#define NUMBER(name) "$" TEXT(name)

/* clang-format off */

/* Unwinders know a signal frame by exactly these bytes, provided that no table describes the byte before. */
__asm__(".pushsection .text\n"
        "    nop\n"
        ".globl pl_signal_return\n"
        ".hidden pl_signal_return\n"
        ".type pl_signal_return, @function\n"
        "pl_signal_return:\n"
        "    movq " NUMBER(SYS_rt_sigreturn) ", %rax\n"
        "    syscall\n"
        ".size pl_signal_return, . - pl_signal_return\n"
        ".popsection");

/* The child overwrites the stack, so the return address waits in a register. Both then finish in C. */
__asm__(".pushsection .text\n"
        ".globl vfork\n"
        ".type vfork, @function\n"
        "vfork:\n"
        "    .cfi_startproc\n"
        "    mov pl_next_vfork(%rip), %rax\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    jmp *%rax\n"
        "1:  pop %rsi\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .cfi_register %rip, %rsi\n"
        "    mov " NUMBER(SYS_vfork) ", %eax\n"
        "    syscall\n"
        "    push %rsi\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .cfi_restore %rip\n"
        "    mov %eax, %edi\n"
        "    jmp pl_timers_after_vfork\n"
        "    .cfi_endproc\n"
        ".size vfork, . - vfork\n"
        ".popsection");

/* clang-format on */

enum {
    MOVE_TO_EAX = 0xb8,
    MOVE_SIZE = 5,
    MOVE_DISTANCE_LIMIT = 16,
};

static const uint8_t clear_eax[] = {0x31, 0xc0};

/* The result has replaced the call's number, but the instruction that loaded it is usually just before. */
static uint32_t number_before(const uint8_t *after_call, size_t distance_limit)
{
    size_t in_page = (uint64_t)after_call % PL_PAGE_SIZE;
    for (size_t back = PL_SYSCALL_SIZE + MOVE_SIZE; back <= distance_limit && back <= in_page; back++) {
        const uint8_t *move = after_call - back;
        if (move[0] == MOVE_TO_EAX && !move[3] && !move[4])
            return (uint32_t)(move[1] | move[2] << 8);
    }
    return UINT32_MAX;
}

/* UINT32_MAX if it isn't sure. A 0 or a 1 may be loaded for any reason, so those count only right before the call. */
static uint32_t call_before(const uint8_t *after_call)
{
    const uint8_t *clear = after_call - PL_SYSCALL_SIZE - sizeof(clear_eax);
    if ((uint64_t)after_call % PL_PAGE_SIZE >= PL_SYSCALL_SIZE + sizeof(clear_eax) && clear[0] == clear_eax[0] &&
        clear[1] == clear_eax[1])
        return SYS_read;
    if (number_before(after_call, PL_SYSCALL_SIZE + MOVE_SIZE) == SYS_write)
        return SYS_write;
    uint32_t number = number_before(after_call, MOVE_DISTANCE_LIMIT);
    return number == SYS_read || number == SYS_write ? UINT32_MAX : number;
}

bool pl_context_find_call(const ucontext_t *context, const uint64_t *first_argument, struct pl_system_call *out)
{
    static const uint8_t slots[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    (void)first_argument;
    const greg_t *registers = context->uc_mcontext.gregs;
    for (size_t i = 0; i < sizeof(slots); i++)
        out->arguments[i] = (uint64_t)registers[slots[i]];
    out->number = call_before((const uint8_t *)registers[REG_RIP]);
    return out->number != UINT32_MAX;
}

void pl_context_repeat_call(ucontext_t *context, const struct pl_system_call *call)
{
    context->uc_mcontext.gregs[REG_RAX] = call->number;
    context->uc_mcontext.gregs[REG_RIP] -= PL_SYSCALL_SIZE;
}
