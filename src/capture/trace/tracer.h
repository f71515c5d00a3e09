/* Sampling threads by stopping them for a moment with ptrace.
 *
 * At random intervals it interrupts the threads that are running, and leaves the others asleep. A thread's
 * samples then share the CPU time that the kernel says it used. The ptrace engine traces every thread so; the perf
 * engine hands over some. */
#pragma once

#include "capture/engine.h"

struct pl_tracer;

/* For an engine that follows the threads itself, and has only their samples taken here. */
struct pl_tracer_host {
    void (*catch_up)(void *self); /* Report all that has happened so far. */
    /* Takes some of the CPU time that the thread has used and no sample stands for. */
    uint64_t (*claim_hidden)(void *self, pid_t tid, uint64_t most_ns);
    void *self;
};

/* With no `host` it follows new threads and processes, and reports them. Borrows both arguments. */
struct pl_tracer *pl_tracer_new(const struct pl_engine_options *options, const struct pl_tracer_host *host);
void pl_tracer_free(struct pl_tracer *tracer); /* Accepts NULL. */

/* What a thread is stopped for. Each includes those before it. */
enum pl_tracer_task {
    PL_TRACER_LOCKS,       /* To show the watch what it does with them. */
    PL_TRACER_SYSTEM_TIME, /* For the samples in the kernel, at a lower rate. */
    PL_TRACER_ALL_TIME,
    PL_TRACER_TASKS,
};

/* Traces the thread until `until_ns`, or for longer if called again. Returns errno, or 0. */
int pl_tracer_hold_for(struct pl_tracer *tracer, struct pl_thread_id thread, enum pl_tracer_task task,
                       uint64_t until_ns);
static inline int pl_tracer_hold(struct pl_tracer *tracer, struct pl_thread_id thread, uint64_t until_ns)
{
    return pl_tracer_hold_for(tracer, thread, PL_TRACER_ALL_TIME, until_ns);
}

/* The same for a host's thread, but its time is accounted for here at once, by a clock that may be a tick behind. */
int pl_tracer_take_over(struct pl_tracer *tracer, struct pl_thread_id thread, uint64_t until_ns);

/* When a thread that we don't trace runs exec, it takes the first thread's id, and nothing tells us. This forgets such
 * first threads, and returns whether there was any. It checks those that were interrupted before `silent_since_ns` and
 * have yet to stop; with PL_NEVER, all. */
bool pl_tracer_drop_replaced(struct pl_tracer *tracer, uint64_t silent_since_ns);

bool pl_tracer_is_holding(const struct pl_tracer *tracer, pid_t tid);
/* Whether all this thread's time is being accounted for here. */
bool pl_tracer_is_sampling(const struct pl_tracer *tracer, pid_t tid);

/* Call pl_tracer_work() when the descriptor is readable, or the time has come. */
int pl_tracer_fd(const struct pl_tracer *tracer);
uint64_t pl_tracer_next_ns(const struct pl_tracer *tracer);
/* Returns false once the process that we launched has ended. */
bool pl_tracer_work(struct pl_tracer *tracer, bool readable);

/* Charges all samples. Returns the CPU time that is accounted for, or never will be. */
uint64_t pl_tracer_settle(struct pl_tracer *tracer);
/* The same for the last time, after bringing every thread to where it can do without us. */
uint64_t pl_tracer_finish(struct pl_tracer *tracer);
