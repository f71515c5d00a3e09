#include "capture/roster.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pid_map.h"
#include "base/table.h"
#include "os/cgroup.h"
#include "os/proc.h"

#define LIST_EVERY_NS (50 * PL_MS)
#define ENDLESS_LIST_EVERY_NS (500 * PL_MS)
enum {
    LISTING_COSTS_ONE_IN = 100, /* Of a CPU, at most: with many threads, listings are further apart. */
    ENDLESS_LISTING_COSTS_ONE_IN = 1000,
    RETRY_EVERY_ROUNDS = 10,
    NAMED_REFUSAL_LIMIT = 5,
    COUNTED_REFUSAL_LIMIT = 10000,
    WASTED_TAKE_LIMIT = 64,
    ENDING_ROUNDS = 2,
};

enum standing {
    PRESENT, /* The only one that the sink knows. */
    /* These two are remembered so that late samples don't bring them back. */
    ENDED,
    MOVED_OUT,
    REFUSED,
    OURS,
};

struct member {
    struct pl_thread_id id;
    enum standing standing;
    uint64_t round;       /* The last in which it was known to be here. */
    uint64_t retry_round; /* If it was refused. */
    bool is_held;         /* The engine samples it. */
    bool is_leaving;      /* It has moved out, and the engine may have yet to let go. */
    bool was_taken;       /* And not because it was started by one that is held. */
};

struct refusal {
    pid_t pid; /* The key. */
    int number;
};

struct pl_roster {
    const struct pl_engine_options *options;
    const struct pl_sink *sink;
    struct pl_sink filter;
    struct pl_roster_engine engine;
    int cgroup;
    pid_t own_pid;
    uint64_t sampled_ns;

    pl_pid_map members;
    pl_ids listed;
    uint64_t round, next_ns;
    size_t wasted_takes; /* Their threads are gone, but the engine still has their descriptors. */
    bool must_release_all;

    PL_TABLE(struct refusal) refusals;
    size_t refusals_told;
    bool told_of_closed_cgroups;
};

static struct member *find(const struct pl_roster *roster, pid_t tid)
{
    return pl_pid_map_get(&roster->members, tid);
}

static void dismiss(struct pl_roster *roster, struct member *member, enum standing standing)
{
    if (member->standing == PRESENT)
        roster->sink->ended(roster->sink->self, member->id.tid);
    roster->wasted_takes += member->was_taken;
    *member = (struct member){member->id, standing, roster->round};
}

static void forget(struct pl_roster *roster, struct member *member)
{
    dismiss(roster, member, ENDED);
    free(pl_pid_map_remove(&roster->members, member->id.tid));
}

/* Replaces any member with that id. */
static struct member *add(struct pl_roster *roster, struct pl_thread_id id, enum standing standing)
{
    struct member *member = find(roster, id.tid);
    if (member)
        forget(roster, member);
    member = PL_NEW(struct member);
    *member = (struct member){id, standing, roster->round, .is_held = standing == PRESENT};
    pl_pid_map_add(&roster->members, id.tid, member);
    return member;
}

static struct member *welcome(struct pl_roster *roster, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct member *member = add(roster, id, PRESENT);
    roster->sink->created(roster->sink->self, id, parent);
    return member;
}

/* The idle task and threads of other PID namespaces come as 0, and one that has been reaped as -1. */
static bool is_recordable(const struct pl_roster *roster, struct pl_thread_id id)
{
    return id.pid > 0 && id.tid > 0 && id.pid != roster->own_pid;
}

/* Whether to pass on a report about this thread. It may be the first that we hear of one that was moved in. */
static bool admit(struct pl_roster *roster, struct pl_thread_id id)
{
    if (!is_recordable(roster, id))
        return false;
    const struct member *member = find(roster, id.tid);
    if (!member || member->id.pid != id.pid)
        member = welcome(roster, id, (struct pl_thread_id){0});
    return member->standing == PRESENT;
}

/* ---- What the engine reports ---- */

