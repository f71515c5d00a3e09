/* A thread's waits: finding where they are, and how long.
 *
 * Between two looks that find it in one wait, it was surely there. For the ends of a wait, and for all of a short one,
 * the gaps between looks are a guess; the scheduler's books then scale the guesses to the true total. */
#include "capture/watch/watched.h"

#include <errno.h>

#include "base/clock.h"
#include "os/remote.h"

#define SIGHTING_COST_NS (20 * PL_US)
/* A parked thread's wait is reported in pieces this long. */
#define PARKED_PIECE_NS (700 * PL_MS)
/* Getting back on a CPU after a tracer's stop takes up to this long if one is free. A longer wait was for other
 * threads, which it would have met without the stop too. */
#define RESUMING_NS (150 * PL_US)
/* The books also count as blocked the time that a hypervisor takes away, so they may only stretch a guess so far; and
 * only so much, either way, is carried over. */
#define CARRIED_NS ((int64_t)(20 * PL_MS))
enum {
    MOST_STRETCH = 2
};

static int64_t blocked_ns(const struct pl_watched *thread, uint64_t now_ns)
{
    return (int64_t)(now_ns - thread->usage.cpu_ns - thread->usage.queued_ns);
}

void pl_waits_begin(struct pl_watched *thread, uint64_t now_ns)
{
    thread->sighted_ns = now_ns;
    thread->blocked_mark_ns = blocked_ns(thread, now_ns);
    thread->queued_mark_ns = thread->queued_at_stop_ns = thread->usage.queued_ns;
}

void pl_waits_extend(struct pl_watched *thread, uint64_t until_ns)
{
    uint64_t more_ns = thread->waiting ? pl_excess(until_ns, thread->sighted_ns) : 0;
    thread->sighted_ns += more_ns;
    thread->blocked_mark_ns += (int64_t)more_ns;
    thread->unlisted_ns += more_ns;
}

/* The entry for the thread's current wait, brought up to date. */
static struct pl_sighting *list_wait(struct pl_watch *watch, struct pl_watched *thread)
{
    if (!thread->listed) {
        struct pl_raw_wait wait = {
            .place = watch->waits->place(watch->waits->self, thread->id.tid,
                                         thread->located ? PL_PLACE_INSPECTED : PL_PLACE_NOWHERE),
            .time_ns = thread->sighted_ns - thread->unlisted_ns,
            .reason = thread->reason,
            .holder = watch->waits->place(watch->waits->self, thread->reason.holder, PL_PLACE_NOWHERE),
        };
        PL_VEC_PUSH(&thread->sightings, (struct pl_sighting){wait});
        thread->listed = true;
    }
    struct pl_sighting *sighting = &thread->sightings.items[thread->sightings.count - 1];
    sighting->wait.length_ns += thread->unlisted_ns;
    thread->unlisted_ns = 0;
    return sighting;
}

static void end_wait(struct pl_watch *watch, struct pl_watched *thread, uint64_t now_ns)
{
    if (!thread->waiting)
        return;
    uint64_t tail_ns = pl_excess(now_ns, thread->sighted_ns) / 2;
    list_wait(watch, thread)->guess_ns += tail_ns;
    /* The books will show it only when the thread is next blocked. */
    thread->unclaimed_ns += (int64_t)tail_ns;
    thread->blocked_mark_ns += (int64_t)tail_ns;
    thread->waiting = thread->listed = false;
}

static void warn_of_refusal(struct pl_watch *watch, const struct pl_watched *thread, int number)
{
    if (watch->warned || (number != EPERM && number != EACCES && number != ENOENT) ||
        !pl_proc_is_thread_alive(thread->id.tid))
        return;
    watch->warned = true;
    pl_log(watch->options->log, PL_LOG_WARNING,
           "the waits of process %d will have no stack: /proc/PID/syscall: %s; `plateau doctor` says what would help",
           thread->id.pid, strerror(number));
}

