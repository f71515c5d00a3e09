#include "repair.h"

#include <errno.h>

#include "handler.h"
#include "kernel.h"
#include "pace.h"

enum {
    EPOLL_PWAIT2 = 441, /* Older headers lack it. */
};

/* The wait's own mask, or NULL. */
static const uint64_t *mask_of(const struct pl_system_call *call)
{
    const uint64_t *mask_and_size = NULL;
    if (call->number == SYS_rt_sigsuspend)
        mask_and_size = &call->arguments[0];
    else if (call->number == SYS_ppoll)
        mask_and_size = &call->arguments[3];
    else if (call->number == SYS_epoll_pwait || call->number == EPOLL_PWAIT2)
        mask_and_size = &call->arguments[4];
    else if (call->number == SYS_pselect6)
        mask_and_size = (const uint64_t *)call->arguments[5];
    return mask_and_size && mask_and_size[1] == sizeof(uint64_t) ? (const uint64_t *)mask_and_size[0] : NULL;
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

static bool has_ended_call(const ucontext_t *context)
{
    return pl_context_result(context) == -EINTR && pl_context_follows_syscall(context);
}

void pl_repair_masked_wait(ucontext_t *context)
{
    uint64_t pending = 0;
    if (!has_ended_call(context))
        return;
    PL_SYSCALL(rt_sigpending, &pending, sizeof(pending));
    pending &= context->uc_sigmask.__val[0];
    struct pl_system_call call;
    if (!pending || !pl_context_find_call(context, pl_pace_first_argument(context), &call))
        return;
    const uint64_t *mask = mask_of(&call);
    if (mask && any_has_handler(pending & ~*mask))
        pl_context_repeat_call(context, &call);
}

static bool is_plain_wait(uint32_t number)
{
    /* clang-format off */
    static const uint32_t numbers[] = {
#ifdef SYS_poll /* Newer CPUs have only the successors of these. */
        SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
#endif
        SYS_read, SYS_write, SYS_nanosleep, SYS_clock_nanosleep, SYS_futex, SYS_accept, SYS_accept4, SYS_recvfrom,
        SYS_recvmsg, SYS_sendto, SYS_sendmsg, SYS_rt_sigtimedwait, SYS_semtimedop, SYS_msgrcv, SYS_io_getevents,
        SYS_io_uring_enter, SYS_rt_sigsuspend, SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, EPOLL_PWAIT2,
    };
    /* clang-format on */
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
        if (numbers[i] == number)
            return true;
    }
    return false;
}

bool pl_repair_unguarded_wait(ucontext_t *context)
{
    uint64_t pending = 0;
    if (!has_ended_call(context))
        return false;
    PL_SYSCALL(rt_sigpending, &pending, sizeof(pending));
    struct pl_system_call call;
    /* A signal of the program's would have ended it anyway. */
    if (pl_context_find_call(context, NULL, &call) && is_plain_wait(call.number) &&
        !any_has_handler(pending & ~context->uc_sigmask.__val[0] & ~PL_OUR_SIGNAL_BIT))
        pl_context_repeat_call(context, &call);
    return true;
}
