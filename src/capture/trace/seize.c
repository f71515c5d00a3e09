/* Taking hold of a thread whose process may be in the middle of an exec. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/trace/tracee.h"
#include "os/proc.h"

static bool is_ours(pid_t tid)
{
    return pl_proc_status(tid, "TracerPid") == gettid();
}

/* Our callers are in the middle of their own lists, so the sink hears of it later. The first thread is the kernel's to
 * release. */
static void reap_siblings(struct pl_tracer *tracer, pid_t pid)
{
    PL_AUTO_IDS tids = {0};
    pl_proc_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        pid_t tid = (pid_t)tids.items[i];
        struct pl_stop stop;
        if (tid == pid || !pl_ptrace_peek(tid, &stop) || stop.kind != PL_STOP_ENDED)
            continue;
        struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, tid);
        if (tracee) {
            pl_thread_probe_usage(&tracee->probe, &tracee->usage);
            PL_VEC_PUSH(&tracer->reaped, (uint32_t)tid);
        }
        pl_ptrace_reap(tid);
    }
}

static void forget_first(struct pl_tracer *tracer, pid_t pid)
{
    struct pl_tracee *first = pl_pid_map_get(&tracer->tracees, pid);
    if (first)
        pl_tracee_remove_replaced(tracer, first);
    if (!tracer->host)
        tracer->sink->executed(tracer->sink->self, pid);
}

int pl_tracer_seize(struct pl_tracer *tracer, struct pl_thread_id *thread)
{
    int number;
    /* An exec keeps us out until the other threads are gone, and those that we trace go only when we reap them. */
    while ((number = pl_ptrace_seize(thread->tid, !tracer->host)) == EAGAIN)
        reap_siblings(tracer, thread->pid);
    if (number) /* One that a seized thread has made is ours already. */
        return is_ours(thread->tid) ? 0 : number;
    /* It can't have ended without our knowing, so the exec was its own. */
    if (tgkill(thread->pid, thread->tid, 0) && errno == ESRCH) {
        thread->tid = thread->pid;
        forget_first(tracer, thread->pid);
    }
    return 0;
}

bool pl_tracer_drop_replaced(struct pl_tracer *tracer, uint64_t silent_since_ns)
{
    size_t count = tracer->tracees.count;
    for (size_t i = count; i--;) {
        const struct pl_tracee *tracee = tracer->tracees.items[i].object;
        bool is_suspect = silent_since_ns == PL_NEVER || (tracee->interrupted && tracee->changed_ns < silent_since_ns);
        if (tracee->id.tid == tracee->id.pid && is_suspect && !is_ours(tracee->id.tid))
            forget_first(tracer, tracee->id.pid);
    }
    return tracer->tracees.count < count;
}
