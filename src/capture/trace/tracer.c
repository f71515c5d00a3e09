/* When the tracer looks at threads, and which it interrupts. */
#include "capture/trace/tracee.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"

#define SETTLE_EVERY_NS (100 * PL_MS)
#define SPIN_NS (50 * PL_US)
#define FINISH_WITHIN_NS (250 * PL_MS)
#define SEARCH_DELAY_PER_TRACEE_NS (120 * PL_US)
#define FULL_RATE_NS (500 * PL_MS)
#define STARVED_NS (30 * PL_MS)
#define LATE_NS (300 * PL_US)
#define MODEST_PERIOD_NS PL_MS
enum {
    LOWER_RATE_FACTOR = 4,
    MOST_SKIPPED_SPINS = 16,
    MANY_TRACEES = 64,
    FEW_EXPECTED = 16,
    FEW_FOR_EACH_CPU = 12,
    CROWD_STOPS_WITHIN_MS = 1
};

struct pl_tracer *pl_tracer_new(const struct pl_engine_options *options, const struct pl_tracer_host *host)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    struct pl_tracer *tracer = PL_NEW(struct pl_tracer);
    *tracer = (struct pl_tracer){
        .options = options,
        .sink = options->sink,
        .host = host,
        .stops_fd = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC),
        .period_ns = PL_SECOND / options->rate_hz,
        .next_deadline_ns = PL_NEVER,
        .next_search_ns = PL_NEVER,
        .random = {pl_now_ns()},
        .cpu_count = pl_scheduling_cpu_count(),
    };
    return tracer;
}

static struct pl_tracee *tracee_at(const struct pl_tracer *tracer, size_t index)
{
    return tracer->tracees.items[index].object;
}

static void remove_all(struct pl_tracer *tracer)
{
    while (tracer->tracees.count)
        pl_tracee_remove(tracer, tracee_at(tracer, tracer->tracees.count - 1));
}

void pl_tracer_free(struct pl_tracer *tracer)
{
    if (!tracer)
        return;
    remove_all(tracer);
    free(tracer->tracees.items);
    pl_ids_fini(&tracer->expected);
    pl_ids_fini(&tracer->reaped);
    pl_ids_fini(&tracer->told);
    pl_buffer_fini(&tracer->copy);
    if (tracer->own_probe.tid)
        pl_thread_probe_fini(&tracer->own_probe);
    pl_close_cleanup(&tracer->stops_fd);
    free(tracer);
}

int pl_tracer_hold_for(struct pl_tracer *tracer, struct pl_thread_id thread, enum pl_tracer_task task,
                       uint64_t until_ns)
{
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, thread.tid);
    if (!tracee) {
        int number = pl_tracer_seize(tracer, &thread);
        if (number)
            return number;
        tracee = pl_tracee_add(tracer, thread);
        tracer->next_tick_ns = pl_now_ns();
        if (!tracer->host && !tracer->options->launched)
            pl_tracee_begin_sampling(tracee);
    }
    tracee->until_ns[task] = until_ns;
    if (task == PL_TRACER_ALL_TIME)
        tracer->full_rate_until_ns = pl_now_ns() + FULL_RATE_NS;
    return 0;
}

int pl_tracer_take_over(struct pl_tracer *tracer, struct pl_thread_id thread, uint64_t until_ns)
{
    int number = pl_tracer_hold(tracer, thread, until_ns);
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, thread.tid);
    if (tracee && !tracee->is_sampled) {
        pl_tracee_charge(tracer, tracee);
        pl_tracee_begin_sampling(tracee);
    }
    return number;
}

uint64_t pl_tracer_period_ns(const struct pl_tracer *tracer)
{
    return (tracer->period_ns + tracer->restraint_ns) *
           (!tracer->host || pl_now_ns() < tracer->full_rate_until_ns ? 1 : LOWER_RATE_FACTOR);
}

bool pl_tracer_is_holding(const struct pl_tracer *tracer, pid_t tid)
{
    return pl_pid_map_get(&tracer->tracees, tid);
}

bool pl_tracer_is_sampling(const struct pl_tracer *tracer, pid_t tid)
{
    const struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, tid);
    return tracee && tracee->is_sampled;
}

int pl_tracer_fd(const struct pl_tracer *tracer)
{
    return tracer->tracees.count ? tracer->stops_fd : -1;
}

