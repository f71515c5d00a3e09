#include "capture/trace/restart.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/trace/syscalls.h"
#include "os/proc.h"

/* Results that only a tracer sees. With this one the kernel repeats the call, unless a handler runs first, in
 * which case the call fails with EINTR: just what an untraced thread would get. */
enum {
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_LAST = 516
};

/* A wait that had only just begun is repeated whole: following it would delay it more than that does. */
#define NEGLIGIBLE_NS (50 * PL_US)

static void set_result(pid_t tid, pl_thread_state *state, int64_t result)
{
    pl_arch_set_syscall_result(state, result);
    pl_ptrace_set_state(tid, state);
}

static void begin_wait(struct pl_restart *restart, struct pl_thread_id thread, pl_thread_state *state,
                       uint64_t began_ns)
{
    if (PL_ARCH_RESTARTS_BEFORE_STOP)
        pl_arch_reissue_syscall(state, pl_arch_syscall_number(state));
    else
        pl_arch_set_syscall_result(state, -RESTART_UNLESS_HANDLED);
    pl_ptrace_set_state(thread.tid, state);
    uint64_t timeout_ns = pl_now_ns() - began_ns > NEGLIGIBLE_NS ? pl_syscall_timeout_ns(thread, state) : PL_NEVER;
    /* The call starts over with its whole timeout, and we end it when the first would have run out. That way
     * none of the thread's registers or memory is changed. */
    if (timeout_ns != PL_NEVER)
        *restart = (struct pl_restart){PL_RESTART_WAIT, .original = *state, .deadline_ns = began_ns + timeout_ns};
    else if (PL_ARCH_RESTARTS_BEFORE_STOP) /* Until it is back in the call, a handler must still end that. */
        *restart = (struct pl_restart){PL_RESTART_WAIT, .original = *state, .deadline_ns = PL_NEVER};
}

static void follow_wait(struct pl_restart *restart, pid_t tid, pl_thread_state *state)
{
    restart->entered = !restart->entered;
    bool same_call = pl_arch_syscall_number(state) == pl_arch_syscall_number(&restart->original) &&
                     pl_arch_stack_pointer(state) == pl_arch_stack_pointer(&restart->original);
    if (!same_call || restart->deadline_ns == PL_NEVER ||
        (!restart->entered && pl_arch_syscall_result(state) != -EINTR)) {
        restart->kind = PL_RESTART_NONE;
    } else if (!restart->entered && pl_now_ns() >= restart->deadline_ns) {
        set_result(tid, state, pl_syscall_timeout_result(state));
        restart->kind = PL_RESTART_NONE;
    } else if (!restart->entered) {
        set_result(tid, state, -RESTART_UNLESS_HANDLED);
    }
}

static void end_transfer(struct pl_restart *restart, pid_t tid)
{
    set_result(tid, &restart->original, (int64_t)restart->transferred);
    restart->kind = PL_RESTART_NONE;
}

static bool transfer_more(struct pl_restart *restart, pid_t tid)
{
    pl_thread_state next = restart->original;
    restart->entered = false;
    return pl_syscall_prepare_rest(tid, &next, restart->transferred) && pl_ptrace_set_state(tid, &next);
}

static void follow_transfer(struct pl_restart *restart, pid_t tid, const pl_thread_state *state)
{
    restart->entered = !restart->entered;
    if (restart->entered)
        return;
    int64_t result = pl_arch_syscall_result(state);
    bool interrupted = result == -EINTR || (result <= -RESTART_FIRST && result >= -RESTART_LAST);
    restart->transferred += (uint64_t)PL_MAX(result, 0);
    if (result == -ECONNRESET || result == -ETIMEDOUT) { /* A socket tells this only once, so it must not be lost. */
        set_result(tid, &restart->original, result);
        restart->kind = PL_RESTART_NONE;
    } else if ((result <= 0 && !interrupted) || !transfer_more(restart, tid)) {
        end_transfer(restart, tid);
    }
}

