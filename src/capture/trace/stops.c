/* What the tracer does when a thread stops. */
#include "base/clock.h"
#include "capture/trace/syscalls.h"
#include "capture/trace/tracee.h"
#include "os/proc.h"

/* Waking up, and getting to the first thing that it does, takes a thread no longer than this. */
#define WAKING_NS (100 * PL_US)

/* A new thread is met at its first stop, before it runs. */
static struct pl_tracee *adopt(struct pl_tracer *tracer, pid_t tid)
{
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, tid);
    if (tracee)
        return tracee;
    PL_AUTO_BUFFER status = {0};
    const char *pid = pl_proc_status_text(tid, "Tgid", &status);
    const char *parent_pid = pl_proc_field(&status, "PPid");
    struct pl_thread_id id = {pid ? (pid_t)strtol(pid, NULL, 10) : tid, tid};
    pid_t parent = id.pid == tid && parent_pid ? (pid_t)strtol(parent_pid, NULL, 10) : id.pid;
    tracee = pl_tracee_add(tracer, id);
    tracee->is_sampled = true;
    if (tracer->tracees.count > tracer->cpu_count) /* Opens its file now: later we may be short of time. */
        pl_thread_probe_is_runnable(&tracee->probe);
    tracer->sink->created(tracer->sink->self, id, (struct pl_thread_id){parent, parent});
    return tracee;
}

static void retire(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    pid_t tid = tracee->id.tid;
    pl_tracee_remove(tracer, tracee);
    if (!tracer->host)
        tracer->sink->ended(tracer->sink->self, tid);
}

static void handle_end(struct pl_tracer *tracer, pid_t tid)
{
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, tid);
    if (tracer->host)
        tracer->host->catch_up(tracer->host->self);
    if (tracee && tracee->uncharged_samples)
        pl_tracee_report_name(tracer, tracee);
    if (tracee)
        retire(tracer, tracee);
    if (tracer->options->launch && tid == tracer->options->launch->pid) /* Its status is for its parent to take. */
        tracer->target_ended = true;
    else
        pl_ptrace_reap(tid);
}

/* A thread that execs takes the place, and the id, of its process's first thread. */
static struct pl_tracee *handle_exec(struct pl_tracer *tracer, pid_t pid)
{
    struct pl_tracee *former = pl_pid_map_get(&tracer->tracees, pl_ptrace_message(pid));
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, pid);
    if (former && former != tracee) {
        pl_tracee_remove_replaced(tracer, former);
        if (tracee)
            pl_tracee_remove_replaced(tracer, tracee);
        tracee = NULL;
    }
    if (!tracee)
        tracee = pl_tracee_add(tracer, (struct pl_thread_id){pid, pid});
    if (tracer->host) {
        memset(tracee->until_ns, 0, sizeof(tracee->until_ns));
        return tracee;
    }
    if (!tracee->is_sampled)
        pl_tracee_begin_sampling(tracee);
    tracer->sink->executed(tracer->sink->self, pid);
    pl_tracee_report_name(tracer, tracee);
    return tracee;
}

/* A runnable thread that had no CPU stops where it last lost one. That is a fair sample if it was we who took the CPU.
 * If it has only just woken, the wait would be blamed for the work that follows; and the scheduler takes the CPU
 * more readily in some system calls than elsewhere, so its choices will do only when there is nothing better. */
static bool was_working(const struct pl_tracer *tracer, const struct pl_tracee *tracee, struct pl_thread_usage now,
                        const pl_thread_state *state)
{
    if (now.runs == tracee->usage.runs)
        return true;
    if (!tracee->looked_ns)
        return now.cpu_ns - tracee->cpu_at_sample_ns >= tracer->period_ns / 2;
    bool we_preempted = now.queued_ns - tracee->usage.queued_ns <= pl_now_ns() - tracee->looked_ns + WAKING_NS;
    return we_preempted && !pl_syscall_invites_preemption(state) &&
           !(pl_arch_syscall_number(state) >= 0 && tracee->was_asleep);
}

/* A time by which the thread's current system call had begun. */
static uint64_t call_began_ns(const struct pl_tracee *tracee, struct pl_thread_usage now)
{
    bool woke_for_this =
        tracee->asleep && now.runs == tracee->usage.runs + 1 && now.cpu_ns - tracee->usage.cpu_ns < WAKING_NS;
    return woke_for_this ? tracee->changed_ns : pl_now_ns();
}