uint64_t pl_tracer_next_ns(const struct pl_tracer *tracer)
{
    return tracer->tracees.count ? PL_MIN(tracer->next_tick_ns, tracer->next_deadline_ns) : PL_NEVER;
}

static bool is_starved(const struct pl_tracer *tracer)
{
    return !tracer->host && !tracer->finishing && pl_excess(pl_now_ns(), tracer->next_tick_ns) > STARVED_NS;
}

static void handle_any(struct pl_tracer *tracer)
{
    tracer->next_search_ns = PL_NEVER;
    /* Bounded, so that a storm of signals can't keep us from sampling. Each later stop brings a new notice. */
    struct pl_stop stop;
    for (size_t left = tracer->tracees.count + 64; !tracer->target_ended && pl_ptrace_peek(0, &stop);) {
        pl_tracer_handle_stop(tracer, &stop);
        if (!--left || is_starved(tracer)) {
            kill(getpid(), SIGCHLD);
            break;
        }
    }
}

/* Returns false if the notice isn't from a thread that we interrupted. */
static bool handle_expected(struct pl_tracer *tracer, uint32_t notifier)
{
    bool was_expected = false;
    size_t kept = 0;
    for (size_t i = 0; i < tracer->expected.count; i++) {
        uint32_t tid = tracer->expected.items[i];
        struct pl_stop stop;
        if (pl_ptrace_peek((pid_t)tid, &stop))
            pl_tracer_handle_stop(tracer, &stop);
        const struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, (pid_t)tid);
        if (tracee && tracee->interrupted)
            tracer->expected.items[kept++] = tid;
        was_expected |= tid == notifier;
    }
    tracer->expected.count = kept;
    return was_expected;
}

/* Asking for any thread's stop makes the kernel go through them all, which with hundreds costs more than the sample.
 * So after a stop that we caused, the search is put off. Notices merge, and another thread's stop may hide behind it:
 * the next look finds that, or else the search. */
static void handle_stops(struct pl_tracer *tracer)
{
    struct signalfd_siginfo notice = {0};
    bool noticed = TEMP_FAILURE_RETRY(read(tracer->stops_fd, &notice, sizeof(notice))) > 0;
    bool is_selective = tracer->tracees.count > MANY_TRACEES && tracer->expected.count <= FEW_EXPECTED;
    if (!is_selective)
        tracer->expected.count = 0;
    if (!is_selective || pl_now_ns() >= tracer->next_search_ns || (noticed && !handle_expected(tracer, notice.ssi_pid)))
        handle_any(tracer);
    else if (noticed && tracer->next_search_ns == PL_NEVER)
        tracer->next_search_ns = pl_now_ns() + SEARCH_DELAY_PER_TRACEE_NS * tracer->tracees.count;
}

/* By id: a search would keep finding a launched process that has ended. */
static void handle_each(struct pl_tracer *tracer)
{
    struct pl_stop stop;
    for (size_t i = tracer->tracees.count; i--;) {
        if (i < tracer->tracees.count && pl_ptrace_peek(tracer->tracees.items[i].id, &stop))
            pl_tracer_handle_stop(tracer, &stop);
    }
}

/* Returns whether it interrupted the thread. */
static bool look_at(struct pl_tracer *tracer, struct pl_tracee *tracee, const struct pl_look *look)
{
    struct pl_thread_usage before = tracee->usage;
    if (tracee->interrupted || (!tracee->is_sampled && !tracer->host))
        return false;
    tracee->usage = look->usage;
    bool counted = tracee->usage.runs; /* Some kernels don't. */
    tracee->was_asleep = tracee->asleep;
    tracee->asleep = look->asleep;
    tracee->looked_ns = tracer->tick_ns;
    if (counted && tracee->was_asleep && tracee->usage.runs == before.runs) {
        tracee->asleep = true; /* If it has been woken, it is still where it waited. */
        return false;
    }
    if (!tracee->asleep && (!counted || tracee->usage.runs != tracee->runs_at_stop)) {
        tracee->interrupted = pl_ptrace_interrupt(tracee->id.tid);
        if (!tracee->interrupted && tracer->host) { /* A thread that we don't trace has run exec, and has its id now. */
            pl_tracee_remove_replaced(tracer, tracee);
            return false;
        }
    }
    if (counted || !tracee->asleep || !tracee->was_asleep || tracee->usage.cpu_ns != before.cpu_ns)
        tracee->changed_ns = tracee->asleep ? pl_now_ns() : tracer->tick_ns;
    return tracee->interrupted;
}

