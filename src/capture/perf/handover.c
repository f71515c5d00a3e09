#include "capture/perf/handover.h"

#include "base/clock.h"
#include "base/pid_map.h"
#include "os/proc.h"

#define HOLD_NS (500 * PL_MS)
/* A running thread's CPU clock can be this far behind. */
#define CLOCK_LAG_NS ((int64_t)(5 * PL_MS))
enum {
    TOLERATED_CUT_ONE_IN = 400,
    SHORT_COPY_SIZE = 8 << 10,
    TOLERATED_HIDDEN_ONE_IN = 50,
    HIDDEN_PERIODS = 3, /* Less than this may just be the wait for the next sample. */
};

/* Of a thread whose system time the kernel doesn't sample. */
struct account {
    uint64_t cpu_ns;   /* Its clock at the last look. */
    int64_t hidden_ns; /* What it has used, less what samples stand for. */
    int64_t excess_ns; /* The same since it was last handed over, less what is tolerated. */
};

struct request {
    struct pl_thread_id thread;
    enum pl_tracer_task task;
};

struct pl_handover {
    const struct pl_engine_options *options;
    struct pl_tracer *tracer;
    struct pl_tracer_host host;
    struct pl_sink filter;
    struct pl_watch_observer listener;
    void (*catch_up)(void *self);
    void *engine;

    uint64_t samples, cut_samples;
    bool user_only;
    pl_pid_map accounts;
    PL_VEC(struct request) requests;
    bool warned[PL_TRACER_TASKS];
};

static bool filter_sample(void *self, const struct pl_raw_sample *sample)
{
    struct pl_handover *handover = self;
    const struct pl_sink *sink = handover->options->sink;
    struct pl_raw_sample copy = *sample;
    copy.is_trial = pl_tracer_is_sampling(handover->tracer, sample->thread.tid);
    bool fits = sink->sampled(sink->self, &copy);
    handover->samples++;
    /* A short copy ended at a page that hadn't been touched yet, which happens as a program starts. */
    handover->cut_samples += !fits && !copy.is_trial;
    uint64_t excused = PL_MIN(handover->cut_samples, sample->stack.size < SHORT_COPY_SIZE ? UINT64_C(1) : 0);
    if (!fits && (copy.is_trial || (handover->cut_samples - excused) * TOLERATED_CUT_ONE_IN > handover->samples))
        PL_VEC_PUSH(&handover->requests, (struct request){sample->thread, PL_TRACER_ALL_TIME});
    struct account *account = pl_pid_map_get(&handover->accounts, sample->thread.tid);
    if (account) {
        account->hidden_ns -= (int64_t)sample->cpu_ns;
        account->excess_ns -= (int64_t)sample->cpu_ns;
    }
    return fits;
}

static bool hides_time(struct pl_handover *handover, const struct pl_look *look)
{
    struct account *account = pl_pid_map_get(&handover->accounts, look->thread.tid);
    if (!account) {
        account = PL_NEW(struct account);
        account->cpu_ns = look->usage.cpu_ns;
        pl_pid_map_add(&handover->accounts, look->thread.tid, account);
    }
    int64_t used_ns = (int64_t)pl_excess(look->usage.cpu_ns, account->cpu_ns);
    account->cpu_ns = look->usage.cpu_ns;
    account->hidden_ns = PL_MAX(account->hidden_ns + used_ns, -CLOCK_LAG_NS);
    account->excess_ns = PL_MAX(account->excess_ns + used_ns - used_ns / TOLERATED_HIDDEN_ONE_IN, -CLOCK_LAG_NS);
    if (pl_tracer_is_sampling(handover->tracer, look->thread.tid))
        account->hidden_ns = account->excess_ns = 0;
    else if (!pl_tracer_is_holding(handover->tracer, look->thread.tid))
        account->hidden_ns = PL_MIN(account->hidden_ns, account->excess_ns + CLOCK_LAG_NS);
    if (account->excess_ns <= (int64_t)(HIDDEN_PERIODS * PL_SECOND / handover->options->rate_hz))
        return false;
    account->excess_ns = 0;
    return true;
}

