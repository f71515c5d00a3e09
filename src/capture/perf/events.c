#include "capture/perf/events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "capture/engine.h"
#include "capture/perf/records.h"
#include "os/proc.h"

enum {
    STACK_COPY_SIZE = PL_STACK_COPY_LIMIT, /* A sample takes this much of its ring, however little is copied. */
    SPARSE_COPY_SIZE = 16 << 10,
    SAMPLE_RING_MOST = 4 << 20,
    SAMPLE_RING_LEAST = 256 << 10,
    SAMPLE_RINGS_BUDGET = 16 << 20,
    SAMPLE_RING_USUAL = 1 << 20, /* The budget doesn't push a ring below this. */
    ENDLESS_RING_MOST = 2 << 20,
    ENDLESS_RINGS_BUDGET = 4 << 20,
    ENDLESS_RATE_LIMIT_HZ = 250, /* Above this, rings keep their usual size. */
    TRACK_RING_MOST = 256 << 10,

    /* Page faults can come a microsecond apart. Below this period they get larger rings, and smaller copies. */
    BURSTY_PERIOD = 1000,
    BURST_RING_MOST = 64 << 20,
    BURST_RINGS_BUDGET = 128 << 20,
    BURST_COPY_LEAST = 8 << 10,
    BURST_SAMPLES = 4096, /* What a ring should hold, at a period of 1. */

    READ_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack. */
};

/* The tracker counts CPU time, and reports mappings, names, forks and exits. */
enum role {
    TRACKER,
    FAST_TIMER,
    SLOW_TIMER,
    SPARSE_TIMER,
    ROLES,
    COUNTER = FAST_TIMER /* Then the last. */
};

/* What events are put on. */
struct subject {
    enum {
        THREAD,
        RINGS_ALONE, /* Our own thread, and they are never turned on. */
        CPUS,
    } kind;
    int id; /* A thread's; or for CPUs, a cgroup's descriptor or -1. */
};

struct event {
    int fd;
    enum role role;
};

struct pl_perf_events {
    bool from_exec, user_only, without_build_ids, out_of_locked_memory;
    uint64_t period_ns[ROLES];
    enum role current_timer;
    bool is_sampling;
    struct pl_random random;

    const struct pl_countable *counted; /* Or NULL. */
    uint64_t count_period;
    uint32_t rate_hz, asked_copy_size;
    bool counter_refused, without_lost_counts;

    pl_ids cpus;
    size_t ring_size;
    struct pl_perf_rings rings; /* The tracker's for each CPU, then the timers' for each. */
    PL_VEC(struct event) events;
    size_t idle_events; /* So many at the front only own the rings. */
    uint64_t removed_cpu_ns;
};

static void size_rings(struct pl_perf_events *events, size_t most, size_t budget)
{
    events->ring_size = most;
    while (events->ring_size > SAMPLE_RING_USUAL && events->ring_size * events->cpus.count > budget)
        events->ring_size /= 2;
}

struct pl_perf_events *pl_perf_events_new(uint32_t rate_hz, bool from_exec)
{
    struct pl_perf_events *events = PL_NEW(struct pl_perf_events);
    *events = (struct pl_perf_events){
        .from_exec = from_exec, .current_timer = FAST_TIMER, .random = {pl_now_ns()}, .rate_hz = rate_hz};
    /* Their rates average to the one asked for. They count CPU time, of which work that sleeps until its deadlines has
     * a few percent less in each round than it was meant to, so a smaller spread would be in step with that. */
    double spread = (double)pl_random_between(&events->random, 60000, 90000) / 1e6;
    events->period_ns[FAST_TIMER] = (uint64_t)(1e9 / rate_hz / (1 + spread));
    events->period_ns[SLOW_TIMER] = (uint64_t)(1e9 / rate_hz / (1 - spread));
    events->period_ns[SPARSE_TIMER] = events->period_ns[SLOW_TIMER] * PL_PERF_SPARSE_FACTOR;

    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        PL_VEC_PUSH(&events->cpus, (uint32_t)cpu);
    size_rings(events, SAMPLE_RING_MOST, SAMPLE_RINGS_BUDGET);
    return events;
}

void pl_perf_events_spare_memory(struct pl_perf_events *events)
{
    if (events->rate_hz <= ENDLESS_RATE_LIMIT_HZ)
        size_rings(events, ENDLESS_RING_MOST, ENDLESS_RINGS_BUDGET);
}

static bool is_bursty(const struct pl_perf_events *events)
{
    return events->count_period && events->count_period < BURSTY_PERIOD;
}