/* Sleeping until the thread stops would add our own wake-up to the time that it stands still. But a thread that needs
 * our CPU, or a busy one, can't stop meanwhile; so after each spin in vain, more are left out. */
static void await_stop(struct pl_tracer *tracer, pid_t tid)
{
    if (tracer->skipped_spins < tracer->vain_spins) {
        tracer->skipped_spins++;
        return;
    }
    tracer->skipped_spins = 0;
    struct pl_stop stop;
    for (uint64_t until_ns = pl_now_ns() + SPIN_NS; pl_now_ns() < until_ns;) {
        if (pl_ptrace_peek(tid, &stop)) {
            tracer->vain_spins = 0;
            pl_tracer_handle_stop(tracer, &stop);
            return;
        }
    }
    tracer->vain_spins += tracer->vain_spins < MOST_SKIPPED_SPINS;
}

static bool on_look(void *self, const struct pl_look *look)
{
    struct pl_tracer *tracer = self;
    struct pl_tracee *tracee = pl_pid_map_get(&tracer->tracees, look->thread.tid);
    tracer->running += tracee ? tracee->interrupted : !look->asleep;
    if (tracee && tracee->is_sampled)
        tracer->full_rate_until_ns = tracer->tick_ns + FULL_RATE_NS;
    if (look->stopped)
        tracer->next_search_ns = 0;
    if (tracee && look_at(tracer, tracee, look)) {
        PL_VEC_PUSH(&tracer->expected, (uint32_t)look->thread.tid);
        if (++tracer->running < tracer->cpu_count)
            await_stop(tracer, look->thread.tid);
    }
    return ++tracer->looks % 16 || !is_starved(tracer);
}

static void tick(struct pl_tracer *tracer, uint64_t now_ns)
{
    tracer->tick_ns = now_ns;
    tracer->looks = tracer->running = 0;
    pl_watch_round(tracer->options->watch, &(struct pl_watch_observer){on_look, tracer});
}

/* When so many threads want the CPU that we hardly get it, looking at each carefully would take us seconds. But a
 * thread that is interrupted stops competing, so stopping all that are runnable buys the time to sample them. */
static void sweep_crowd(struct pl_tracer *tracer)
{
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        struct pl_tracee *tracee = tracee_at(tracer, i);
        if (tracee->interrupted || !tracee->is_sampled || !pl_thread_probe_is_runnable(&tracee->probe))
            continue;
        tracee->looked_ns = 0;
        tracee->interrupted = pl_ptrace_interrupt(tracee->id.tid);
    }
    poll(NULL, 0, CROWD_STOPS_WITHIN_MS);
    handle_each(tracer);
}

static void end_overdue_waits(struct pl_tracer *tracer, uint64_t now_ns)
{
    tracer->next_deadline_ns = PL_NEVER;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        const struct pl_tracee *tracee = tracee_at(tracer, i);
        if (tracee->restart.kind != PL_RESTART_WAIT)
            continue;
        if (tracee->restart.deadline_ns > now_ns)
            tracer->next_deadline_ns = PL_MIN(tracer->next_deadline_ns, tracee->restart.deadline_ns);
        else if (tracee->restart.entered)
            pl_ptrace_interrupt(tracee->id.tid);
    }
}

/* Whether it has waited for a CPU since the last tick, or may have. A hypervisor makes ticks late too, but at random.
 */
static bool was_queued(struct pl_tracer *tracer)
{
    uint64_t before_ns = tracer->own_usage.queued_ns;
    if (!tracer->own_probe.tid)
        pl_thread_probe_init(&tracer->own_probe, gettid());
    return !pl_thread_probe_usage(&tracer->own_probe, &tracer->own_usage) || !tracer->own_usage.runs ||
           tracer->own_usage.queued_ns - before_ns > LATE_NS / 2;
}

/* A tracer that has had more than its share of a busy CPU gets it back only when the scheduler next looks: at its own
 * tick, or when the target makes certain calls. Samples would then crowd behind those calls. So a high rate gives way,
 * as far as the default, until hardly a tick comes late. */