/* Finds where the thread is blocked, and why. Of a wait that ends meanwhile, less is known. */
static void inspect(struct pl_watch *watch, struct pl_watched *thread, char state)
{
    struct pl_blocked_call call;
    uint64_t runs = thread->usage.runs;
    int number = pl_thread_probe_call(&thread->probe, &call);
    warn_of_refusal(watch, thread, number);
    thread->located = !number;
    thread->came_early = number == EAGAIN;
    if (thread->located) {
        struct pl_memory memory = pl_remote_memory(&thread->id.tid);
        struct pl_raw_sample sample = {.thread = thread->id,
                                       .user = PL_USER_BLOCKED,
                                       .in_syscall = call.number >= 0,
                                       .memory = &memory,
                                       .check_mappings = true};
        sample.registers.value[PL_REG_SP] = call.sp;
        sample.registers.value[PL_REG_PC] = call.pc;
        sample.registers.value[PL_REG_FIRST_ARGUMENT] = call.arguments[0];
        sample.registers.value[PL_REG_SECOND_ARGUMENT] = call.arguments[1];
        watch->waits->inspect(watch->waits->self, &sample);
    }
    /* Its stack can't have changed unless it has run. */
    struct pl_thread_usage first = thread->usage;
    if (!pl_watched_read_usage(thread) || thread->usage.runs != runs) {
        thread->located = false;
        thread->process->seen_cpu_ns -= thread->usage.cpu_ns - first.cpu_ns;
        thread->usage = first;
    }
    thread->runs_at_wait = runs;
    thread->reason = pl_reason_find(thread->id, state, number ? NULL : &call, &thread->reasons);
    pid_t joined = thread->reason.joined; /* The engine may not have told of it yet. */
    if (joined && (pl_holders_thread(watch, thread, joined) || pl_proc_status(joined, "Tgid") == thread->id.pid))
        thread->reason.kind = PL_WAIT_CHILD;
}

/* A thread shows as blocked a moment before it leaves its CPU, and the kernel tells nothing of it until then. */
static void inspect_again(struct pl_watch *watch, struct pl_watched *thread, char state)
{
    inspect(watch, thread, state);
    if (!thread->located || !thread->listed)
        return;
    struct pl_raw_wait *wait = &thread->sightings.items[thread->sightings.count - 1].wait;
    wait->place = watch->waits->place(watch->waits->self, thread->id.tid, PL_PLACE_INSPECTED);
    wait->reason = thread->reason;
}

/* A wait is cut where its lock changes hands. */
static void follow_lock(struct pl_watch *watch, struct pl_watched *thread, uint64_t gap_ns, bool is_new)
{
    struct pl_watched *holder = pl_holders_find(watch, thread, thread->reason.mutex);
    if (!holder)
        return;
    bool unbroken = !is_new && thread->reason.holder == holder->id.tid;
    if (!unbroken && !is_new) {
        list_wait(watch, thread);
        thread->listed = false;
    }
    thread->reason.lock = thread->reason.mutex;
    thread->reason.holder = holder->id.tid;
    PL_VEC_PUSH(&watch->blames, (struct pl_blame){holder, thread->reason.lock, gap_ns,
                                                  unbroken ? thread->sighted_ns - gap_ns : PL_NEVER});
}

void pl_waits_sight(struct pl_watch *watch, struct pl_watched *thread, char state)
{
    uint64_t now_ns = pl_now_ns(), gap_ns = now_ns - thread->sighted_ns;
    if (state == 't' && thread->job_stopped) /* Any other stop in this state is of our own making. */
        state = 'T';
    /* Only the perf engine hears of new names. In other states it may be an exec's, which the engine must tell first.
     */
    if (state == 'S' && strcmp(thread->name, thread->probe.name) != 0) {
        memcpy(thread->name, thread->probe.name, sizeof(thread->name));
        watch->sink->named(watch->sink->self, thread->id, thread->name);
    }
    bool is_blocked = strchr("SDT", state), was_early = thread->came_early;
    if (is_blocked && thread->waiting && thread->usage.runs && thread->usage.runs == thread->runs_at_wait) {
        pl_waits_extend(thread, now_ns);
        if (thread->came_early)
            inspect_again(watch, thread, state);
        if (thread->reason.mutex && (thread->reason.lock || was_early))
            follow_lock(watch, thread, gap_ns, false);
        return;
    }
    end_wait(watch, thread, now_ns);
    thread->sighted_ns = now_ns;
    uint64_t for_others_ns = thread->was_sighted ? 0 : PL_MIN(watch->unseen_ns, watch->turn_ns);
    watch->unseen_ns -= for_others_ns;
    thread->was_sighted = true;
    if (!is_blocked)
        return;

    watch->cost_ns += SIGHTING_COST_NS;
    watch->lively_ns = now_ns;
    inspect(watch, thread, state);
    if (thread->reason.mutex)
        follow_lock(watch, thread, gap_ns, true);
    thread->waiting = true;
    struct pl_sighting *sighting = list_wait(watch, thread);
    sighting->wait.length_ns += for_others_ns;
    sighting->guess_ns = gap_ns / 2;
    sighting->wait.time_ns -= gap_ns / 2;
    thread->unclaimed_ns += blocked_ns(thread, now_ns) - thread->blocked_mark_ns;
    thread->blocked_mark_ns = blocked_ns(thread, now_ns);
}