/* Whether the thread's call would have ended here without us. SIGPIPE, even if ignored, says that it can't go on. */
static bool is_real_interruption(const struct pl_stop *stop)
{
    if (stop->kind != PL_STOP_SIGNAL)
        return stop->kind == PL_STOP_JOB_CONTROL;
    return stop->signal == SIGPIPE || pl_proc_catches(stop->tid, stop->signal);
}

/* Where the kernel forgets a call before the stop, one that has ended shows only by the instruction before. A thread
 * that a signal handler has just returned to looks the same, so each handler that may return to one is followed. */
static bool begin_handler(struct pl_restart *restart, const struct pl_stop *stop, const pl_thread_state *state)
{
    enum {
        STOP_LIMIT = 256 /* It may leave with longjmp(). */
    };
    if (stop->kind != PL_STOP_SIGNAL ||
        (restart->kind == PL_RESTART_NONE && !pl_syscall_is_wait(state) && !pl_syscall_is_transfer(state)) ||
        !pl_proc_catches(stop->tid, stop->signal))
        return false;
    if (restart->kind == PL_RESTART_WAIT)
        set_result(stop->tid, &restart->original, -EINTR);
    else if (restart->kind == PL_RESTART_TRANSFER)
        end_transfer(restart, stop->tid);
    unsigned before = restart->kind == PL_RESTART_HANDLER ? restart->handlers : 0;
    *restart = (struct pl_restart){PL_RESTART_HANDLER, .handlers = before + 1, .stops_left = STOP_LIMIT};
    return true;
}

static void follow_handler(struct pl_restart *restart, const struct pl_stop *stop, const pl_thread_state *state)
{
    long number = pl_arch_syscall_number(state);
    if (stop->kind != PL_STOP_SYSCALL) {
        if (!restart->handlers && number < 0)
            restart->kind = PL_RESTART_NONE;
    } else if (number == SYS_rt_sigreturn && restart->handlers && !--restart->handlers) {
        restart->stops_left = 2; /* The way out of this call, and the way into the next. */
    } else if (!--restart->stops_left) {
        restart->kind = PL_RESTART_NONE;
    }
}

static bool has_arguments(pid_t tid, pl_thread_state *state)
{
    return !PL_ARCH_RESTARTS_BEFORE_STOP || pl_ptrace_recall_arguments(tid, state);
}

bool pl_restart_handle(struct pl_restart *restart, pid_t pid, const struct pl_stop *stop, pl_thread_state *state,
                       uint64_t began_ns)
{
    int64_t result = pl_arch_syscall_result(state);
    if (PL_ARCH_RESTARTS_BEFORE_STOP && begin_handler(restart, stop, state))
        return true;
    if (restart->kind == PL_RESTART_HANDLER) {
        follow_handler(restart, stop, state);
    } else if (stop->kind == PL_STOP_SYSCALL) {
        if (restart->kind == PL_RESTART_WAIT)
            follow_wait(restart, stop->tid, state);
        else if (restart->kind == PL_RESTART_TRANSFER)
            follow_transfer(restart, stop->tid, state);
    } else if (restart->kind == PL_RESTART_TRANSFER) {
        if (is_real_interruption(stop))
            end_transfer(restart, stop->tid);
    } else if (restart->kind == PL_RESTART_NONE && result == -EINTR && pl_syscall_is_wait(state)) {
        if (has_arguments(stop->tid, state))
            begin_wait(restart, (struct pl_thread_id){pid, stop->tid}, state, began_ns);
    } else if (result > 0 && pl_syscall_is_transfer(state) && has_arguments(stop->tid, state) &&
               pl_syscall_stopped_short(stop->tid, state) && !is_real_interruption(stop)) {
        *restart = (struct pl_restart){.original = *state, .transferred = (uint64_t)result};
        restart->kind = transfer_more(restart, stop->tid) ? PL_RESTART_TRANSFER : PL_RESTART_NONE;
    }
    return restart->kind != PL_RESTART_NONE;
}

bool pl_restart_abandon(struct pl_restart *restart, pid_t tid)
{
    if (restart->kind == PL_RESTART_TRANSFER && restart->entered)
        return false;
    if (restart->kind == PL_RESTART_TRANSFER)
        end_transfer(restart, tid);
    restart->kind = PL_RESTART_NONE;
    return true;
}
