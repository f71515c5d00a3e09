#include "analysis/idle.h"

#include "analysis/waits.h"
#include "model/builder.h"

enum {
    POOL_THREADS = 4,      /* So many threads that wait in one place are a pool. */
    DAEMON_PROCESSES = 8,  /* With so many processes that do nothing, it is a machine's profile, not a program's. */
    WORKLESS_ONE_IN = 100, /* A thread that runs for less of its time does no work. */
    OTHER_WORK_ONE_IN = 5,
};

enum verdict {
    ACTIVE,
    PERHAPS_PARKED,
    PARKED,
    SCHEDULING
};

/* One thread, under all its names. */
struct life {
    uint32_t pid, tid;
    int64_t cpu_ns, wait_ns;
    size_t last_wait; /* A sample, plus one. */
    uint64_t last_wait_end_ns;
    int64_t cpu_since_ns; /* After that wait. */
    enum verdict verdict;
};

struct study {
    const struct pl_profile *profile;
    const int64_t *cpu, *wait;
    PL_TABLE(struct life) lives;
    uint32_t *life_of_thread;
    uint32_t *place_of_stack; /* Merged files have equal stacks under different ids. */
    uint8_t *verdict_of_place;
    uint64_t span_ns; /* Of the longest run. */
};

static struct life *life_of(const struct study *study, size_t sample)
{
    return &study->lives.items[study->life_of_thread[study->profile->samples.thread[sample]]];
}

static uint32_t place_of(const struct study *study, size_t sample)
{
    return study->place_of_stack[study->profile->samples.stack[sample]];
}

static void find_places(struct study *study)
{
    const struct pl_profile *profile = study->profile;
    PL_TABLE(struct pl_stack) places = {0};
    PL_VEC_RESIZE(&places, 1);
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        struct pl_stack place = {study->place_of_stack[profile->stacks.items[i].parent], pl_calls_of(profile, i).site};
        study->place_of_stack[i] = PL_TABLE_INTERN(&places, place);
    }
    PL_TABLE_FINI(&places);
}

static bool has_label(const struct pl_profile *profile, size_t sample, const char *key, const char *value)
{
    return !strcmp(pl_profile_text(profile, pl_profile_label(profile, sample, key)), value);
}

/* Whether the thread was blocked there, and we know where. */
static bool is_blocked(const struct study *study, size_t sample)
{
    return study->wait[sample] > 0 && pl_profile_label(study->profile, sample, PL_LABEL_SYSCALL);
}

static void gather_lives(struct study *study)
{
    const struct pl_profile *profile = study->profile;
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct life life = {profile->threads.items[i].pid, profile->threads.items[i].tid};
        study->life_of_thread[i] = PL_TABLE_INTERN_KEY(&study->lives, life, offsetof(struct life, cpu_ns));
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct life *life = life_of(study, i);
        life->cpu_ns += study->cpu[i];
        life->wait_ns += study->wait[i];
        uint64_t end_ns = profile->samples.time_ns[i] + (uint64_t)study->wait[i];
        study->span_ns = PL_MAX(study->span_ns, end_ns);
        /* On its way out a thread may block for a moment somewhere else. */
        bool is_brief = life->last_wait && study->wait[i] < study->wait[life->last_wait - 1] / WORKLESS_ONE_IN;
        if (end_ns >= life->last_wait_end_ns && !is_brief && is_blocked(study, i)) {
            life->last_wait = i + 1;
            life->last_wait_end_ns = end_ns;
        }
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct life *life = life_of(study, i);
        life->cpu_since_ns += profile->samples.time_ns[i] > life->last_wait_end_ns ? study->cpu[i] : 0;
    }
}

/* Threads that come and go, one after another, are no pool. */
static bool is_lasting(const struct study *study, const struct life *life)
{
    return (uint64_t)life->wait_ns > study->span_ns / 2;
}

static bool does_no_work(const struct life *life)
{
    return life->cpu_ns < life->wait_ns / WORKLESS_ONE_IN;
}