static void on_created(void *self, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct pl_roster *roster = self;
    if (!is_recordable(roster, id))
        return;
    const struct member *listed = find(roster, id.tid);
    if (listed && listed->standing == PRESENT && listed->id.pid == id.pid) {
        /* A listing saw it before its birth was reported, so it may be held twice. */
        roster->must_release_all |= listed->was_taken;
        return;
    }
    welcome(roster, id, parent);
}

static void on_executed(void *self, pid_t pid)
{
    struct pl_roster *roster = self;
    struct member *first = find(roster, pid);
    if (first && first->standing == ENDED) /* Another thread has run exec, and taken over its id. */
        forget(roster, first);
    if (admit(roster, (struct pl_thread_id){pid, pid}))
        roster->sink->executed(roster->sink->self, pid);
}

static void on_named(void *self, struct pl_thread_id id, const char *name)
{
    struct pl_roster *roster = self;
    if (admit(roster, id))
        roster->sink->named(roster->sink->self, id, name);
}

static void on_mapped(void *self, struct pl_thread_id id, const struct pl_mapping *mapping)
{
    struct pl_roster *roster = self;
    if (admit(roster, id))
        roster->sink->mapped(roster->sink->self, id, mapping);
}

static void on_ended(void *self, pid_t tid)
{
    struct pl_roster *roster = self;
    struct member *member = find(roster, tid);
    if (member)
        dismiss(roster, member, ENDED);
}

static bool on_sampled(void *self, const struct pl_raw_sample *sample)
{
    struct pl_roster *roster = self;
    if (sample->thread.pid && sample->thread.pid != roster->own_pid)
        roster->sampled_ns += sample->cpu_ns;
    return !admit(roster, sample->thread) || roster->sink->sampled(roster->sink->self, sample);
}

static void on_charged(void *self, pid_t tid, uint64_t cpu_ns)
{
    const struct pl_sink *sink = ((struct pl_roster *)self)->sink;
    sink->charged(sink->self, tid, cpu_ns);
}

static void on_lost_samples(void *self, uint64_t count)
{
    const struct pl_sink *sink = ((struct pl_roster *)self)->sink;
    sink->lost_samples(sink->self, count);
}

static void on_lost_track(void *self)
{
    const struct pl_sink *sink = ((struct pl_roster *)self)->sink;
    sink->lost_track(sink->self);
}

/* ---- Listing ---- */

static void list(struct pl_roster *roster)
{
    roster->listed.count = 0;
    if (roster->cgroup < 0) {
        pl_proc_all_threads(&roster->listed);
    } else if (pl_cgroup_threads(roster->cgroup, &roster->listed) && !roster->told_of_closed_cgroups) {
        roster->told_of_closed_cgroups = true;
        pl_log(roster->options->log, PL_LOG_WARNING, "some cgroups within this one can't be read, and are left out");
    }
}

static void see_off(struct pl_roster *roster, struct member *member)
{
    if (!pl_proc_is_thread_alive(member->id.tid)) {
        dismiss(roster, member, ENDED);
        return;
    }
    roster->engine.release(roster->engine.self, member->id, true);
    dismiss(roster, member, MOVED_OUT);
    member->is_leaving = true;
    roster->must_release_all = true;
}

/* Deals with those that the listing lacked. */
static void sweep(struct pl_roster *roster)
{
    for (size_t i = roster->members.count; i--;) {
        struct member *member = roster->members.items[i].object;
        uint64_t absence = roster->round - member->round;
        bool is_gone = absence;
        if (member->is_leaving)
            member->is_leaving = !roster->engine.release(roster->engine.self, member->id, false);
        if (member->standing == ENDED)
            is_gone = absence > ENDING_ROUNDS;
        else if (member->standing == MOVED_OUT)
            is_gone = absence % RETRY_EVERY_ROUNDS == 1 && !pl_proc_is_thread_alive(member->id.tid);
        if (is_gone && member->standing == PRESENT)
            see_off(roster, member);
        else if (is_gone)
            forget(roster, member);
    }
}