void pl_perf_events_count(struct pl_perf_events *events, const struct pl_countable *what, uint64_t period,
                          uint32_t copy_size)
{
    events->counted = what;
    events->count_period = period;
    events->asked_copy_size = copy_size / 8 * 8;
    if (is_bursty(events))
        size_rings(events, BURST_RING_MOST, BURST_RINGS_BUDGET);
}

uint32_t pl_perf_events_copy_size(const struct pl_perf_events *events)
{
    if (events->asked_copy_size || !is_bursty(events))
        return events->asked_copy_size ? events->asked_copy_size : STACK_COPY_SIZE;
    uint64_t size = events->ring_size / BURST_SAMPLES * events->count_period;
    return (uint32_t)PL_MIN(PL_MAX(size, (uint64_t)BURST_COPY_LEAST), (uint64_t)STACK_COPY_SIZE);
}

static void close_from(struct pl_perf_events *events, size_t first)
{
    while (events->events.count > first)
        close(events->events.items[--events->events.count].fd);
}

void pl_perf_events_free(struct pl_perf_events *events)
{
    if (!events)
        return;
    pl_perf_rings_fini(&events->rings);
    close_from(events, 0);
    free(events->events.items);
    pl_ids_fini(&events->cpus);
    free(events);
}

static size_t ring_size_for(const struct pl_perf_events *events, enum role role)
{
    return role == TRACKER ? PL_MIN(events->ring_size / 4, (size_t)TRACK_RING_MOST) : events->ring_size;
}

static void make_counter(const struct pl_perf_events *events, struct perf_event_attr *attributes)
{
    attributes->type = events->counted->is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
    attributes->config = events->counted->config;
    attributes->exclude_idle &= !events->counted->is_hardware; /* Most PMUs refuse it. */
    attributes->freq = !events->count_period;
    attributes->sample_period = events->count_period ? events->count_period : events->rate_hz;
    /* A software event that is asked for its period samples every time. The address keeps the layout as it is. */
    if (events->count_period)
        attributes->sample_type = (attributes->sample_type & ~(uint64_t)PERF_SAMPLE_PERIOD) | PERF_SAMPLE_ADDR;
    attributes->sample_stack_user = pl_perf_events_copy_size(events);
    attributes->read_format = events->without_lost_counts ? 0 : READ_LOST;
    attributes->wakeup_watermark = (uint32_t)events->ring_size / 16;
}

static struct perf_event_attr attributes_for(const struct pl_perf_events *events, struct subject subject,
                                             enum role role)
{
    bool is_on = role == TRACKER ? !events->from_exec : events->is_sampling && role == events->current_timer;
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE, /* Virtual machines often have no hardware counters. */
        .config = subject.kind == CPUS ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK,
        .sample_type = PL_PERF_IDENTITY_FIELDS,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .inherit = subject.kind == THREAD,
        .disabled = !is_on || subject.kind == RINGS_ALONE,
        .enable_on_exec = events->from_exec && (role == TRACKER || role == FAST_TIMER),
        .exclude_hv = 1,
        .exclude_idle = subject.kind == CPUS,
        .exclude_kernel = events->user_only,
        .watermark = 1,
    };
    if (role == TRACKER) {
        attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
        attributes.build_id = !events->without_build_ids;
        attributes.wakeup_watermark = 1; /* A file must be opened while its process still has it. */
        return attributes;
    }
    attributes.sample_period = events->period_ns[role];
    attributes.sample_type = PL_PERF_SAMPLE_FIELDS;
    attributes.sample_regs_user = PL_PERF_REGISTER_MASK;
    attributes.sample_stack_user = role == SPARSE_TIMER ? SPARSE_COPY_SIZE : STACK_COPY_SIZE;
    attributes.exclude_callchain_kernel = events->user_only;
    attributes.wakeup_watermark = (uint32_t)events->ring_size / 2;
    if (events->counted)
        make_counter(events, &attributes);
    return attributes;
}

/* The first subject's events own the rings, and the others write to those. */
static int open_event(struct pl_perf_events *events, struct subject subject, size_t cpu_index, enum role role)
{
    struct perf_event_attr attributes = attributes_for(events, subject, role);
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (subject.kind == CPUS && subject.id >= 0 ? PERF_FLAG_PID_CGROUP : 0);
    bool is_counter = events->counted && role == COUNTER;
    events->counter_refused = is_counter && events->counted->is_kernels_own && events->user_only;
    if (events->counter_refused) /* The kernel would agree, and never take a sample. */
        return EACCES;
    int fd = (int)syscall(SYS_perf_event_open, &attributes, subject.id, events->cpus.items[cpu_index], -1, flags);
    events->counter_refused = is_counter && fd < 0;
    if (fd < 0)
        return errno;
    PL_VEC_PUSH(&events->events, (struct event){fd, role});
    size_t ring = cpu_index + (role == TRACKER ? 0 : events->cpus.count);
    if (ring < events->rings.rings.count)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, events->rings.rings.items[ring].fd) ? errno : 0;
    int number = pl_perf_rings_add(&events->rings, fd, ring_size_for(events, role), role != TRACKER);
    events->out_of_locked_memory = number == EPERM || number == ENOMEM;
    return number;
}

