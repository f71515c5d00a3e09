#include "handler.h"

#include <errno.h>
#include <stdarg.h>

#include "channel.h"
#include "go.h"
#include "kernel.h"
#include "next.h"
#include "repair.h"
#include "timers.h"

enum {
    ERROR_LIMIT = 4095,
};

static bool installed;
static struct pl_kernel_action displaced; /* What would happen at the signal without us. */

static void pass_on(siginfo_t *info, ucontext_t *context)
{
    struct pl_kernel_action action = displaced;
    if ((void *)action.handler == (void *)SIG_DFL) {
        PL_SYSCALL(rt_sigaction, PL_OUR_SIGNAL, &action, NULL, sizeof(action.mask));
        long tid = PL_SYSCALL(gettid);
        PL_SYSCALL(tkill, tid, PL_OUR_SIGNAL);
    } else if ((void *)action.handler != (void *)SIG_IGN) {
        /* A cancelled thread never comes back, so it must leave with the mask that it would have had. */
        uint64_t mask = context->uc_sigmask.__val[0] | action.mask | PL_OUR_SIGNAL_BIT;
        PL_SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
        action.handler(PL_OUR_SIGNAL, info, context);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER) {
        pass_on(info, context);
        return;
    }
    if (info->si_value.sival_int == PL_TIMER_OF_SEARCH) {
        pl_go_search();
    } else {
        struct pl_thread *thread = pl_timers_at(info->si_value.sival_int);
        if (thread && (thread->timer == info->si_timerid || thread->pace.fine_timer == info->si_timerid))
            pl_pace_on_timer(thread, info->si_timerid, context);
    }
    pl_repair_masked_wait(context);
}

void pl_handler_install(void)
{
    /* With all signals blocked, no handler of the program's can jump out of a record that is half written. */
    const struct pl_kernel_action ours = {on_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART | PL_SA_RESTORER,
                                          pl_signal_return, UINT64_MAX};
    struct pl_kernel_action now = {0};
    if (PL_SYSCALL(rt_sigaction, PL_OUR_SIGNAL, NULL, &now, sizeof(now.mask)) || now.handler == on_signal)
        return;
    displaced = now;
    installed = !PL_SYSCALL(rt_sigaction, PL_OUR_SIGNAL, &ours, NULL, sizeof(ours.mask));
}

void pl_handler_start_timer(clockid_t clock, pid_t tid, int value, long interval_ns, int *timer)
{
    struct sigevent event = {.sigev_value.sival_int = value,
                             .sigev_signo = PL_OUR_SIGNAL,
                             .sigev_notify = tid ? SIGEV_THREAD_ID : SIGEV_SIGNAL,
                             ._sigev_un._tid = tid};
    struct itimerspec times = {{0, interval_ns}, {0, interval_ns}};
    if (installed && !PL_SYSCALL(timer_create, clock, &event, timer))
        PL_SYSCALL(timer_settime, *timer, 0, &times);
}

/* The first call sets glibc's own handler, which ignores timers. */
PL_EXPORT int pthread_cancel(pthread_t th)
{
    int number = PL_NEXT(pthread_cancel)(th);
    if (installed)
        pl_handler_install();
    return number;
}

/* Any call may be a wait. And some programs go around glibc to reset every signal, and the next tick would then end
 * them. */
PL_EXPORT long syscall(long sysno, ...)
{
    va_list rest;
    va_start(rest, sysno);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long);
    long d = va_arg(rest, long), e = va_arg(rest, long), f = va_arg(rest, long);
    va_end(rest);
    if (!pl_next.syscall) { /* An allocator may call this as it starts, and dlsym() may allocate. */
        long result = pl_syscall(sysno, a, b, c, d, e, f);
        if (result >= 0 || result < -ERROR_LIMIT)
            return result;
        errno = (int)-result;
        return -1;
    }
    if (sysno != SYS_rt_sigaction || (int)a != PL_OUR_SIGNAL || !installed) {
        struct pl_thread *thread = pl_pace_enter_call(PL_THIS_FRAME(), a);
        long result = pl_next.syscall(sysno, a, b, c, d, e, f);
        pl_pace_leave_call(thread, true);
        return result;
    }
    struct pl_kernel_action before = displaced;
    if (b && pl_channel_is_ours()) /* A child of vfork() would change its parent's. */
        displaced = *(const struct pl_kernel_action *)b;
    if (c)
        *(struct pl_kernel_action *)c = before;
    return 0;
}
