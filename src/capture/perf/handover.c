#include "capture/perf/handover.h"

#include "base/clock.h"
#include "base/pid_map.h"
#include "os/proc.h"

#define HOLD_NS (500 * PL_MS)
#define LATELY_NS (100 * PL_MS)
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

/* A thread that may have frames on the heap. */
struct candidate {
    struct pl_thread_id thread;
    uint64_t due_ns;
    bool is_on_trial; /* It has been taken for a while, and is let go unless it has proved to need that. */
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

    PL_VEC(struct candidate) candidates;
    pl_pid_map kept; /* For good. Each leads to the handover, for want of an object. */
    uint64_t kept_sample_ns, other_sample_ns;
    bool warned_of_heap;
};

static enum pl_stop_need need_of(const struct pl_handover *handover, pid_t tid)
{
    return handover->options->advisor.need(handover->options->advisor.self, tid);
}

void pl_handover_consider(struct pl_handover *handover, struct pl_thread_id thread)
{
    size_t count = handover->candidates.count;
    const struct candidate *last = count ? &handover->candidates.items[count - 1] : NULL;
    if (!last || last->thread.tid != thread.tid || last->is_on_trial)
        PL_VEC_PUSH(&handover->candidates, (struct candidate){thread});
    handover->other_sample_ns = pl_now_ns();
}

bool pl_handover_has_all(const struct pl_handover *handover)
{
    return handover->kept_sample_ns > handover->other_sample_ns + LATELY_NS;
}

static bool is_kept(struct pl_handover *handover, pid_t tid)
{
    if (pl_tracer_is_sampling(handover->tracer, tid))
        return pl_pid_map_get(&handover->kept, tid);
    pl_pid_map_remove(&handover->kept, tid); /* It has run another program. */
    return false;
}

static bool filter_sample(void *self, const struct pl_raw_sample *sample)
{
    struct pl_handover *handover = self;
    const struct pl_sink *sink = handover->options->sink;
    if (is_kept(handover, sample->thread.tid)) {
        handover->kept_sample_ns = sample->time_ns;
        return true;
    }
    handover->other_sample_ns = sample->time_ns;
    struct pl_raw_sample copy = *sample;
    copy.is_trial = pl_tracer_is_sampling(handover->tracer, sample->thread.tid);
    bool fits = sink->sampled(sink->self, &copy);
    enum pl_stop_need need = fits ? PL_STOPS_NEEDLESS : need_of(handover, sample->thread.tid);
    if (need == PL_STOPS_NEEDED)
        pl_handover_consider(handover, sample->thread);
    bool is_cut = !fits && need != PL_STOPS_NEEDED && need != PL_STOPS_NOT_YET;
    handover->samples++;
    /* A short copy ended at a page that hadn't been touched yet, which happens as a program starts. */
    handover->cut_samples += is_cut && !copy.is_trial;
    uint64_t excused = PL_MIN(handover->cut_samples, sample->stack.size < SHORT_COPY_SIZE ? UINT64_C(1) : 0);
    if (is_cut && (copy.is_trial || (handover->cut_samples - excused) * TOLERATED_CUT_ONE_IN > handover->samples))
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

uint64_t pl_handover_unclaimed_ns(const struct pl_handover *handover)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < handover->accounts.count; i++)
        total_ns += (uint64_t)PL_MAX(((const struct account *)handover->accounts.items[i].object)->hidden_ns, 0);
    return total_ns;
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
    free(handover->candidates.items);
    free(handover->kept.items);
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
    pl_pid_map_remove(&handover->kept, tid);
}

static void warn_of_refusal(struct pl_handover *handover, pid_t tid, int number, const char *loss, bool *warned)
{
    if (!number || !loss || *warned || !pl_proc_is_thread_alive(tid))
        return;
    *warned = true;
    pl_log(handover->options->log, PL_LOG_WARNING, "%s takes ptrace (%s)", loss, strerror(number));
}

/* Returns whether to look at it again. */
static bool judge(struct pl_handover *handover, struct candidate *candidate, uint64_t now_ns)
{
    pid_t tid = candidate->thread.tid;
    enum pl_stop_need need = need_of(handover, tid);
    if (is_kept(handover, tid) || need < (candidate->is_on_trial ? PL_STOPS_NEEDED : PL_STOPS_LIKELY))
        return false;
    int number =
        pl_tracer_take_over(handover->tracer, candidate->thread, need == PL_STOPS_NEEDED ? PL_NEVER : now_ns + HOLD_NS);
    if (need == PL_STOPS_NEEDED) {
        warn_of_refusal(handover, tid, number, "running Python code will have no names: reading them",
                        &handover->warned_of_heap);
        if (!number)
            pl_pid_map_add(&handover->kept, tid, handover);
    }
    *candidate = (struct candidate){candidate->thread, now_ns + HOLD_NS / 2, true};
    return !number && need == PL_STOPS_LIKELY;
}

static void judge_candidates(struct pl_handover *handover)
{
    uint64_t now_ns = pl_now_ns();
    size_t left = 0;
    for (size_t i = 0; i < handover->candidates.count; i++) {
        struct candidate candidate = handover->candidates.items[i];
        if (candidate.due_ns > now_ns || judge(handover, &candidate, now_ns))
            handover->candidates.items[left++] = candidate;
    }
    handover->candidates.count = left;
}

void pl_handover_work(struct pl_handover *handover, bool crowded)
{
    static const char *const losses[PL_TRACER_TASKS] = {
        [PL_TRACER_ALL_TIME] = "deep stacks will be truncated: reading them",
        [PL_TRACER_SYSTEM_TIME] = "system time will have no stack: for this user, sampling it",
    };
    judge_candidates(handover);
    for (size_t i = 0; i < handover->requests.count; i++) {
        struct request request = handover->requests.items[i];
        if ((crowded && request.task != PL_TRACER_ALL_TIME) || is_kept(handover, request.thread.tid))
            continue;
        int number = pl_tracer_hold_for(handover->tracer, request.thread, request.task, pl_now_ns() + HOLD_NS);
        warn_of_refusal(handover, request.thread.tid, number, losses[request.task], &handover->warned[request.task]);
    }
    handover->requests.count = 0;
}
