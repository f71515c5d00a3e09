/* When the watch goes round, and whom it looks at. */
#include "capture/watch/watched.h"

#include "base/clock.h"

/* With no wait begun for this long, rounds are further apart. */
#define CALM_AFTER_NS (200 * PL_MS)
#define CALM_GAP_NS (6 * PL_MS)
#define LONGEST_GAP_NS (250 * PL_MS)
#define AWAITED_AFTER_NS (20 * PL_MS)
#define LOOK_COST_NS (4 * PL_US)
enum {
    GAP_PER_COST = 12, /* Looking for waits takes at most this fraction of a CPU. */
    UNPARKED_SLEEPERS = 8,
};

uint64_t pl_watch_next_ns(const struct pl_watch *watch)
{
    return watch->threads.count && (watch->options->with_waits || watch->listener) ? watch->next_round_ns : PL_NEVER;
}

void pl_watch_listen(struct pl_watch *watch, const struct pl_watch_observer *observer)
{
    watch->listener = observer;
}

struct round {
    const struct pl_watch_observer *observer;
    uint64_t began_ns;
    size_t looks, runnable, sleepers;
};

static bool is_awaited(const struct pl_watched *thread, uint64_t now_ns)
{
    return thread->owed_ns && pl_excess(now_ns, thread->owed_since_ns) > AWAITED_AFTER_NS;
}

/* Returns false if the round is to end. */
static bool look_at(struct pl_watch *watch, struct round *round, struct pl_watched *thread, bool for_waits)
{
    struct pl_thread_usage before = thread->usage;
    if (!pl_watched_read_usage(thread)) {
        pl_watched_retire(watch, thread);
        return true;
    }
    /* Where the kernel doesn't count runs, only the state can tell. A thread that is woken, but has yet to run, is no
     * longer in its wait. */
    bool has_run = !before.runs || thread->usage.runs != before.runs || thread->usage.cpu_ns != before.cpu_ns;
    char state = has_run || !thread->asleep || for_waits ? pl_thread_probe_state(&thread->probe) : 'S';
    thread->asleep = state != 'R';
    if (!thread->asleep || has_run)
        thread->changed_ns = round->began_ns;
    round->looks++;
    round->runnable += !thread->asleep;
    round->sleepers += round->began_ns - thread->changed_ns > CALM_AFTER_NS;
    if (for_waits) {
        watch->cost_ns += LOOK_COST_NS;
        pl_waits_sight(watch, thread, state);
    }

    struct pl_look look = {thread->id, thread->usage, thread->asleep, state == 't' && !thread->job_stopped,
                           is_awaited(thread, round->began_ns)};
    if (watch->listener)
        watch->listener->seen(watch->listener->self, &look);
    return !round->observer || round->observer->seen(round->observer->self, &look);
}

/* Returns how many it got through. */
static size_t look_at_some(struct pl_watch *watch, struct round *round, size_t count, bool for_waits)
{
    size_t all = watch->active.count, i = 0;
    for (; i < count; i++) {
        struct pl_watched *thread = watch->active.items[(watch->next_active + i) % all];
        if (!thread->gone && !look_at(watch, round, thread, for_waits))
            break;
    }
    return i;
}

static void blame_holders(struct pl_watch *watch, const struct round *round)
{
    for (size_t i = 0; i < watch->blames.count; i++) { /* A holder that waits in its turn adds to the list. */
        struct pl_blame blame = watch->blames.items[i];
        if (!blame.holder->gone && !blame.holder->parked && blame.holder->sighted_ns < round->began_ns)
            look_at(watch, &(struct round){.began_ns = round->began_ns}, blame.holder, true);
        if (!blame.holder->gone)
            pl_holders_blame(watch, blame);
    }
    watch->blames.count = 0;
}

/* A few sleepers are cheap to look at, and are then seen as soon as they wake. */
static void park_sleepers(struct pl_watch *watch, const struct round *round)
{
    if (!round->sleepers ||
        (round->sleepers + watch->parked_count <= UNPARKED_SLEEPERS && round->looks == watch->active.count))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < watch->active.count; i++) {
        struct pl_watched *thread = watch->active.items[i];
        bool is_known = !watch->options->with_waits || (thread->waiting && thread->runs_at_wait == thread->usage.runs);
        /* The main thread is the likeliest to matter, and a mutex may change hands. */
        bool must_stay = thread->id.tid == watch->options->pid || (thread->waiting && thread->reason.lock);
        if (thread->asleep && is_known && !must_stay && pl_excess(round->began_ns, thread->changed_ns) > CALM_AFTER_NS)
            pl_parked_add(watch, thread);
        else
            watch->active.items[kept++] = thread;
    }
    watch->active.count = kept;
}

static void schedule(struct pl_watch *watch, const struct round *round, bool for_waits)
{
    uint64_t now_ns = pl_now_ns(), gap_ns = watch->period_ns;
    if (now_ns - watch->lively_ns > CALM_AFTER_NS || !watch->options->with_waits)
        gap_ns = PL_MAX(gap_ns, CALM_GAP_NS);
    /* In a crowd we have the share of one thread, and the engine needs most of that. */
    uint64_t rivals = round->looks ? round->runnable * watch->active.count / round->looks / watch->cpu_count : 0;
    uint64_t rest_ns = watch->cost_ns * GAP_PER_COST * (watch->options->has_priority ? 1 : PL_MAX(rivals, UINT64_C(1)));
    rest_ns = PL_MIN(rest_ns, LONGEST_GAP_NS);
    if (for_waits)
        watch->next_sightings_ns = now_ns + rest_ns / 2;
    gap_ns = PL_MAX(gap_ns, rest_ns);
    /* Gaps that range over a whole period leave no trace of one round's phase in the next. */
    watch->next_round_ns = now_ns + pl_random_between(&watch->random, gap_ns / 2, gap_ns * 3 / 2);
}

void pl_watch_round(struct pl_watch *watch, const struct pl_watch_observer *observer)
{
    pl_watch_free_retired(watch);
    struct round round = {observer, pl_now_ns()};
    bool for_waits = watch->options->with_waits && round.began_ns >= watch->next_sightings_ns;
    bool check_parked = watch->parked_count && round.began_ns >= watch->next_check_ns;
    if (check_parked)
        pl_parked_read_clocks(watch);

    watch->cost_ns = 0;
    size_t count = watch->active.count, turn = PL_MIN(count, (size_t)WAITS_PER_ROUND), first = watch->next_active;
    if (for_waits && turn) {
        watch->turn_ns = PL_MIN(round.began_ns - watch->last_turn_ns, LONGEST_GAP_NS) * count / turn;
        watch->last_turn_ns = round.began_ns;
    }
    /* A thread that the observer interrupts must not stand still while other threads' stacks are read. */
    bool waits_first = for_waits && observer && count > 1;
    if (waits_first) {
        look_at_some(watch, &(struct round){.began_ns = round.began_ns}, turn, true);
        blame_holders(watch, &round);
    }
    bool saw_all = look_at_some(watch, &round, observer ? count : turn, for_waits && !waits_first) == count;
    if (count && (for_waits || !watch->options->with_waits))
        watch->next_active = (first + turn) % count;

    blame_holders(watch, &round);
    park_sleepers(watch, &round);
    if (check_parked)
        pl_parked_wake_stirred(watch, saw_all, round.began_ns);
    schedule(watch, &round, for_waits);
}

void pl_watch_work(struct pl_watch *watch)
{
    if (pl_now_ns() >= pl_watch_next_ns(watch))
        pl_watch_round(watch, NULL);
}
