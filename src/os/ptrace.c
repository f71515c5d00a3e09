#include "os/ptrace.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"

#define SEIZE_WITHIN_NS (5 * PL_MS)

/* The kernel repeats an interrupted PTRACE_SEIZE whatever the handler's flags, so the only way out is a jump. */
static _Thread_local sigjmp_buf *volatile way_out;

static void give_up(int signal)
{
    if (way_out)
        siglongjmp(*way_out, signal);
}

static int seize_until_signal(pid_t tid, long options)
{
    sigjmp_buf here;
    if (sigsetjmp(here, true)) {
        way_out = NULL;
        return EAGAIN;
    }
    way_out = &here;
    long result = syscall(SYS_ptrace, PTRACE_SEIZE, tid, 0L, options);
    way_out = NULL;
    return result ? errno : 0;
}

int pl_ptrace_seize(pid_t tid, bool follow_children)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    if (follow_children)
        options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;

    /* By default this signal is ignored, so one that comes late does no harm. */
    struct sigevent alarm = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &alarm, &timer))
        return seize_until_signal(tid, options);
    struct sigaction action_before;
    sigset_t urgent, mask_before;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_RESTART}, &action_before);
    pthread_sigmask(SIG_UNBLOCK, &urgent, &mask_before);
    timer_settime(timer, 0, &(struct itimerspec){pl_timespec(SEIZE_WITHIN_NS), pl_timespec(SEIZE_WITHIN_NS)}, NULL);
    int number = seize_until_signal(tid, options);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
    sigaction(SIGURG, &action_before, NULL);
    return number;
}

struct pl_error *pl_ptrace_explain(pid_t pid, int number)
{
    struct pl_error *err = pl_error_system(number, "ptrace");
    if (number == ESRCH)
        return err;
    if (number == EMFILE)
        return pl_error_advise(err, "raise `ulimit -n`");
    long tracer = pl_proc_status(pid, "TracerPid"), owner = pl_proc_status(pid, "Uid");
    if (tracer > 0)
        return pl_error_advise(err, "process %ld is tracing it already, so detach that one first", tracer);
    if (geteuid() && owner >= 0 && owner != (long)geteuid())
        return pl_error_advise(err, "it belongs to user %ld, so run plateau as that user or as root", owner);
    long scope = pl_proc_setting("yama/ptrace_scope", 0);
    if (scope > 1 || (scope == 1 && pl_proc_status(pid, "PPid") != getpid()))
        return pl_error_advise(err, "kernel.yama.ptrace_scope is %ld, so %srun plateau as root", scope,
                               scope == 1 ? "start the program with `plateau record -- COMMAND`, or " : "");
    if (pl_proc_status(getpid(), "Seccomp") > 0)
        return pl_error_advise(err, "a seccomp filter is active, so the sandbox must allow ptrace "
                                    "(for Docker, --cap-add SYS_PTRACE)");
    return pl_error_advise(err, "it is protected from tracing, so plateau needs CAP_SYS_PTRACE");
}

bool pl_ptrace_interrupt(pid_t tid)
{
    return !ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
}

static enum pl_stop_kind kind_of_stop(int signal, int event)
{
    switch (event) {
    case 0:
        return signal == (SIGTRAP | 0x80) ? PL_STOP_SYSCALL : PL_STOP_SIGNAL;
    case PTRACE_EVENT_STOP:
        return signal == SIGTRAP ? PL_STOP_INTERRUPTED : PL_STOP_JOB_CONTROL;
    case PTRACE_EVENT_EXEC:
        return PL_STOP_EXECUTED;
    default:
        return PL_STOP_CREATED;
    }
}

bool pl_ptrace_peek(pid_t tid, struct pl_stop *out)
{
    siginfo_t info = {0};
    if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) ||
        !info.si_pid)
        return false;
    *out = (struct pl_stop){.tid = info.si_pid, .kind = PL_STOP_ENDED};
    if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
        out->kind = kind_of_stop(info.si_status & 0xff, info.si_status >> 8);
        out->signal = out->kind == PL_STOP_SIGNAL ? info.si_status : 0;
    }
    /* After an exec from a thread other than the first, the kernel takes no request until the stop is consumed. */
    if (out->kind == PL_STOP_EXECUTED)
        waitid(P_PID, (id_t)out->tid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    return true;
}

pid_t pl_ptrace_message(pid_t tid)
{
    unsigned long message;
    return ptrace(PTRACE_GETEVENTMSG, tid, 0L, &message) ? 0 : (pid_t)message;
}

void pl_ptrace_resume(const struct pl_stop *stop, bool to_syscall)
{
    int request = stop->kind == PL_STOP_JOB_CONTROL ? PTRACE_LISTEN : to_syscall ? PTRACE_SYSCALL : PTRACE_CONT;
    ptrace(request, stop->tid, 0L, (long)stop->signal);
}

bool pl_ptrace_detach(const struct pl_stop *stop)
{
    return !ptrace(PTRACE_DETACH, stop->tid, 0L, (long)stop->signal);
}

int pl_ptrace_reap(pid_t tid)
{
    int status = 0;
    waitpid(tid, &status, WNOHANG | __WALL | __WNOTHREAD);
    return status;
}