static void release_all(struct pl_roster *roster)
{
    roster->must_release_all = false;
    roster->wasted_takes = 0;
    if (!roster->engine.release_all)
        return;
    roster->engine.release_all(roster->engine.self);
    for (size_t i = 0; i < roster->members.count; i++) {
        struct member *member = roster->members.items[i].object;
        member->is_held = member->was_taken = false;
    }
    on_lost_track(roster);
}

static void catch_up(const struct pl_roster *roster)
{
    if (roster->engine.catch_up)
        roster->engine.catch_up(roster->engine.self);
}

static bool is_to_be_taken(const struct pl_roster *roster, pid_t tid)
{
    const struct member *member = find(roster, tid);
    return !member || member->standing == MOVED_OUT || (member->standing == PRESENT && !member->is_held) ||
           (member->standing == REFUSED && roster->round >= member->retry_round);
}

/* 0 if the thread has ended. */
static pid_t process_of(pid_t tid)
{
    PL_AUTO_BUFFER status = {0};
    const char *pid = pl_proc_status_text(tid, "Tgid", &status);
    const char *state = pl_proc_field(&status, "State");
    return pid && state && !strchr("ZX", *state) ? (pid_t)strtol(pid, NULL, 10) : 0;
}

/* A process that is closed to us often opens up a moment later, when it has dropped root and run exec. */
static void refuse(struct pl_roster *roster, struct pl_thread_id id, int number)
{
    if (number == ESRCH || !pl_proc_is_thread_alive(id.tid))
        return;
    bool is_again = find(roster, id.tid);
    add(roster, id, REFUSED)->retry_round = roster->round + (is_again ? RETRY_EVERY_ROUNDS : 1);
    if ((is_again || roster->round <= 1) && roster->refusals.count < COUNTED_REFUSAL_LIMIT)
        PL_TABLE_INTERN_KEY(&roster->refusals, ((struct refusal){id.pid, number}), sizeof(pid_t));
}

static void take(struct pl_roster *roster, pid_t tid)
{
    struct pl_thread_id id = {process_of(tid), tid};
    catch_up(roster); /* It may just have been started by one that is held. */
    if (!id.pid || !is_to_be_taken(roster, tid))
        return;
    if (id.pid == roster->own_pid) {
        add(roster, id, OURS);
        return;
    }
    int number = roster->engine.take ? roster->engine.take(roster->engine.self, id) : 0;
    if (number) {
        refuse(roster, id, number);
        return;
    }
    struct member *member = find(roster, tid);
    if (member && member->standing == MOVED_OUT) /* We heard nothing of what it mapped while it was away. */
        on_lost_track(roster);
    if (!member || member->standing != PRESENT)
        member = welcome(roster, id, (struct pl_thread_id){0});
    member->is_held = member->was_taken = true;
}

static void go_round(struct pl_roster *roster)
{
    uint64_t began_ns = pl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    list(roster);
    roster->round++;
    for (size_t i = 0; i < roster->listed.count; i++) {
        struct member *member = find(roster, (pid_t)roster->listed.items[i]);
        if (member && member->standing != ENDED && member->standing != MOVED_OUT)
            member->round = roster->round;
    }
    uint64_t cost_ns = pl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;

    catch_up(roster); /* What a thread did before it left still counts. */
    sweep(roster);
    if (roster->must_release_all || roster->wasted_takes > WASTED_TAKE_LIMIT + roster->members.count)
        release_all(roster);
    for (size_t i = 0; i < roster->listed.count; i++) {
        if (is_to_be_taken(roster, (pid_t)roster->listed.items[i]))
            take(roster, (pid_t)roster->listed.items[i]);
    }
    uint64_t gap_ns = PL_MAX(LIST_EVERY_NS, cost_ns * LISTING_COSTS_ONE_IN);
    uint64_t endless_gap_ns = PL_MAX(ENDLESS_LIST_EVERY_NS, cost_ns * ENDLESS_LISTING_COSTS_ONE_IN);
    roster->next_ns = pl_now_ns() + PL_MAX(gap_ns, PL_MIN(endless_gap_ns, roster->options->flush_ns));
}