static void keep_within_share(struct pl_tracer *tracer, uint64_t now_ns)
{
    if (tracer->period_ns >= MODEST_PERIOD_NS)
        return;
    uint64_t period_ns = tracer->period_ns + tracer->restraint_ns;
    if (was_queued(tracer) && now_ns - tracer->next_tick_ns > LATE_NS)
        period_ns = PL_MIN(period_ns + period_ns / 8, MODEST_PERIOD_NS);
    else
        period_ns -= period_ns / 2048;
    tracer->restraint_ns = pl_excess(period_ns, tracer->period_ns);
}

/* See pl_scheduling_be_modest(). A host chooses for itself. */
static void choose_priority(struct pl_tracer *tracer)
{
    bool is_modest = tracer->options->launched && tracer->tracees.count <= (size_t)FEW_FOR_EACH_CPU * tracer->cpu_count;
    if (!tracer->host && tracer->options->has_priority && is_modest != tracer->is_modest)
        pl_scheduling_be_modest(tracer->is_modest = is_modest);
}

bool pl_tracer_work(struct pl_tracer *tracer, bool readable)
{
    if (!tracer->tracees.count)
        return !tracer->target_ended;
    while (tracer->reaped.count)
        pl_tracer_handle_stop(tracer,
                              &(struct pl_stop){(pid_t)tracer->reaped.items[--tracer->reaped.count], PL_STOP_ENDED});
    choose_priority(tracer);
    if (is_starved(tracer)) {
        sweep_crowd(tracer);
        tracer->next_tick_ns = pl_now_ns() + STARVED_NS / 2;
    }
    if (readable)
        handle_stops(tracer);
    uint64_t now_ns = pl_now_ns();
    if (now_ns >= tracer->next_deadline_ns)
        end_overdue_waits(tracer, now_ns);
    if (now_ns < tracer->next_tick_ns || tracer->target_ended)
        return !tracer->target_ended;

    keep_within_share(tracer, now_ns);
    if (now_ns >= tracer->next_settle_ns) {
        pl_tracer_settle(tracer);
        if (tracer->host)
            pl_tracer_drop_replaced(tracer, now_ns - STARVED_NS);
    }
    tick(tracer, now_ns);
    handle_stops(tracer);
    if (is_starved(tracer))
        return !tracer->target_ended;
    /* Gaps that range over a whole period leave no trace of the last tick's phase in the next. After a delay, the
     * threads still get a fair time to run. */
    uint64_t period_ns = pl_tracer_period_ns(tracer);
    uint64_t gap_ns = pl_random_between(&tracer->random, period_ns / 2, period_ns * 3 / 2);
    uint64_t earliest_ns = pl_now_ns() + gap_ns / 2;
    tracer->next_tick_ns = PL_MAX(tracer->next_tick_ns + gap_ns, earliest_ns);
    return !tracer->target_ended;
}

uint64_t pl_tracer_settle(struct pl_tracer *tracer)
{
    tracer->next_settle_ns = pl_now_ns() + SETTLE_EVERY_NS;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        struct pl_tracee *tracee = tracee_at(tracer, i);
        if (tracee->uncharged_samples)
            pl_tracee_report_name(tracer, tracee);
        pl_tracee_charge(tracer, tracee);
    }
    /* What is spare beyond a few samples' worth is given up, and the rest may yet be claimed. */
    tracer->spare_ns = PL_MIN(tracer->spare_ns, 16 * tracer->period_ns);
    return tracer->accounted_ns - tracer->spare_ns;
}

/* Whether some thread would notice if we left now. */
static bool is_needed(struct pl_tracer *tracer)
{
    bool needed = false;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        struct pl_tracee *tracee = tracee_at(tracer, i);
        bool transferring = tracee->restart.kind == PL_RESTART_TRANSFER;
        if (transferring)
            pl_ptrace_interrupt(tracee->id.tid);
        needed |= transferring || tracee->interrupted || tracee->rerun.stops_left;
    }
    return needed;
}

uint64_t pl_tracer_finish(struct pl_tracer *tracer)
{
    tracer->finishing = true;
    uint64_t until_ns = pl_now_ns() + FINISH_WITHIN_NS;
    handle_any(tracer);
    for (handle_each(tracer); is_needed(tracer) && pl_now_ns() < until_ns; handle_each(tracer))
        poll(NULL, 0, 1);
    pl_tracer_settle(tracer);
    remove_all(tracer);
    return tracer->accounted_ns;
}
