/* Threads that have long been asleep, and that no round looks at.
 *
 * A process's CPU clock is the sum of its threads', to the nanosecond. While it gains no more than the active threads
 * do, no parked one can have run. So one system call stands for hundreds of looks. */
#include "capture/watch/watched.h"

#include "base/clock.h"

#define CHECK_EVERY_NS (5 * PL_MS)
/* Each thread and each process puts the next check off by this much, which keeps checks under 0.4% of a CPU. */
#define CHECK_DELAY_PER_THREAD_NS (70 * PL_US)
#define CHECK_DELAY_PER_PROCESS_NS (150 * PL_US)
/* The same for sweeps, at 5%. */
#define SWEEP_DELAY_PER_THREAD_NS (40 * PL_US)
#define BLIND_SWEEP_EVERY_NS (250 * PL_MS)

void pl_parked_add(struct pl_watch *watch, struct pl_watched *thread)
{
    thread->parked = true;
    PL_VEC_PUSH(&thread->process->parked, thread);
    watch->parked_count++;
}

/* Read before the looks, the clock can't hold time that an active thread has used and they don't show. */
void pl_parked_read_clocks(struct pl_watch *watch)
{
    for (size_t i = 0; i < watch->processes.count; i++) {
        struct pl_watched_process *process = watch->processes.items[i].object;
        if (process->parked.count)
            process->clock_ns = pl_scheduling_process_cpu_ns(process->pid);
    }
}

static void sweep(struct pl_watch *watch, struct pl_watched_process *process, uint64_t now_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->parked.count; i++) {
        struct pl_watched *thread = process->parked.items[i];
        struct pl_thread_usage before = thread->usage;
        if (!thread->gone && pl_watched_read_usage(thread) && !memcmp(&before, &thread->usage, sizeof(before))) {
            process->parked.items[kept++] = thread;
            continue;
        }
        if (!thread->gone)
            pl_waits_extend(thread, process->quiet_ns);
        thread->parked = thread->asleep = false;
        thread->changed_ns = now_ns;
        PL_VEC_PUSH(&watch->active, thread);
        watch->parked_count--;
    }
    process->parked.count = kept;
    process->swept_ns = process->quiet_ns = now_ns;
}

static int64_t unseen_cpu_ns(const struct pl_watched_process *process)
{
    return (int64_t)(process->clock_ns - process->seen_cpu_ns);
}

void pl_parked_wake_stirred(struct pl_watch *watch, bool saw_all, uint64_t now_ns)
{
    uint64_t delay_ns = 0;
    for (size_t i = 0; i < watch->processes.count; i++) {
        struct pl_watched_process *process = watch->processes.items[i].object;
        if (!process->parked.count)
            continue;
        delay_ns += CHECK_DELAY_PER_PROCESS_NS + CHECK_DELAY_PER_THREAD_NS * process->threads;
        bool can_tell = saw_all && process->clock_ns;
        uint64_t rest_ns = SWEEP_DELAY_PER_THREAD_NS * process->parked.count;
        if (can_tell && unseen_cpu_ns(process) <= process->unseen_cpu_ns) {
            process->quiet_ns = now_ns;
        } else if (now_ns - process->swept_ns >= (can_tell ? rest_ns : PL_MAX(rest_ns, BLIND_SWEEP_EVERY_NS))) {
            sweep(watch, process, now_ns);
            if (can_tell) /* What is left was used by threads that have ended. */
                process->unseen_cpu_ns = PL_MAX(process->unseen_cpu_ns, unseen_cpu_ns(process));
        }
    }
    watch->next_check_ns = now_ns + PL_MAX(delay_ns, CHECK_EVERY_NS);
}
