/* Which threads there are, from what the engine reports. */
#include "capture/watch/watched.h"

#include "base/clock.h"

static struct pl_watched *add_thread(struct pl_watch *watch, struct pl_thread_id id, bool is_new)
{
    struct pl_watched *thread = pl_pid_map_get(&watch->threads, id.tid);
    if (thread && thread->id.pid == id.pid)
        return thread;
    if (thread)
        pl_watched_retire(watch, thread);
    struct pl_watched_process *process = pl_pid_map_get(&watch->processes, id.pid);
    if (!process) {
        process = PL_NEW(struct pl_watched_process);
        *process = (struct pl_watched_process){.pid = id.pid, .unseen_cpu_ns = INT64_MIN};
        pl_pid_map_add(&watch->processes, id.pid, process);
    }
    process->threads++;

    uint64_t now_ns = pl_now_ns();
    thread = PL_NEW(struct pl_watched);
    *thread = (struct pl_watched){.id = id, .process = process, .changed_ns = now_ns};
    pl_thread_probe_init(&thread->probe, id.tid);
    if (!is_new)
        pl_watched_read_usage(thread);
    pl_waits_begin(thread, now_ns);
    pl_pid_map_add(&watch->threads, id.tid, thread);
    PL_VEC_PUSH(&watch->active, thread);
    return thread;
}

bool pl_watched_read_usage(struct pl_watched *thread)
{
    uint64_t before_ns = thread->usage.cpu_ns;
    bool alive = pl_thread_probe_usage(&thread->probe, &thread->usage);
    thread->process->seen_cpu_ns += thread->usage.cpu_ns - before_ns;
    return alive;
}

void pl_watched_retire(struct pl_watch *watch, struct pl_watched *thread)
{
    if (thread->gone)
        return;
    pl_waits_settle(watch, thread, true);
    pl_pid_map_remove(&watch->threads, thread->id.tid);
    pl_thread_probe_fini(&thread->probe);
    thread->gone = watch->has_gone = true;
}

/* Returns how many are left. */
static size_t free_retired(struct pl_watched **threads, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct pl_watched *thread = threads[i];
        if (!thread->gone) {
            threads[kept++] = thread;
            continue;
        }
        thread->process->threads--;
        free(thread->sightings.items);
        free(thread->visits.items);
        free(thread);
    }
    return kept;
}

void pl_watch_free_retired(struct pl_watch *watch)
{
    if (!watch->has_gone)
        return;
    watch->has_gone = false;
    watch->active.count = free_retired(watch->active.items, watch->active.count);
    watch->parked_count = 0;
    for (size_t i = watch->processes.count; i--;) {
        struct pl_watched_process *process = watch->processes.items[i].object;
        watch->parked_count += process->parked.count = free_retired(process->parked.items, process->parked.count);
        if (!process->threads) {
            pl_pid_map_remove(&watch->processes, process->pid);
            free(process->parked.items);
            free(process);
        }
    }
}

static void on_created(void *self, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct pl_watch *watch = self;
    watch->sink->created(watch->sink->self, id, parent);
    add_thread(watch, id, parent.tid);
}

/* Whichever thread ran it has the process's id now, with its own books, and the others are gone. */
static void on_executed(void *self, pid_t pid)
{
    struct pl_watch *watch = self;
    const struct pl_watched_process *process = pl_pid_map_get(&watch->processes, pid);
    struct pl_watched *first = pl_pid_map_get(&watch->threads, pid);
    if (first)
        pl_watched_retire(watch, first);
    for (size_t i = process && process->threads > 1 ? watch->threads.count : 0; i--;) {
        struct pl_watched *thread = watch->threads.items[i].object;
        if (thread->process == process)
            pl_watched_retire(watch, thread);
    }
    watch->sink->executed(watch->sink->self, pid);
    add_thread(watch, (struct pl_thread_id){pid, pid}, false)->process->unseen_cpu_ns = INT64_MIN;
}

static void on_ended(void *self, pid_t tid)
{
    struct pl_watch *watch = self;
    struct pl_watched *thread = pl_pid_map_get(&watch->threads, tid);
    if (thread)
        pl_watched_retire(watch, thread);
    watch->sink->ended(watch->sink->self, tid);
}

static bool on_sampled(void *self, const struct pl_raw_sample *sample)
{
    struct pl_watch *watch = self;
    bool fits = watch->sink->sampled(watch->sink->self, sample);
    if (!sample->is_trial && watch->options->with_waits) {
        struct pl_watched *thread = add_thread(watch, sample->thread, false);
        PL_VEC_PUSH(&thread->visits,
                    (struct pl_visit){sample->time_ns,
                                      watch->waits->place(watch->waits->self, sample->thread.tid, PL_PLACE_SAMPLED)});
    }
    return fits;
}

static void on_named(void *self, struct pl_thread_id id, const char *name)
{
    const struct pl_sink *sink = ((struct pl_watch *)self)->sink;
    sink->named(sink->self, id, name);
}

static void on_mapped(void *self, struct pl_thread_id id, const struct pl_mapping *mapping)
{
    const struct pl_sink *sink = ((struct pl_watch *)self)->sink;
    sink->mapped(sink->self, id, mapping);
}

static void on_charged(void *self, pid_t tid, uint64_t cpu_ns)
{
    const struct pl_sink *sink = ((struct pl_watch *)self)->sink;
    sink->charged(sink->self, tid, cpu_ns);
}

static void on_lost_samples(void *self, uint64_t count)
{
    const struct pl_sink *sink = ((struct pl_watch *)self)->sink;
    sink->lost_samples(sink->self, count);
}

static void on_lost_track(void *self)
{
    const struct pl_sink *sink = ((struct pl_watch *)self)->sink;
    sink->lost_track(sink->self);
}

struct pl_watch *pl_watch_new(const struct pl_engine_options *options, const struct pl_sink *sink,
                              const struct pl_wait_sink *waits)
{
    struct pl_watch *watch = PL_NEW(struct pl_watch);
    *watch = (struct pl_watch){
        .options = options,
        .sink = sink,
        .waits = waits,
        .front = {on_created, on_executed, on_named, on_mapped, on_ended, on_sampled, on_charged, on_lost_samples,
                  on_lost_track, watch},
        .random = {pl_now_ns()},
        .period_ns = PL_SECOND / options->rate_hz,
        .lively_ns = pl_now_ns(),
        .cpu_count = pl_scheduling_cpu_count(),
    };
    return watch;
}

void pl_watch_free(struct pl_watch *watch)
{
    if (!watch)
        return;
    pl_watch_settle(watch, true);
    free(watch->threads.items);
    free(watch->processes.items);
    free(watch->active.items);
    free(watch->blames.items);
    free(watch);
}

const struct pl_sink *pl_watch_sink(struct pl_watch *watch)
{
    return &watch->front;
}

void pl_watch_settle(struct pl_watch *watch, bool last)
{
    for (size_t i = watch->threads.count; i--;) {
        struct pl_watched *thread = watch->threads.items[i].object;
        if (last)
            pl_watched_retire(watch, thread);
        else
            pl_waits_settle(watch, thread, false);
    }
    pl_watch_free_retired(watch);
}