static int open_all(struct pl_perf_events *events, struct subject subject)
{
    size_t first = events->events.count;
    /* Trackers first: a thread that is made meanwhile and inherits any timer is then reported, and not added again. */
    for (size_t i = 0; i < events->cpus.count * (events->counted ? COUNTER + 1 : ROLES); i++) {
        int number = open_event(events, subject, i % events->cpus.count, i / events->cpus.count);
        if (number) {
            if (!first)
                pl_perf_rings_fini(&events->rings);
            close_from(events, first);
            return number;
        }
    }
    return 0;
}

/* Returns false if there is nothing more to give up. */
static bool ask_for_less(struct pl_perf_events *events, int number)
{
    if (events->out_of_locked_memory) {
        if (events->ring_size == SAMPLE_RING_LEAST)
            return false;
        events->ring_size /= 2;
        events->out_of_locked_memory = false;
        return true;
    }
    bool *novelty = events->counter_refused ? &events->without_lost_counts : &events->without_build_ids;
    bool *concession = number == EACCES ? &events->user_only : number == EINVAL ? novelty : NULL;
    if (!concession || *concession)
        return false;
    *concession = true;
    return true;
}

static int add(struct pl_perf_events *events, struct subject subject)
{
    int number;
    while ((number = open_all(events, subject)) && !events->events.count && ask_for_less(events, number))
        continue;
    return number;
}

int pl_perf_events_add(struct pl_perf_events *events, pid_t tid)
{
    return add(events, (struct subject){THREAD, tid});
}

int pl_perf_events_make_rings(struct pl_perf_events *events)
{
    int number = add(events, (struct subject){RINGS_ALONE, 0});
    events->idle_events = events->events.count;
    return number;
}

void pl_perf_events_remove_all(struct pl_perf_events *events)
{
    events->removed_cpu_ns = pl_perf_events_cpu_ns(events);
    close_from(events, events->idle_events);
}

/* A CPU that can't be taken offline has no such file. */
static bool is_online(uint32_t cpu)
{
    PL_AUTO_FREE char *path = pl_sprintf("/sys/devices/system/cpu/cpu%u/online", cpu);
    PL_AUTO_BUFFER text = {0};
    return !pl_proc_read_path(path, &text) || *pl_buffer_text(&text) != '0';
}

int pl_perf_events_add_cpus(struct pl_perf_events *events, int cgroup)
{
    struct pl_perf_events before = *events;
    events->cpus = (pl_ids){0};
    for (size_t i = 0; i < before.cpus.count; i++) {
        if (is_online(before.cpus.items[i]))
            PL_VEC_PUSH(&events->cpus, before.cpus.items[i]);
    }
    int number = add(events, (struct subject){CPUS, cgroup});
    if (!number) {
        pl_ids_fini(&before.cpus);
        return 0;
    }
    /* What was given up on the way may be had for threads. */
    pl_ids_fini(&events->cpus);
    before.events = events->events;
    before.counter_refused = events->counter_refused;
    *events = before;
    return number;
}

/* No other engine can stand in, so none is advised. */
static struct pl_error *explain_counter(const struct pl_perf_events *events, int number)
{
    const struct pl_countable *what = events->counted;
    if (events->out_of_locked_memory)
        return pl_error_new(PL_ERR_SYSTEM, "perf_event_open: too little locked memory is allowed; raise `ulimit -l`");
    if (events->counter_refused && number == EACCES && what->is_kernels_own)
        return pl_error_new(
            PL_ERR_UNSUPPORTED,
            "%s happen in the kernel, and sampling there takes root, CAP_PERFMON or "
            "kernel.perf_event_paranoid at 1; without --event, `plateau waits` shows where threads block",
            what->name);
    bool is_absent = number == ENOENT || number == EOPNOTSUPP || number == ENODEV;
    if (events->counter_refused && is_absent && what->is_hardware)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "this machine offers no hardware counter (PMU) for that event, as is usual in a virtual "
                            "one; --mode instructions counts without, and simulates caches and branches");
    struct pl_error *err = pl_error_system(number, "perf_event_open");
    if (number == EMFILE)
        return pl_error_advise(err, "raise `ulimit -n`");
    return number == ESRCH ? err
                           : pl_error_advise(err, "only the perf engine samples events, and `plateau doctor` says "
                                                  "what would let it");
}

