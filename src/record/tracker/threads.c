/* Follows processes and threads: their beginnings, names, mappings and ends. */
#include <stdio.h>

#include "record/tracker/state.h"

/* A child that is traced while it runs exec gains no privileges, and can't be traced by its parent. One that has been
 * sampled this often has other plans. */
enum {
    SAMPLES_BEFORE_STOPPING_A_CHILD = 2
};

uint32_t pl_tracker_list_thread(struct pl_tracker *tracker, struct pl_tracked_thread *thread)
{
    if (!thread->row)
        thread->row = (uint32_t)PL_VEC_PUSH(&tracker->batch->threads, (struct pl_batch_thread){0}) + 1;
    struct pl_batch_thread *row = &tracker->batch->threads.items[thread->row - 1];
    *row = (struct pl_batch_thread){.pid = thread->process->pid, .tid = thread->tid};
    memcpy(row->name, thread->name, sizeof(row->name));
    memcpy(row->process_name, thread->process->name, sizeof(row->process_name));
    thread->listed = true;
    return thread->row;
}

static void forget_program(struct pl_tracker *tracker, struct pl_tracked_process *process)
{
    pl_process_runtimes_close(&process->runtimes);
    pl_process_jit_close(&process->jit, pl_runtimes_sites(tracker->runtimes));
    pl_space_clear(&process->space);
}

static void remove_thread(struct pl_tracker *tracker, struct pl_tracked_thread *thread)
{
    if (!thread->listed)
        pl_tracker_list_thread(tracker, thread);
    struct pl_tracked_process *process = thread->process;
    pl_process_runtimes_thread_ends(&process->runtimes, thread->tid);
    if (!--process->threads) {
        forget_program(tracker, process);
        pl_pid_map_remove(&tracker->processes, process->pid);
        free(process);
    }
    pl_pid_map_remove(&tracker->threads, thread->tid);
    free(thread->inspected.items);
    pl_ids_fini(&thread->branches.sites);
    pl_ids_fini(&thread->branches.ends);
    pl_ids_fini(&thread->path);
    pl_ids_fini(&thread->uncharged);
    free(thread);
}

static struct pl_tracked_thread *add_thread(struct pl_tracker *tracker, struct pl_thread_id id,
                                            const struct pl_tracked_thread *parent)
{
    struct pl_tracked_process *process = pl_pid_map_get(&tracker->processes, id.pid);
    if (!process) {
        process = PL_NEW(struct pl_tracked_process);
        *process = (struct pl_tracked_process){.pid = id.pid, .stale = !parent || parent->process->stale};
        if (parent) {
            pl_space_copy(&process->space, &parent->process->space);
            process->samples_until_stops = SAMPLES_BEFORE_STOPPING_A_CHILD;
            memcpy(process->name, parent->name, sizeof(process->name));
        } else {
            pl_proc_thread_name(id.pid, process->name);
        }
        pl_pid_map_add(&tracker->processes, id.pid, process);
    }
    struct pl_tracked_thread *thread = PL_NEW(struct pl_tracked_thread);
    *thread = (struct pl_tracked_thread){.tid = id.tid, .process = process};
    if (parent)
        memcpy(thread->name, parent->name, sizeof(thread->name));
    else
        pl_proc_thread_name(id.tid, thread->name);
    process->threads++;
    pl_pid_map_add(&tracker->threads, id.tid, thread);
    return thread;
}

struct pl_tracked_thread *pl_tracker_thread(struct pl_tracker *tracker, struct pl_thread_id id,
                                            const struct pl_tracked_thread *parent)
{
    struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, id.tid);
    if (thread && thread->process->pid == id.pid)
        return thread;
    if (thread) /* We missed its end, and the id is in use again. */
        remove_thread(tracker, thread);
    return add_thread(tracker, id, thread == parent ? NULL : parent);
}

