#include "masked_wait.h"

#include <errno.h>

#include "kernel.h"

enum {
    SYSCALL_SIZE = 2,
    MOVE_TO_EAX = 0xb8,
    MOVE_SIZE = 5,
    MOVE_DISTANCE_LIMIT = 16,
    EPOLL_PWAIT2 = 441, /* Older headers lack it. */
};

/* The wait's own mask, if the call has this number; or NULL. */
static const uint64_t *mask_of(uint32_t number, const greg_t *registers)
{
    greg_t mask = 0, size = 0;
    if (number == SYS_rt_sigsuspend) {
        mask = registers[REG_RDI];
        size = registers[REG_RSI];
    } else if (number == SYS_ppoll) {
        mask = registers[REG_R10];
        size = registers[REG_R8];
    } else if (number == SYS_epoll_pwait || number == EPOLL_PWAIT2) {
        mask = registers[REG_R8];
        size = registers[REG_R9];
    } else if (number == SYS_pselect6 && registers[REG_R9]) {
        mask = ((const greg_t *)registers[REG_R9])[0];
        size = ((const greg_t *)registers[REG_R9])[1];
    }
    return size == sizeof(uint64_t) ? (const uint64_t *)mask : NULL;
}

/* The result has replaced the call's number, but the instruction that loaded it is usually just before. */
static uint32_t number_before(const uint8_t *after_call)
{
    size_t in_page = (uint64_t)after_call % PL_PAGE_SIZE;
    for (size_t back = SYSCALL_SIZE + MOVE_SIZE; back <= MOVE_DISTANCE_LIMIT && back <= in_page; back++) {
        const uint8_t *move = after_call - back;
        if (move[0] == MOVE_TO_EAX && !move[3] && !move[4])
            return (uint32_t)(move[1] | move[2] << 8);
    }
    return 0;
}

static bool any_has_handler(uint64_t signals)
{
    for (; signals; signals &= signals - 1) {
        struct pl_kernel_action action = {0};
        PL_SYSCALL(rt_sigaction, __builtin_ctzll(signals) + 1, NULL, &action, sizeof(action.mask));
        if ((void *)action.handler != (void *)SIG_DFL && (void *)action.handler != (void *)SIG_IGN)
            return true;
    }
    return false;
}

void pl_masked_wait_repair(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pending = 0;
    if (registers[REG_RAX] != -EINTR || !pl_context_follows_syscall(context))
        return;
    PL_SYSCALL(rt_sigpending, &pending, sizeof(pending));
    pending &= context->uc_sigmask.__val[0];
    uint32_t number = pending ? number_before((const uint8_t *)registers[REG_RIP]) : 0;
    const uint64_t *mask = mask_of(number, registers);
    if (mask && any_has_handler(pending & ~*mask)) {
        registers[REG_RAX] = number;
        registers[REG_RIP] -= SYSCALL_SIZE;
    }
}
