#include "repair.h"

#include <errno.h>

#include "handler.h"
#include "kernel.h"

enum {
    MOVE_TO_EAX = 0xb8,
    MOVE_SIZE = 5,
    MOVE_DISTANCE_LIMIT = 16,
    EPOLL_PWAIT2 = 441, /* Older headers lack it. */
};

static const uint8_t clear_eax[] = {0x31, 0xc0};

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

static void repeat(greg_t *registers, uint32_t number)
{
    registers[REG_RAX] = number;
    registers[REG_RIP] -= PL_SYSCALL_SIZE;
}

void pl_repair_masked_wait(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pending = 0;
    if (registers[REG_RAX] != -EINTR || !pl_context_follows_syscall(context))
        return;
    PL_SYSCALL(rt_sigpending, &pending, sizeof(pending));
    pending &= context->uc_sigmask.__val[0];
    uint32_t number = pending ? number_before((const uint8_t *)registers[REG_RIP], MOVE_DISTANCE_LIMIT) : UINT32_MAX;
    const uint64_t *mask = mask_of(number, registers);
    if (mask && any_has_handler(pending & ~*mask))
        repeat(registers, number);
}

static bool is_plain_wait(uint32_t number)
{
    static const uint32_t numbers[] = {SYS_poll,         SYS_select,          SYS_nanosleep,     SYS_clock_nanosleep,
                                       SYS_futex,        SYS_epoll_wait,      SYS_accept,        SYS_accept4,
                                       SYS_recvfrom,     SYS_recvmsg,         SYS_sendto,        SYS_sendmsg,
                                       SYS_pause,        SYS_rt_sigtimedwait, SYS_semtimedop,    SYS_msgrcv,
                                       SYS_io_getevents, SYS_io_uring_enter,  SYS_rt_sigsuspend, SYS_ppoll,
                                       SYS_pselect6,     SYS_epoll_pwait,     EPOLL_PWAIT2};
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
        if (numbers[i] == number)
            return true;
    }
    return false;
}

/* UINT32_MAX if it isn't sure. A 0 or a 1 may be loaded for any reason, so those count only right before the call. */
static uint32_t wait_before(const uint8_t *after_call)
{
    const uint8_t *clear = after_call - PL_SYSCALL_SIZE - sizeof(clear_eax);
    if ((uint64_t)after_call % PL_PAGE_SIZE >= PL_SYSCALL_SIZE + sizeof(clear_eax) && clear[0] == clear_eax[0] &&
        clear[1] == clear_eax[1])
        return SYS_read;
    if (number_before(after_call, PL_SYSCALL_SIZE + MOVE_SIZE) == SYS_write)
        return SYS_write;
    uint32_t number = number_before(after_call, MOVE_DISTANCE_LIMIT);
    return is_plain_wait(number) ? number : UINT32_MAX;
}

bool pl_repair_unguarded_wait(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pending = 0;
    if (registers[REG_RAX] != -EINTR || !pl_context_follows_syscall(context))
        return false;
    PL_SYSCALL(rt_sigpending, &pending, sizeof(pending));
    uint32_t number = wait_before((const uint8_t *)registers[REG_RIP]);
    /* A signal of the program's would have ended it anyway. */
    if (number != UINT32_MAX && !any_has_handler(pending & ~context->uc_sigmask.__val[0] & ~PL_OUR_SIGNAL_BIT))
        repeat(registers, number);
    return true;
}
