#include "doctor/trials.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/events.h"
#include "doctor/subject.h"
#include "os/proc.h"
#include "os/remote.h"
#include "record/sampler.h"

#define PATIENCE_NS (20 * PL_SECOND)
enum {
    RATE_HZ = 997,
    LOOK_EVERY_MS = 5,
    DESERTED_LOOKS = 20,
};

/* The examiner's task and its answer, in memory that it shares with us. */
struct sheet {
    struct pl_error *(*task)(struct sheet *sheet);
    enum pl_way way;
    const struct pl_engine_type *engine;
    char *const *command;
    const struct pl_countable *event;

    /* When attaching it is the examiner's sibling: Yama favours descendants, which a real target isn't. */
    struct pl_subject subject;
    bool is_sampling; /* The examiner has a capturing thread, or should have. */
    bool is_done;
    struct pl_trial trial;
};

static void await_end(pid_t pid)
{
    while (pl_proc_is_alive(pid))
        poll(NULL, 0, LOOK_EVERY_MS);
}

static struct pl_error *check_samples(struct pl_sampler *sampler)
{
    size_t samples = 0;
    for (struct pl_batch *batch; (batch = pl_sampler_take(sampler)); pl_batch_free(batch))
        samples += batch->samples.count;
    return samples ? NULL : pl_error_new(PL_ERR_UNSUPPORTED, "it starts, but takes no samples of a busy program");
}

static struct pl_error *sample(struct sheet *sheet, pid_t pid, struct pl_launch *launch)
{
    struct pl_engine_options options = {.pid = pid,
                                        .launched = launch,
                                        .launch = launch,
                                        .program = launch ? sheet->command[0] : NULL,
                                        .rate_hz = RATE_HZ};
    PL_AUTO(pl_sampler) sampler = NULL;
    sheet->is_sampling = true;
    PL_TRY(pl_sampler_start(sheet->engine, options, &sampler));
    sheet->trial.had_begun = true;
    if (launch)
        PL_TRY(pl_launch_release(launch, options.program));
    else
        pl_subject_wake(&sheet->subject);
    await_end(pid);
    pl_sampler_stop(sampler);
    return check_samples(sampler);
}

static struct pl_error *try_engine(struct sheet *sheet)
{
    if (sheet->way == PL_WAY_ATTACH)
        return sample(sheet, sheet->subject.pid, NULL);
    struct pl_inherited inherited = {0};
    struct pl_launch launch;
    PL_TRY(pl_launch_prepare(sheet->command, &inherited, &launch));
    struct pl_error *err = sample(sheet, launch.pid, &launch);
    sheet->is_sampling = false;
    pl_launch_abandon(&launch);
    waitpid(launch.pid, NULL, 0);
    return err;
}

static struct pl_error *read_wait(pid_t pid)
{
    struct pl_thread_probe probe;
    struct pl_blocked_call call;
    int number;
    pl_thread_probe_init(&probe, pid);
    while ((number = pl_thread_probe_call(&probe, &call)) == EAGAIN) /* It has yet to fall asleep. */
        poll(NULL, 0, 1);
    pl_thread_probe_fini(&probe);
    if (number)
        return pl_error_system(number, "/proc/PID/syscall");

    struct pl_memory memory = pl_remote_memory(&pid);
    uint64_t word;
    if (pl_memory_read(&memory, call.sp, &word, sizeof(word)) != sizeof(word))
        return pl_error_system(EPERM, "reading a process's memory");
    return NULL;
}

/* Asks the events, not the samples: in so short a run the tracer may have taken them all, and its have no kernel
 * frames. */
static struct pl_error *try_kernel_samples(struct sheet *sheet)
{
    struct pl_perf_events *events = pl_perf_events_new(RATE_HZ, false);
    int number = pl_perf_events_add(events, sheet->subject.pid);
    if (!number && !pl_perf_events_sample_kernel(events))
        number = EACCES;
    pl_perf_events_free(events);
    return number ? pl_error_system(number, "perf_event_open") : NULL;
}

static struct pl_error *try_event(struct sheet *sheet)
{
    struct pl_perf_events *events = pl_perf_events_new(RATE_HZ, false);
    pl_perf_events_count(events, sheet->event, 0, 0);
    int number = pl_perf_events_add(events, 0);
    struct pl_error *err = number ? pl_perf_events_explain(events, number) : NULL;
    pl_perf_events_free(events);
    if (err) /* The rules go by it. */
        err->number = number;
    return err;
}