struct pl_error *pl_perf_events_explain(const struct pl_perf_events *events, int number)
{
    if (events->counted)
        return explain_counter(events, number);
    if (events->out_of_locked_memory)
        return pl_error_new(PL_ERR_SYSTEM, "perf_event_open: too little locked memory is allowed; "
                                           "raise `ulimit -l`, or use --engine ptrace");
    struct pl_error *err = pl_error_system(number, "perf_event_open");
    long paranoia = pl_proc_setting("perf_event_paranoid", 2);
    if (number == EACCES && paranoia > 2)
        return pl_error_advise(err, "kernel.perf_event_paranoid is %ld, so use --engine ptrace", paranoia);
    if (number == EACCES)
        return pl_error_advise(err, "run plateau as the user who owns the process, or as root");
    if (number == EMFILE)
        return pl_error_advise(err, "raise `ulimit -n`, or use --engine ptrace");
    return number == ESRCH ? err
                           : pl_error_advise(err, "this kernel or sandbox doesn't offer it, so use --engine ptrace");
}

bool pl_perf_events_sample_kernel(const struct pl_perf_events *events)
{
    return !events->user_only;
}

struct pl_perf_rings *pl_perf_events_rings(struct pl_perf_events *events)
{
    return &events->rings;
}

uint64_t pl_perf_events_ring_time_ns(const struct pl_perf_events *events)
{
    return events->ring_size / STACK_COPY_SIZE * events->period_ns[FAST_TIMER];
}

static void control(const struct pl_perf_events *events, enum role role, unsigned long request)
{
    for (size_t i = events->idle_events; i < events->events.count; i++) {
        if (events->events.items[i].role == role)
            ioctl(events->events.items[i].fd, request, 0);
    }
}

void pl_perf_events_start(struct pl_perf_events *events, bool sparse)
{
    events->current_timer = sparse ? SPARSE_TIMER : FAST_TIMER;
    events->is_sampling = true;
    control(events, events->current_timer, PERF_EVENT_IOC_ENABLE);
}

uint64_t pl_perf_events_change_timer(struct pl_perf_events *events, bool sparse)
{
    uint64_t began_ns = pl_now_ns();
    enum role old = events->current_timer, next = sparse ? SPARSE_TIMER : old == FAST_TIMER ? SLOW_TIMER : FAST_TIMER;
    /* A thread that was being born during the last change has missed it, and may have passed its timers on to many. */
    for (enum role role = FAST_TIMER; role <= SPARSE_TIMER; role++) {
        if (role != old && role != next)
            control(events, role, PERF_EVENT_IOC_DISABLE);
    }
    if (old != next)
        control(events, old, PERF_EVENT_IOC_DISABLE);
    control(events, events->current_timer = next, PERF_EVENT_IOC_ENABLE);

    uint64_t now_ns = pl_now_ns(), period_ns = events->period_ns[FAST_TIMER];
    if (sparse != (old == SPARSE_TIMER)) /* That is when threads are born in numbers. */
        return now_ns + 5 * period_ns;
    /* No timer runs during the change, which takes longer with more threads. */
    uint64_t turn_ns = PL_MAX(30 * period_ns, 1000 * (now_ns - began_ns));
    return now_ns + pl_random_between(&events->random, turn_ns / 2, turn_ns * 3 / 2);
}

void pl_perf_events_stop(struct pl_perf_events *events)
{
    control(events, events->current_timer, PERF_EVENT_IOC_DISABLE);
    control(events, TRACKER, PERF_EVENT_IOC_DISABLE);
}

uint64_t pl_perf_events_lost(const struct pl_perf_events *events)
{
    uint64_t total = 0, count_and_lost[2];
    for (size_t i = 0; i < events->events.count; i++) {
        if (events->events.items[i].role == COUNTER &&
            read(events->events.items[i].fd, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost))
            total += count_and_lost[1];
    }
    return total;
}

uint64_t pl_perf_events_cpu_ns(const struct pl_perf_events *events)
{
    uint64_t total_ns = events->removed_cpu_ns, count;
    for (size_t i = 0; i < events->events.count; i++) {
        if (events->events.items[i].role == TRACKER &&
            read(events->events.items[i].fd, &count, sizeof(count)) == sizeof(count))
            total_ns += count;
    }
    return total_ns;
}
