/* The perf engine. The kernel copies each sample's registers and the top of its stack, and the target never waits
 * for us; but see handover.h. */
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/table.h"
#include "capture/attach.h"
#include "capture/let_go.h"
#include "capture/perf/audit.h"
#include "capture/perf/crowd.h"
#include "capture/perf/events.h"
#include "capture/perf/handover.h"
#include "capture/perf/records.h"
#include "capture/perf/weigher.h"
#include "capture/roster.h"

#define EVENT_DRAIN_NS (5 * PL_MS)

struct engine {
    struct pl_engine_options options; /* With a roster, its sink is that one's. */
    struct pl_roster *roster;         /* Or NULL. */
    bool on_cpus;                     /* The events are, rather than on threads. */
    struct pl_perf_events *events;
    struct pl_handover *handover;
    struct pl_tracer *tracer;  /* The handover's. */
    struct pl_weigher weigher; /* With an event. The handover then gets no thread, and the tracer stays idle. */
    struct pl_audit audit;
    PL_VEC(struct pollfd) watched;

    struct pl_crowd crowd;
    bool crowded;
    bool sparse; /* In a crowd, and while the tracer takes all the samples. */
    uint64_t began_ns, next_turn_ns;
    PL_TABLE(uint32_t) inheritors; /* While attaching: threads that got their parent's events. */
    bool attaching;
};

static void consider(struct engine *engine, struct pl_thread_id thread)
{
    if (!engine->options.event)
        pl_handover_consider(engine->handover, thread);
}

static const struct pl_sink *sink_for(struct engine *engine, uint64_t type, bool among_samples)
{
    if (engine->options.event)
        return among_samples && (type == PERF_RECORD_SAMPLE || type == PERF_RECORD_LOST) ? &engine->weigher.sink
                                                                                         : engine->options.sink;
    return type == PERF_RECORD_SAMPLE ? pl_handover_sink(engine->handover) : engine->options.sink;
}

static void on_record(void *self, struct pl_bytes record, bool among_samples)
{
    struct engine *engine = self;
    uint64_t type = pl_bytes_uint_at(record, 0, 4);
    pid_t tid = (pid_t)pl_bytes_uint_at(record, 16, 4); /* In a fork or an exit. */
    if (type == PERF_RECORD_FORK && engine->attaching)
        PL_TABLE_INTERN(&engine->inheritors, (uint32_t)tid);
    if (type == PERF_RECORD_EXIT)
        pl_handover_thread_ends(engine->handover, tid);
    pid_t pid = (pid_t)pl_bytes_uint_at(record, 8, 4);
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_MMAP2)
        consider(engine,
                 (struct pl_thread_id){pid, type == PERF_RECORD_FORK ? tid : (pid_t)pl_bytes_uint_at(record, 12, 4)});
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        pl_crowd_count(&engine->crowd, type == PERF_RECORD_FORK ? 1 : -1);
    if (engine->next_turn_ns == PL_NEVER) /* The first timer is on by now. */
        engine->next_turn_ns = pl_now_ns() + 15 * PL_SECOND / engine->options.rate_hz;
    pl_perf_record_report(record, among_samples, sink_for(engine, type, among_samples));
}

static void drain(void *self)
{
    struct engine *engine = self;
    pl_perf_rings_drain(pl_perf_events_rings(engine->events), on_record, engine);
}

static int take_thread(void *self, struct pl_thread_id thread)
{
    struct engine *engine = self;
    drain(engine);
    pl_crowd_count(&engine->crowd, 1);
    consider(engine, thread);
    uint32_t tid = (uint32_t)thread.tid;
    return PL_TABLE_FIND(&engine->inheritors, &tid, sizeof(tid)) != PL_NO_ID
               ? 0
               : pl_perf_events_add(engine->events, thread.tid);
}

static int take_member(void *self, struct pl_thread_id thread)
{
    struct engine *engine = self;
    consider(engine, thread);
    return pl_perf_events_add(engine->events, thread.tid);
}

static bool release_member(void *self, struct pl_thread_id thread, bool is_first_call)
{
    struct engine *engine = self;
    if (is_first_call)
        pl_handover_thread_ends(engine->handover, thread.tid);
    return pl_let_go(engine->tracer, thread);
}

/* A thread's events can't be taken from it alone: they are its ancestor's, or its descendants' too. */
static void release_all_members(void *self)
{
    struct engine *engine = self;
    pl_perf_events_remove_all(engine->events);
    drain(engine);
}

static struct pl_error *explain_machine(int number)
{
    struct pl_error *err = pl_error_system(number, "perf_event_open");
    if (number == EACCES)
        return pl_error_advise(err, "it takes root or CAP_PERFMON, so use sudo, or --cgroup for your own processes");
    return pl_error_advise(err, "`plateau doctor` says what would help");
}