static bool on_look(void *self, const struct pl_look *look)
{
    struct pl_handover *handover = self;
    if (handover->user_only && hides_time(handover, look))
        PL_VEC_PUSH(&handover->requests, (struct request){look->thread, PL_TRACER_SYSTEM_TIME});
    else if (look->awaited)
        PL_VEC_PUSH(&handover->requests, (struct request){look->thread, PL_TRACER_LOCKS});
    return true;
}

static uint64_t claim_hidden(void *self, pid_t tid, uint64_t most_ns)
{
    struct account *account = pl_pid_map_get(&((struct pl_handover *)self)->accounts, tid);
    if (!account || account->hidden_ns <= 0)
        return 0;
    uint64_t claimed_ns = PL_MIN((uint64_t)account->hidden_ns, most_ns);
    account->hidden_ns = PL_MIN(account->hidden_ns - (int64_t)claimed_ns, (int64_t)most_ns);
    return claimed_ns;
}

static void catch_up_engine(void *self)
{
    struct pl_handover *handover = self;
    handover->catch_up(handover->engine);
}

struct pl_handover *pl_handover_new(const struct pl_engine_options *options, void (*catch_up)(void *self), void *self)
{
    struct pl_handover *handover = PL_NEW(struct pl_handover);
    *handover = (struct pl_handover){
        .options = options,
        .host = {catch_up_engine, claim_hidden, handover},
        .filter = {.sampled = filter_sample, .self = handover},
        .listener = {on_look, handover},
        .catch_up = catch_up,
        .engine = self,
    };
    handover->tracer = pl_tracer_new(options, &handover->host);
    if (options->with_waits)
        pl_watch_listen(options->watch, &handover->listener);
    return handover;
}

void pl_handover_free(struct pl_handover *handover)
{
    if (!handover)
        return;
    pl_watch_listen(handover->options->watch, NULL);
    pl_tracer_free(handover->tracer);
    for (size_t i = 0; i < handover->accounts.count; i++)
        free(handover->accounts.items[i].object);
    free(handover->accounts.items);
    free(handover->requests.items);
    free(handover);
}

struct pl_tracer *pl_handover_tracer(struct pl_handover *handover)
{
    return handover->tracer;
}

const struct pl_sink *pl_handover_sink(struct pl_handover *handover)
{
    return &handover->filter;
}

void pl_handover_expect_no_kernel_samples(struct pl_handover *handover)
{
    handover->user_only = true;
    pl_watch_listen(handover->options->watch, &handover->listener);
}

void pl_handover_thread_ends(struct pl_handover *handover, pid_t tid)
{
    if (pl_tracer_is_holding(handover->tracer, tid))
        pl_tracer_settle(handover->tracer);
    free(pl_pid_map_remove(&handover->accounts, tid));
}

void pl_handover_work(struct pl_handover *handover, bool crowded)
{
    static const char *const losses[PL_TRACER_TASKS] = {
        [PL_TRACER_ALL_TIME] = "deep stacks will be truncated: reading them",
        [PL_TRACER_SYSTEM_TIME] = "system time will have no stack: for this user, sampling it",
    };
    for (size_t i = 0; i < handover->requests.count; i++) {
        struct request request = handover->requests.items[i];
        if (crowded && request.task != PL_TRACER_ALL_TIME)
            continue;
        int number = pl_tracer_hold_for(handover->tracer, request.thread, request.task, pl_now_ns() + HOLD_NS);
        if (number && losses[request.task] && !handover->warned[request.task] &&
            pl_proc_is_thread_alive(request.thread.tid)) {
            handover->warned[request.task] = true;
            pl_log(handover->options->log, PL_LOG_WARNING, "%s takes ptrace (%s)", losses[request.task],
                   strerror(number));
        }
    }
    handover->requests.count = 0;
}
