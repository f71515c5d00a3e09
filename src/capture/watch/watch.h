/* The watch: what every thread is doing when it isn't running. It serves all engines.
 *
 * It goes round the threads at random intervals, and reads from /proc whether each is blocked, and where, without
 * waking it. The scheduler's own books say how long the waits were in all. For the engine's thread only. */
#pragma once

#include "capture/sink.h"
#include "os/ptrace.h"
#include "os/scheduling.h"

struct pl_engine_options;
struct pl_watch;

/* It reports to `sink` and `waits`. Borrows all three. */
struct pl_watch *pl_watch_new(const struct pl_engine_options *options, const struct pl_sink *sink,
                              const struct pl_wait_sink *waits);
void pl_watch_free(struct pl_watch *watch); /* Accepts NULL. */

/* For the engine to report to. The watch learns of threads from what passes through. */
const struct pl_sink *pl_watch_sink(struct pl_watch *watch);

/* Call pl_watch_work() by this time, once all that has happened so far is reported. Earlier calls do nothing. */
uint64_t pl_watch_next_ns(const struct pl_watch *watch);
void pl_watch_work(struct pl_watch *watch);

/* Reports the waits seen so far; places don't outlive this. After the `last` time it has no threads. */
void pl_watch_settle(struct pl_watch *watch, bool last);

struct pl_look {
    struct pl_thread_id thread;
    struct pl_thread_usage usage;
    bool asleep, stopped; /* The second is a tracer's stop, and newly seen. */
    bool awaited;         /* Others have waited for a lock of its, and no sample shows what it did meanwhile. */
};

/* Hears of each look at a thread. One that has long been asleep may not be looked at again until it stirs. */
struct pl_watch_observer {
    bool (*seen)(void *self, const struct pl_look *look); /* False ends the round. */
    void *self;
};

/* For all rounds from now on; NULL for none. Borrows `observer`. */
void pl_watch_listen(struct pl_watch *watch, const struct pl_watch_observer *observer);
/* Goes round now, however many threads there are. */
void pl_watch_round(struct pl_watch *watch, const struct pl_watch_observer *observer);

/* For a tracer: the thread stands still in this state; and it stood still for `held_ns`, which wasn't its own
 * waiting. `queued_ns` is from its usage at that stop. */
void pl_watch_note_stopped(struct pl_watch *watch, const struct pl_raw_sample *sample);
void pl_watch_note_resumed(struct pl_watch *watch, const struct pl_stop *stop, const pl_thread_state *state,
                           uint64_t queued_ns, uint64_t held_ns);