static struct pl_error *take_group(struct engine *engine)
{
    int cpus_refusal = pl_perf_events_add_cpus(engine->events, pl_roster_cgroup(engine->roster));
    if (cpus_refusal && engine->options.whole_machine)
        return engine->options.event && cpus_refusal != EACCES ? pl_perf_events_explain(engine->events, cpus_refusal)
                                                               : explain_machine(cpus_refusal);
    engine->on_cpus = !cpus_refusal;
    struct pl_roster_engine hooks = {.catch_up = drain, .release = release_member, .self = engine};
    int number = 0;
    if (!engine->on_cpus) {
        hooks.take = take_member;
        hooks.release_all = release_all_members;
        number = pl_perf_events_make_rings(engine->events);
    }
    pid_t refuser;
    if (!number)
        number = pl_roster_start(engine->roster, hooks, &refuser);
    if (number)
        return pl_perf_events_explain(engine->events, number);
    if (cpus_refusal)
        pl_log(engine->options.log, PL_LOG_NOTE, "a process that is moved in will be noticed a moment late, because %s",
               cpus_refusal == EACCES   ? "perf events on a cgroup take root or CAP_PERFMON"
               : cpus_refusal == ENOENT ? "perf events go by another cgroup tree than this one"
                                        : "this kernel refuses perf events on a cgroup");
    return NULL;
}

static struct pl_error *take_process(struct engine *engine)
{
    const struct pl_engine_options *options = &engine->options;
    engine->attaching = !options->launched;
    int number = options->launched ? pl_perf_events_add(engine->events, options->pid)
                                   : pl_attach_all(options, take_thread, engine);
    engine->attaching = false;
    return number ? pl_perf_events_explain(engine->events, number) : NULL;
}

static void engine_close(void *self)
{
    struct engine *engine = self;
    pl_handover_free(engine->handover);
    pl_perf_events_free(engine->events);
    pl_roster_close(engine->roster);
    free(engine->watched.items);
    PL_TABLE_FINI(&engine->inheritors);
    free(engine);
}

enum {
    WATCH_STOP,
    WATCH_TRACER,
    WATCH_RINGS
};

static struct pl_error *engine_open(const struct pl_engine_options *options, void **out)
{
    struct pl_roster *roster = NULL;
    if (pl_roster_is_needed(options))
        PL_TRY(pl_roster_open(options, &roster));
    struct engine *engine = PL_NEW(struct engine);
    *engine = (struct engine){
        .options = *options,
        .roster = roster,
        .events = pl_perf_events_new(options->rate_hz, options->launched),
        .audit = pl_audit_begin(roster ? 0 : options->pid),
        .next_turn_ns = PL_NEVER,
    };
    if (roster)
        engine->options.sink = pl_roster_sink(roster);
    engine->handover = pl_handover_new(&engine->options, drain, engine);
    engine->tracer = pl_handover_tracer(engine->handover);
    pl_crowd_init(&engine->crowd, options->has_priority);
    if (options->flush_ns)
        pl_perf_events_spare_memory(engine->events);
    if (options->event) {
        pl_weigher_init(&engine->weigher, &engine->options);
        pl_perf_events_count(engine->events, engine->weigher.event, options->event_period, options->stack_copy_size);
    }
    struct pl_error *err = roster ? take_group(engine) : take_process(engine);
    if (err) {
        engine_close(engine);
        return err;
    }
    if (!pl_perf_events_sample_kernel(engine->events) && options->event)
        pl_log(options->log, PL_LOG_NOTE, "%s inside system calls are left out: those take root or CAP_PERFMON",
               options->event);
    else if (!pl_perf_events_sample_kernel(engine->events))
        pl_handover_expect_no_kernel_samples(engine->handover);
    engine->began_ns = pl_now_ns();
    engine->sparse = engine->crowded = !options->event && pl_crowd_is_here(&engine->crowd);
    if (!options->launched)
        pl_perf_events_start(engine->events, engine->sparse);
    if (!options->event)
        pl_handover_work(engine->handover, engine->crowded);

    const struct pl_perf_rings *rings = pl_perf_events_rings(engine->events);
    PL_VEC_PUSH(&engine->watched, (struct pollfd){options->stop_fd, POLLIN, 0});
    PL_VEC_PUSH(&engine->watched, (struct pollfd){-1, POLLIN, 0});
    for (size_t i = 0; i < rings->rings.count; i++)
        PL_VEC_PUSH(&engine->watched, (struct pollfd){rings->rings.items[i].fd, POLLIN, 0});
    *out = engine;
    return NULL;
}

/* Our own timer wakes us at no cost to the target, as the kernel's wake-up doesn't. Early on we come often, so that
 * a deep stack is noticed before it has cost a large share of the samples. */