void pl_watch_note_resumed(struct pl_watch *watch, const struct pl_stop *stop, const pl_thread_state *state,
                           uint64_t queued_ns, uint64_t held_ns)
{
    struct pl_watched *thread = pl_pid_map_get(&watch->threads, stop->tid);
    if (thread) {
        thread->job_stopped = stop->kind == PL_STOP_JOB_CONTROL;
        thread->blocked_mark_ns += (int64_t)held_ns;
        uint64_t since_last_ns = pl_excess(queued_ns, thread->queued_at_stop_ns);
        thread->excused_ns += since_last_ns <= RESUMING_NS ? since_last_ns : 0;
        thread->queued_at_stop_ns = queued_ns;
        struct pl_registers registers;
        pl_arch_registers_from_state(state, &registers);
        pl_reason_note_call(&thread->reasons, pl_arch_syscall_number(state), registers.value[PL_REG_PC]);
    }
}

static void report_blocked(struct pl_watch *watch, struct pl_watched *thread)
{
    uint64_t guessed_ns = 0;
    for (size_t i = 0; i < thread->sightings.count; i++)
        guessed_ns += thread->sightings.items[i].guess_ns;
    double scale = guessed_ns && thread->usage.runs ? (double)thread->unclaimed_ns / (double)guessed_ns : 1;
    scale = PL_MIN(PL_MAX(scale, 0), MOST_STRETCH);
    thread->unclaimed_ns -= (int64_t)(scale * (double)guessed_ns);
    thread->unclaimed_ns = PL_MIN(PL_MAX(thread->unclaimed_ns, -CARRIED_NS), CARRIED_NS);

    for (size_t i = 0; i < thread->sightings.count; i++) {
        struct pl_raw_wait wait = thread->sightings.items[i].wait;
        wait.length_ns += (uint64_t)(scale * (double)thread->sightings.items[i].guess_ns);
        if (wait.length_ns)
            watch->waits->waited(watch->waits->self, &wait);
    }
}

/* A thread that waits for a CPU can't be read. It is at some point of its work, so its samples stand in, or else the
 * waits that it woke from. */
static void report_queued(struct pl_watch *watch, struct pl_watched *thread, bool last)
{
    thread->queued_mark_ns += PL_MIN(thread->excused_ns, pl_excess(thread->usage.queued_ns, thread->queued_mark_ns));
    thread->excused_ns = 0;
    uint64_t queued_ns = pl_excess(thread->usage.queued_ns, thread->queued_mark_ns);
    for (size_t i = 0, count = thread->visits.count ? 0 : thread->sightings.count; i < count; i++) {
        const struct pl_raw_wait *wait = &thread->sightings.items[i].wait;
        PL_VEC_PUSH(&thread->visits, (struct pl_visit){wait->time_ns, wait->place});
    }
    if (queued_ns < watch->period_ns || (!thread->visits.count && !last))
        return;
    if (!thread->visits.count)
        PL_VEC_PUSH(&thread->visits,
                    (struct pl_visit){thread->sighted_ns,
                                      watch->waits->place(watch->waits->self, thread->id.tid, PL_PLACE_NOWHERE)});

    thread->queued_mark_ns += queued_ns;
    size_t count = thread->visits.count, pieces = PL_MIN(count, queued_ns / PL_MAX(watch->period_ns, UINT64_C(1)));
    for (size_t i = 0; i < pieces; i++) {
        const struct pl_visit *visit =
            &thread->visits.items[pl_random_between(&watch->random, i * count, (i + 1) * count) / pieces];
        struct pl_raw_wait wait = {visit->place, visit->time_ns, queued_ns / pieces, {.kind = PL_WAIT_RUNNABLE}};
        watch->waits->waited(watch->waits->self, &wait);
    }
}

void pl_waits_settle(struct pl_watch *watch, struct pl_watched *thread, bool last)
{
    if (!watch->options->with_waits)
        return;
    if (thread->parked)
        pl_waits_extend(thread, thread->process->quiet_ns);
    if (last) {
        uint64_t now_ns = pl_now_ns();
        watch->unseen_ns += pl_excess(now_ns, thread->sighted_ns) / (thread->waiting ? 2 : 1);
        watch->unseen_ns = PL_MIN(watch->unseen_ns, watch->turn_ns * (watch->active.count + WAITS_PER_ROUND));
        end_wait(watch, thread, now_ns);
    } else if (thread->unlisted_ns > (thread->parked ? PARKED_PIECE_NS : 0)) {
        list_wait(watch, thread);
    }
    report_blocked(watch, thread);
    report_queued(watch, thread, last);
    pl_holders_settle(watch, thread, last);
    thread->sightings.count = thread->visits.count = 0;
    thread->listed = false;
}