static void tell_of_refusals(struct pl_roster *roster)
{
    while (roster->refusals_told < PL_MIN(roster->refusals.count, (size_t)NAMED_REFUSAL_LIMIT)) {
        struct refusal refusal = roster->refusals.items[roster->refusals_told++];
        char name[PL_THREAD_NAME_SIZE] = "ended";
        pl_proc_thread_name(refusal.pid, name);
        pl_log(roster->options->log, PL_LOG_WARNING, "leaving out process %d (%s): %s", refusal.pid, name,
               strerror(refusal.number));
    }
}

int pl_roster_start(struct pl_roster *roster, struct pl_roster_engine engine, pid_t *refuser)
{
    roster->engine = engine;
    go_round(roster);
    bool has_any = false;
    for (size_t i = 0; i < roster->members.count; i++)
        has_any |= ((const struct member *)roster->members.items[i].object)->standing == PRESENT;
    if (!has_any && roster->refusals.count) {
        *refuser = roster->refusals.items[0].pid;
        return roster->refusals.items[0].number;
    }
    if (!has_any && !roster->options->launch)
        pl_log(roster->options->log, PL_LOG_NOTE, "there is nothing to record yet; waiting for processes");
    tell_of_refusals(roster);
    return 0;
}

void pl_roster_work(struct pl_roster *roster)
{
    if (pl_now_ns() < roster->next_ns)
        return;
    go_round(roster);
    tell_of_refusals(roster);
}

uint64_t pl_roster_next_ns(const struct pl_roster *roster)
{
    return roster->next_ns;
}

/* ---- Life ---- */

struct pl_error *pl_roster_open(const struct pl_engine_options *options, struct pl_roster **out)
{
    /* In a container, the machine's other processes have no ids or files that we could use. Going by the container's
     * cgroup spares them the cost of samples that would be thrown away. */
    PL_AUTO_FREE char *container = options->whole_machine && pl_proc_in_pid_namespace() ? pl_cgroup_find_root() : NULL;
    const char *path = container ? container : options->cgroup;
    int cgroup = -1;
    if (path)
        PL_TRY(pl_cgroup_open(path, &cgroup));
    if (options->whole_machine && pl_proc_in_pid_namespace())
        pl_log(options->log, PL_LOG_NOTE, "in a container, only its own processes can be recorded");
    struct pl_roster *roster = PL_NEW(struct pl_roster);
    *roster = (struct pl_roster){
        .options = options,
        .sink = options->sink,
        .filter = {on_created, on_executed, on_named, on_mapped, on_ended, on_sampled, on_charged, on_lost_samples,
                   on_lost_track, roster},
        .cgroup = cgroup,
        .own_pid = getpid(),
    };
    *out = roster;
    return NULL;
}

void pl_roster_close(struct pl_roster *roster)
{
    if (!roster)
        return;
    if (roster->refusals_told && roster->refusals.count > roster->refusals_told)
        pl_log(roster->options->log, PL_LOG_WARNING, "%zu%s processes in all were left out; root may record them",
               roster->refusals.count, roster->refusals.count == COUNTED_REFUSAL_LIMIT ? " or more" : "");
    for (size_t i = 0; i < roster->members.count; i++)
        free(roster->members.items[i].object);
    free(roster->members.items);
    pl_ids_fini(&roster->listed);
    PL_TABLE_FINI(&roster->refusals);
    pl_close_cleanup(&roster->cgroup);
    free(roster);
}

const struct pl_sink *pl_roster_sink(const struct pl_roster *roster)
{
    return &roster->filter;
}

int pl_roster_cgroup(const struct pl_roster *roster)
{
    return roster->cgroup;
}

uint64_t pl_roster_sampled_ns(const struct pl_roster *roster)
{
    return roster->sampled_ns;
}
