/* The watch's state. For this folder alone. */
#pragma once

#include "base/pid_map.h"
#include "base/random.h"
#include "capture/engine.h"
#include "capture/watch/reason.h"
#include "os/proc.h"

enum {
    WAITS_PER_ROUND = 16 /* So many threads are looked at for their waits; the others get their turn later. */
};

/* A wait that a look found a thread in. */
struct pl_sighting {
    struct pl_raw_wait wait; /* Its length is the part between looks, which is certain. */
    uint64_t guess_ns;       /* The parts before the first look and after the last. */
};

struct pl_visit {
    uint64_t time_ns;
    struct pl_place place;
};

struct pl_watched_process {
    pid_t pid;
    size_t threads;
    PL_VEC(struct pl_watched *) parked;
    uint64_t clock_ns;     /* Its CPU clock, before the last check. */
    uint64_t seen_cpu_ns;  /* The sum of what looks at its threads have shown. */
    int64_t unseen_cpu_ns; /* The most that its own clock has been ahead of that. */
    uint64_t quiet_ns;     /* Until then, no parked thread had stirred. */
    uint64_t swept_ns;
};

struct pl_watched {
    struct pl_thread_id id;
    pid_t inner_tid; /* In its own namespace; 0 until needed. */
    struct pl_watched_process *process;
    struct pl_thread_probe probe;
    char name[PL_THREAD_NAME_SIZE]; /* As last reported from here. */
    bool parked, gone, job_stopped;

    /* From the last look. */
    struct pl_thread_usage usage;
    bool asleep;
    uint64_t changed_ns; /* When it was last seen to have run. */

    /* From the last look that was for waits too. */
    uint64_t sighted_ns;
    bool was_sighted;
    bool waiting; /* It was in this wait: */
    struct pl_reason reason;
    uint64_t runs_at_wait;
    bool located;         /* The sink has kept the wait's stack. */
    bool came_early;      /* It was inspected before it had left its CPU. */
    bool listed;          /* The wait is the last of `sightings`. */
    uint64_t unlisted_ns; /* Its certain length, beyond what is listed. */
    struct pl_reason_cache reasons;

    /* The scheduler's books. Time neither running nor queued is time blocked. */
    int64_t blocked_mark_ns;             /* Reckoned when it was last seen blocked, from an arbitrary start. */
    int64_t unclaimed_ns;                /* What of that no sighting has had yet. */
    uint64_t queued_mark_ns, excused_ns; /* The second is queueing that our own stops may have caused. */
    uint64_t queued_at_stop_ns;

    /* Since it was last settled. */
    PL_VEC(struct pl_sighting) sightings;
    PL_VEC(struct pl_visit) visits; /* Where samples found it running. */

    /* While it ran, others waited this long for this lock of its. */
    uint64_t owed_ns, owed_since_ns, owed_lock;
};

/* A thread has kept another waiting for `waited_ns`; and without a break from `since_ns`, unless that is PL_NEVER. */
struct pl_blame {
    struct pl_watched *holder;
    uint64_t lock, waited_ns, since_ns;
};

struct pl_watch {
    const struct pl_engine_options *options;
    const struct pl_sink *sink;
    const struct pl_wait_sink *waits;
    struct pl_sink front;
    const struct pl_watch_observer *listener;

    pl_pid_map threads, processes;
    PL_VEC(struct pl_watched *) active; /* Those that aren't parked. */
    size_t next_active, parked_count;
    PL_VEC(struct pl_blame) blames; /* From this round. */

    struct pl_random random;
    uint64_t period_ns, next_round_ns, next_sightings_ns, next_check_ns;
    uint64_t turn_ns, last_turn_ns; /* How often a thread's turn comes, and when the last round for waits began. */
    uint64_t unseen_ns; /* Of threads that ended between turns. Each new one that is seen stands for some of it. */
    uint64_t lively_ns; /* When a thread was last seen in a new wait. */
    uint64_t cost_ns;   /* An estimate of this round's. */
    unsigned cpu_count;
    bool has_gone, warned;
};

/* Settles the thread and stops looking at it. It is freed between rounds. */
void pl_watched_retire(struct pl_watch *watch, struct pl_watched *thread);
void pl_watch_free_retired(struct pl_watch *watch);
/* False if the thread is gone. */
bool pl_watched_read_usage(struct pl_watched *thread);

/* ---- parked.c ---- */

void pl_parked_add(struct pl_watch *watch, struct pl_watched *thread);
/* Before a round, and after it. `saw_all` is whether it looked at every active thread. */
void pl_parked_read_clocks(struct pl_watch *watch);
void pl_parked_wake_stirred(struct pl_watch *watch, bool saw_all, uint64_t now_ns);

/* ---- waits.c ---- */

void pl_waits_begin(struct pl_watched *thread, uint64_t now_ns);
/* After a look that found the thread in this state, as ps names them. */
void pl_waits_sight(struct pl_watch *watch, struct pl_watched *thread, char state);
/* The thread was still in its wait at this time. */
void pl_waits_extend(struct pl_watched *thread, uint64_t until_ns);
void pl_waits_settle(struct pl_watch *watch, struct pl_watched *thread, bool last);

/* ---- holders.c ---- */

/* The thread that `asker` knows by this id, or NULL. */
struct pl_watched *pl_holders_thread(struct pl_watch *watch, struct pl_watched *asker, pid_t tid);
/* The thread that holds the pthread mutex at `lock`, in the memory of `waiter`; or NULL. */
struct pl_watched *pl_holders_find(struct pl_watch *watch, struct pl_watched *waiter, uint64_t lock);
/* Once the holder too has been looked at. */
void pl_holders_blame(struct pl_watch *watch, struct pl_blame blame);
void pl_holders_settle(struct pl_watch *watch, struct pl_watched *holder, bool last);