struct pl_space *pl_tracker_space(struct pl_tracker *tracker, const struct pl_tracked_thread *thread)
{
    struct pl_tracked_process *process = thread->process;
    if (process->stale)
        pl_space_reload(&process->space, tracker->modules, thread->tid);
    process->stale = false;
    return &process->space;
}

static void on_created(void *self, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct pl_tracker *tracker = self;
    pl_tracker_space(tracker, pl_tracker_thread(tracker, id, pl_pid_map_get(&tracker->threads, parent.tid)));
}

static void on_executed(void *self, pid_t pid)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *first = pl_tracker_thread(tracker, (struct pl_thread_id){pid, pid}, NULL);
    struct pl_tracked_process *process = first->process;
    for (size_t i = tracker->threads.count; i-- && process->threads > 1;) {
        struct pl_tracked_thread *other = tracker->threads.items[i].object;
        if (other->process == process && other != first)
            remove_thread(tracker, other);
    }
    forget_program(tracker, process);
    process->stale = first->listed = first->needed_stop = false;
    process->samples_until_stops = first->row = 0;
    first->copy_end = 0;
}

static void on_named(void *self, struct pl_thread_id id, const char *name)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_tracker_thread(tracker, id, NULL);
    if (!strcmp(thread->name, name))
        return;
    snprintf(thread->name, sizeof(thread->name), "%s", name);
    if (id.tid == id.pid)
        memcpy(thread->process->name, thread->name, sizeof(thread->name));
    thread->listed = false;
    if (thread->row)
        pl_tracker_list_thread(tracker, thread);
}

static void on_mapped(void *self, struct pl_thread_id id, const struct pl_mapping *mapping)
{
    struct pl_tracker *tracker = self;
    pl_space_add(pl_tracker_space(tracker, pl_tracker_thread(tracker, id, NULL)), tracker->modules, id.tid, mapping);
}

static void on_ended(void *self, pid_t tid)
{
    struct pl_tracker *tracker = self;
    struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (thread)
        remove_thread(tracker, thread);
}

static void on_lost_track(void *self)
{
    struct pl_tracker *tracker = self;
    for (size_t i = 0; i < tracker->processes.count; i++)
        ((struct pl_tracked_process *)tracker->processes.items[i].object)->stale = true;
}

static enum pl_stop_need advise(void *self, pid_t tid)
{
    struct pl_tracker *tracker = self;
    const struct pl_tracked_thread *thread = pl_pid_map_get(&tracker->threads, tid);
    if (!thread)
        return PL_STOPS_NEEDLESS;
    struct pl_tracked_process *process = thread->process;
    const struct pl_space *space = pl_tracker_space(tracker, thread);
    if (process->needs_stops_version != space->version)
        process->needs_stops = pl_runtimes_need_stops(tracker->runtimes, space);
    process->needs_stops_version = space->version;
    if (!process->needs_stops)
        return PL_STOPS_NEEDLESS;
    return process->samples_until_stops ? PL_STOPS_NOT_YET : thread->needed_stop ? PL_STOPS_NEEDED : PL_STOPS_LIKELY;
}

static uint64_t copy_end(void *self, pid_t tid)
{
    const struct pl_tracked_thread *thread = pl_pid_map_get(&((struct pl_tracker *)self)->threads, tid);
    return thread ? thread->copy_end : 0;
}

struct pl_stop_advisor pl_tracker_advisor(struct pl_tracker *tracker)
{
    return (struct pl_stop_advisor){advise, tracker, copy_end};
}

void pl_tracker_remove_threads(struct pl_tracker *tracker)
{
    while (tracker->threads.count)
        remove_thread(tracker, tracker->threads.items[tracker->threads.count - 1].object);
}

void pl_tracker_hook_threads(struct pl_sink *sink)
{
    sink->created = on_created;
    sink->executed = on_executed;
    sink->named = on_named;
    sink->mapped = on_mapped;
    sink->ended = on_ended;
    sink->lost_track = on_lost_track;
}