static struct pl_error *try_wait(struct sheet *sheet)
{
    if (sheet->way == PL_WAY_ATTACH)
        return read_wait(sheet->subject.pid);
    struct pl_subject child;
    PL_TRY(pl_subject_start(&child));
    struct pl_error *err = read_wait(child.pid);
    pl_subject_fini(&child);
    return err;
}

static void fail(struct pl_trial *trial, int number, const char *message)
{
    *trial = (struct pl_trial){PL_OUTCOME_FAILED, number};
    snprintf(trial->message, sizeof(trial->message), "%s", message);
}

/* pl_engine_open() says first whom it couldn't record, which is of no interest here. */
static const char *reason_in(const char *message)
{
    static const char opening[] = "can't record ";
    const char *colon = strncmp(message, opening, strlen(opening)) ? NULL : strstr(message, ": ");
    return colon ? colon + 2 : message;
}

static _Noreturn void run_examiner(struct sheet *sheet)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* Being killed by a filter must leave no file behind. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    struct pl_error *err = sheet->task(sheet);
    if (err)
        fail(&sheet->trial, err->number, reason_in(err->message));
    sheet->is_done = true;
    _exit(0);
}

/* Some filters kill only the thread that made the call, and then the other would wait for it for ever. */
static bool seems_deserted(const struct sheet *sheet, pid_t examiner)
{
    return sheet->is_sampling && pl_proc_status(examiner, "Threads") == 1 && pl_proc_state(examiner) == 'S';
}

static void supervise(struct sheet *sheet, pid_t examiner)
{
    uint64_t until_ns = pl_now_ns() + PATIENCE_NS;
    int status = 0, deserted_looks = 0;
    while (!waitpid(examiner, &status, WNOHANG)) {
        if (deserted_looks < DESERTED_LOOKS)
            deserted_looks = seems_deserted(sheet, examiner) ? deserted_looks + 1 : 0;
        if (deserted_looks == DESERTED_LOOKS || pl_now_ns() > until_ns)
            kill(examiner, SIGKILL);
        poll(NULL, 0, LOOK_EVERY_MS);
    }
    if (sheet->is_done)
        return;
    if (deserted_looks == DESERTED_LOOKS || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS))
        sheet->trial.outcome = PL_OUTCOME_KILLED;
    else
        fail(&sheet->trial, 0, pl_now_ns() > until_ns ? "the trial never came to an end" : "plateau died in the trial");
}

static struct pl_error *examine(struct sheet *sheet)
{
    if (sheet->way == PL_WAY_ATTACH)
        PL_TRY(pl_subject_start(&sheet->subject));
    pid_t examiner = fork();
    if (!examiner)
        run_examiner(sheet);
    struct pl_error *err = examiner < 0 ? pl_error_system(errno, "can't start a process for a trial") : NULL;
    if (!err)
        supervise(sheet, examiner);
    if (sheet->way == PL_WAY_ATTACH)
        pl_subject_fini(&sheet->subject);
    return err;
}

static struct pl_error *run_trial(struct sheet task, struct pl_trial *out)
{
    struct sheet *sheet = mmap(NULL, sizeof(*sheet), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sheet == MAP_FAILED)
        return pl_error_system(errno, "can't share memory with a trial");
    *sheet = task;
    struct pl_error *err = examine(sheet);
    *out = sheet->trial;
    munmap(sheet, sizeof(*sheet));
    return err;
}

struct pl_error *pl_trials_run(char *const command[], struct pl_facts *facts)
{
    signal(SIGCHLD, SIG_DFL); /* Were it ignored, as it can be by inheritance, no child would leave a status. */
    while (facts->engine_count < PL_FACTS_ENGINE_LIMIT && pl_engine_at(facts->engine_count)) {
        const struct pl_engine_type *engine = pl_engine_at(facts->engine_count);
        struct pl_engine_trials *trials = &facts->engines[facts->engine_count++];
        trials->name = engine->name;
        for (enum pl_way way = 0; way < PL_WAY_COUNT; way++)
            PL_TRY(run_trial((struct sheet){try_engine, way, engine, command}, &trials->ways[way]));
    }
    for (enum pl_way way = 0; way < PL_WAY_COUNT; way++)
        PL_TRY(run_trial((struct sheet){try_wait, way}, &facts->waits[way]));
    for (size_t i = 0; i < PL_COUNTABLE_COUNT; i++)
        PL_TRY(run_trial((struct sheet){try_event, .event = &pl_countables[i]}, &facts->events[i]));
    PL_AUTO(pl_error) absence = pl_launch_check("valgrind");
    facts->lacks_valgrind = absence;
    return run_trial((struct sheet){try_kernel_samples, PL_WAY_ATTACH}, &facts->kernel_samples);
}