/* For a host's thread that has stopped. Returns whether any task is left. */
static bool review_tasks(struct pl_tracer *tracer, struct pl_tracee *tracee)
{
    bool any = false;
    for (size_t task = 0; task < PL_TRACER_TASKS; task++) {
        if (tracee->until_ns[task] <= tracee->changed_ns)
            tracee->until_ns[task] = 0;
        any |= tracee->until_ns[task] != 0;
    }
    if (tracee->is_sampled != (tracee->until_ns[PL_TRACER_ALL_TIME] != 0)) {
        pl_tracee_charge(tracer, tracee);
        if (tracee->is_sampled)
            tracee->is_sampled = false;
        else
            pl_tracee_begin_sampling(tracee);
    }
    return any;
}

static void lead_to_rerun(struct pl_tracer *tracer, struct pl_tracee *tracee, const struct pl_stop *stop,
                          pl_thread_state *state)
{
    if (stop->kind == PL_STOP_SYSCALL &&
        pl_rerun_advance(&tracee->rerun, stop->tid, state, tracer->options->log, &tracer->told) &&
        pl_ptrace_detach(stop))
        retire(tracer, tracee);
    else
        pl_ptrace_resume(stop, tracee->rerun.stops_left);
}

static void handle_pause(struct pl_tracer *tracer, struct pl_tracee *tracee, const struct pl_stop *stop)
{
    pl_thread_state state;
    bool native, wanted = tracee->interrupted; /* Any stop cancels an interrupt, and so stands in for it. */
    struct pl_thread_usage usage = tracee->usage;
    uint64_t noticed_ns = pl_now_ns();
    tracee->interrupted = false;
    if (!pl_ptrace_get_state(stop->tid, &state, &native))
        return; /* It was killed, and will report that. */
    pl_thread_probe_usage(&tracee->probe, &usage);
    if (tracer->host)
        tracer->host->catch_up(tracer->host->self);

    if (stop->kind == PL_STOP_EXECUTED)
        pl_rerun_begin(&tracee->rerun, stop->tid, &state, native, tracer->options->log, &tracer->told);
    if (tracee->rerun.stops_left) {
        lead_to_rerun(tracer, tracee, stop, &state);
        return;
    }
    if (wanted && (tracee->is_sampled || tracer->host) && was_working(tracer, tracee, usage, &state)) {
        pl_tracee_sample(tracer, tracee, &state, native, usage.cpu_ns);
        tracee->cpu_at_sample_ns = usage.cpu_ns;
    }
    bool within_call = stop->kind == PL_STOP_CREATED || stop->kind == PL_STOP_EXECUTED;
    bool follow = native && !within_call &&
                  pl_restart_handle(&tracee->restart, tracee->id.pid, stop, &state, call_began_ns(tracee, usage));
    if (follow && tracer->finishing)
        follow = !pl_restart_abandon(&tracee->restart, stop->tid);
    if (follow && tracee->restart.kind == PL_RESTART_WAIT)
        tracer->next_deadline_ns = PL_MIN(tracer->next_deadline_ns, tracee->restart.deadline_ns);

    tracee->usage = usage;
    tracee->runs_at_stop = usage.runs;
    tracee->asleep = false;
    tracee->changed_ns = pl_now_ns();
    bool is_wanted =
        tracer->host ? review_tasks(tracer, tracee) : tracee->until_ns[PL_TRACER_ALL_TIME] > tracee->changed_ns;
    pl_watch_note_resumed(tracer->options->watch, stop, &state, usage.queued_ns, tracee->changed_ns - noticed_ns);
    bool is_detached = !follow && !is_wanted && pl_ptrace_detach(stop);
    if (!is_detached)
        pl_ptrace_resume(stop, follow);
    pl_tracee_finish_sample(tracer, tracee);
    if (is_detached)
        retire(tracer, tracee);
}

void pl_tracer_handle_stop(struct pl_tracer *tracer, const struct pl_stop *stop)
{
    if (stop->kind == PL_STOP_ENDED)
        handle_end(tracer, stop->tid);
    else
        handle_pause(tracer, stop->kind == PL_STOP_EXECUTED ? handle_exec(tracer, stop->tid) : adopt(tracer, stop->tid),
                     stop);
}