static uint64_t drain_interval_ns(const struct engine *engine, uint64_t now_ns)
{
    uint64_t period_ns = PL_SECOND / engine->options.rate_hz;
    uint64_t most_ns = pl_perf_events_ring_time_ns(engine->events) / 4;
    if (engine->options.event) /* The rings wake us, unless the thread that owns them has ended. */
        return EVENT_DRAIN_NS;
    if (engine->crowded)
        return most_ns;
    return PL_MAX(period_ns, PL_MIN((now_ns - engine->began_ns) / 50, most_ns));
}

/* Without waits, the watch only finds hidden system time. In a long run it can do that whenever we are awake anyway. */
static uint64_t next_watch_ns(const struct engine *engine)
{
    return engine->options.flush_ns && !engine->options.with_waits ? PL_NEVER : pl_watch_next_ns(engine->options.watch);
}

/* Returns false if the recording is to end. */
static bool wait_for_work(struct engine *engine, uint64_t until_ns)
{
    uint64_t now_ns = pl_now_ns(),
             deadlines[] = {now_ns + drain_interval_ns(engine, now_ns), pl_tracer_next_ns(engine->tracer),
                            next_watch_ns(engine), engine->roster ? pl_roster_next_ns(engine->roster) : PL_NEVER};
    for (size_t i = 0; i < PL_COUNT(deadlines); i++)
        until_ns = PL_MIN(until_ns, deadlines[i]);
    struct pollfd *watched = engine->watched.items;
    watched[WATCH_TRACER].fd = pl_tracer_fd(engine->tracer);
    struct timespec timeout = pl_timespec(pl_excess(until_ns, now_ns));
    ppoll(watched, engine->watched.count, &timeout, NULL);
    if (pl_excess(pl_now_ns(), until_ns) > pl_perf_events_ring_time_ns(engine->events) / 4)
        pl_crowd_note_delay(&engine->crowd);
    for (size_t i = WATCH_RINGS; i < engine->watched.count; i++) {
        if (watched[i].revents & POLLHUP) /* The ring's own thread has ended; others may still write to it. */
            watched[i].fd = -1;
    }
    return !watched[WATCH_STOP].revents;
}

static void choose_timer(struct engine *engine)
{
    engine->crowded = pl_crowd_is_here(&engine->crowd);
    bool sparse = engine->crowded || pl_handover_has_all(engine->handover);
    if (sparse != engine->sparse || pl_now_ns() >= engine->next_turn_ns)
        engine->next_turn_ns = pl_perf_events_change_timer(engine->events, sparse);
    engine->sparse = sparse;
    if (pl_crowd_is_news(&engine->crowd))
        pl_log(engine->options.log, PL_LOG_NOTE,
               "while far more threads want to run than there are CPUs, sampling slows to 1/%d of the rate; "
               "times stay true",
               PL_PERF_SPARSE_FACTOR);
}

/* Bursts leave no time for modesty, so the thread keeps what priority it has. */
static bool run_counter(struct engine *engine, uint64_t until_ns)
{
    bool going = true;
    while (going && pl_now_ns() < until_ns) {
        going = wait_for_work(engine, until_ns);
        drain(engine);
        if (going && engine->roster)
            pl_roster_work(engine->roster);
    }
    if (going)
        return true;
    pl_perf_events_stop(engine->events);
    drain(engine);
    pl_weigher_finish(&engine->weigher, pl_perf_events_lost(engine->events), pl_perf_events_copy_size(engine->events));
    return false;
}

static bool engine_run(void *self, uint64_t until_ns, uint64_t *cpu_ns)
{
    struct engine *engine = self;
    *cpu_ns = 0;
    if (engine->options.event)
        return run_counter(engine, until_ns);
    bool going = true;
    while (going && pl_now_ns() < until_ns) {
        going = wait_for_work(engine, until_ns);
        drain(engine);
        pl_crowd_choose_priority(&engine->crowd, engine->roster || !engine->options.launched);
        if (going && engine->roster)
            pl_roster_work(engine->roster);
        if (going)
            pl_watch_work(engine->options.watch);
        pl_handover_work(engine->handover, engine->crowded);
        going = going && pl_tracer_work(engine->tracer, engine->watched.items[WATCH_TRACER].revents);
        if (going && engine->next_turn_ns != PL_NEVER)
            choose_timer(engine);
    }
    if (!going)
        pl_perf_events_stop(engine->events);
    if (engine->on_cpus) /* Their count may include idle time, and our own. */
        *cpu_ns = pl_roster_sampled_ns(engine->roster);
    else if (!going || !engine->crowded) /* It visits every thread. */
        *cpu_ns = pl_audit_cpu_ns(&engine->audit, pl_perf_events_cpu_ns(engine->events), !going);
    drain(engine);
    if (!going) {
        pl_tracer_finish(engine->tracer);
        return false;
    }
    pl_tracer_settle(engine->tracer);
    *cpu_ns = pl_excess(*cpu_ns, pl_handover_unclaimed_ns(engine->handover));
    return true;
}

const struct pl_engine_type pl_engine_perf = {"perf", engine_open, engine_run, engine_close};