/* Whether this is how threads wait for work to come, rather than for an answer. */
static bool awaits_work(const struct pl_profile *profile, size_t sample)
{
    static const char *const calls[] = {"futex",   "epoll_wait", "epoll_pwait",     "epoll_pwait2", "accept",
                                        "accept4", "pause",      "rt_sigtimedwait", "rt_sigsuspend"};
    for (size_t i = 0; i < PL_COUNT(calls); i++) {
        if (has_label(profile, sample, PL_LABEL_SYSCALL, calls[i]))
            return true;
    }
    return false;
}

static bool can_be_idle(const struct pl_profile *profile, size_t sample)
{
    if (has_label(profile, sample, PL_LABEL_REASON, PL_REASON_LOCK))
        return pl_waits_is_for_a_signal(profile, sample) && !has_label(profile, sample, PL_LABEL_GIL, PL_GIL_WAITING);
    return !has_label(profile, sample, PL_LABEL_REASON, PL_REASON_DISK) &&
           !has_label(profile, sample, PL_LABEL_REASON, PL_REASON_CHILD);
}

/* An idle thread is found where it last waited: that is where it is when the recording or the program ends. */
static void judge_lives(struct study *study)
{
    const struct pl_profile *profile = study->profile;
    PL_AUTO_FREE uint32_t *sharers = pl_alloc(profile->stacks.count, sizeof(*sharers));
    size_t daemons = 0;
    for (size_t i = 0; i < study->lives.count; i++) {
        const struct life *life = &study->lives.items[i];
        if (life->last_wait)
            sharers[place_of(study, life->last_wait - 1)]++;
        daemons += life->pid == life->tid && does_no_work(life) && is_lasting(study, life);
    }
    for (size_t i = 0; i < study->lives.count; i++) {
        struct life *life = &study->lives.items[i];
        size_t sample = life->last_wait - 1;
        if (!life->last_wait || !can_be_idle(profile, sample))
            continue;
        uint32_t others = sharers[place_of(study, sample)] - 1;
        bool is_main = life->pid == life->tid, is_workless = does_no_work(life);
        bool ends_there = life->cpu_since_ns < life->wait_ns / WORKLESS_ONE_IN;
        if (!is_main && awaits_work(profile, sample) && (is_workless || (others && ends_there)))
            life->verdict = PARKED;
        else if (is_workless && is_lasting(study, life) &&
                 (others + 1 >= POOL_THREADS || (is_main && daemons >= DAEMON_PROCESSES)))
            life->verdict = PERHAPS_PARKED;
        uint8_t *of_place = &study->verdict_of_place[place_of(study, sample)];
        *of_place = PL_MAX(*of_place, life->verdict);
    }
    const struct pl_metric *held = pl_profile_find_metric(profile, PL_METRIC_HELD);
    for (size_t i = 0; held && i < profile->samples.count; i++) {
        if (held->values[i]) /* Others wait for a thread that is there. */
            study->verdict_of_place[place_of(study, i)] = ACTIVE;
    }
}

/* Go's threads wait in its scheduler whenever they have no goroutine to run, the main thread too. A JVM has such
 * places for its compilers, its collector and its pools; and its launcher only waits for the real main thread. */
static void mark_schedulers(struct study *study)
{
    static const char *const names[] = {"runtime.sysmon",
                                        "runtime.schedule",
                                        "runtime.stoplockedm",
                                        "runtime.templateThread",
                                        "CallJavaMainInNewThread",
                                        "CompileQueue::get",
                                        "VMThread::wait_for_operation",
                                        "WatcherThread::sleep",
                                        "os::signal_wait",
                                        "MonitorDeflationThread::monitor_deflation_thread_entry",
                                        "G1PrimaryConcurrentRefineThread::wait_for_completed_buffers",
                                        "java.util.concurrent.ThreadPoolExecutor.getTask",
                                        "java.util.concurrent.ForkJoinPool.awaitWork"};
    const struct pl_profile *profile = study->profile;
    PL_AUTO_FREE bool *schedules = pl_alloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++) {
        for (size_t j = 0; j < PL_COUNT(names); j++)
            schedules[i] |= !strcmp(pl_profile_text(profile, profile->functions.items[i].name), names[j]);
    }
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        bool is_inside = study->verdict_of_place[study->place_of_stack[profile->stacks.items[i].parent]] == SCHEDULING;
        for (uint32_t site = pl_calls_of(profile, i).site; site; site = profile->sites.items[site].inlined_into)
            is_inside |= schedules[profile->sites.items[site].function];
        if (is_inside)
            study->verdict_of_place[study->place_of_stack[i]] = SCHEDULING;
    }
}

/* Node's helper threads wait on a condition for their next task, and often have one just before the end. */
static void mark_task_queues(struct study *study)
{
    const struct pl_profile *profile = study->profile;
    PL_AUTO_FREE bool *waits = pl_alloc(profile->stacks.count, sizeof(bool));
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        uint32_t function = profile->sites.items[pl_calls_of(profile, i).site].function;
        waits[i] = waits[profile->stacks.items[i].parent] ||
                   !strcmp(pl_profile_text(profile, profile->functions.items[function].name), "uv_cond_wait");
        uint8_t *verdict = &study->verdict_of_place[study->place_of_stack[i]];
        *verdict = waits[i] ? PL_MAX(*verdict, (uint8_t)PARKED) : *verdict;
    }
}

/* Where some threads are parked, so are those of their pool that had work to do. */
static bool is_parked(const struct study *study, size_t sample, enum verdict least)
{
    const struct life *life = life_of(study, sample);
    enum verdict verdict = study->verdict_of_place[place_of(study, sample)];
    return verdict >= least && (life->pid != life->tid || life->verdict != ACTIVE || verdict == SCHEDULING) &&
           is_blocked(study, sample);
}

/* Threads that all wait for answers look just like an idle pool; but then nothing else is going on. */
static bool has_other_work(const struct study *study)
{
    const struct pl_profile *profile = study->profile;
    int64_t work_ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        bool counts = !is_parked(study, i, PERHAPS_PARKED) &&
                      !has_label(profile, i, PL_LABEL_REASON, PL_REASON_CHILD) &&
                      !has_label(profile, i, PL_LABEL_REASON, PL_REASON_RUNNABLE);
        work_ns += study->cpu[i] + (counts ? study->wait[i] : 0);
    }
    return (uint64_t)work_ns >= profile->run.duration_ns / OTHER_WORK_ONE_IN;
}

struct pl_error *pl_idle_set_apart(struct pl_profile *profile, bool keep)
{
    if (!pl_profile_has_waits(profile) || pl_profile_find_metric(profile, PL_METRIC_IDLE))
        return NULL;
    uint32_t idle;
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_IDLE, PL_UNIT_NANOSECONDS, true, &idle));
    int64_t *wait = pl_profile_find_metric(profile, PL_METRIC_WAIT)->values;
    int64_t *wall = pl_profile_find_metric(profile, PL_METRIC_WALL)->values;
    PL_AUTO_FREE uint32_t *life_of_thread = pl_alloc(profile->threads.count, sizeof(*life_of_thread));
    PL_AUTO_FREE uint32_t *place_of_stack = pl_alloc(profile->stacks.count, sizeof(*place_of_stack));
    PL_AUTO_FREE uint8_t *verdict_of_place = pl_alloc(profile->stacks.count, sizeof(*verdict_of_place));
    struct study study = {profile,
                          pl_profile_find_metric(profile, PL_METRIC_CPU)->values,
                          wait,
                          .life_of_thread = life_of_thread,
                          .place_of_stack = place_of_stack,
                          .verdict_of_place = verdict_of_place};
    find_places(&study);
    gather_lives(&study);
    judge_lives(&study);
    mark_schedulers(&study);
    mark_task_queues(&study);
    enum verdict least_verdict = has_other_work(&study) ? PERHAPS_PARKED : PARKED;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!is_parked(&study, i, least_verdict))
            continue;
        profile->metrics.items[idle].values[i] = wait[i];
        if (!keep)
            wall[i] = wait[i] = 0;
    }
    PL_TABLE_FINI(&study.lives);
    return NULL;
}
