/* The tracer's state. For this folder alone. */
#pragma once

#include "base/pid_map.h"
#include "base/random.h"
#include "capture/trace/rerun.h"
#include "capture/trace/restart.h"
#include "capture/trace/tracer.h"
#include "os/scheduling.h"

struct pl_tracee {
    struct pl_thread_id id;
    struct pl_thread_probe probe;
    struct pl_restart restart;
    struct pl_rerun rerun;
    uint64_t until_ns[PL_TRACER_TASKS];
    bool is_sampled; /* For all its time. For a host's thread that changes only at a stop, where its clock is exact. */

    /* From the last look. */
    struct pl_thread_usage usage;
    bool asleep;
    uint64_t changed_ns; /* When `usage` or `asleep` was last seen to change. */

    bool interrupted;   /* Its next stop is a sample. */
    bool was_asleep;    /* At the look before the interrupt. */
    uint64_t looked_ns; /* When the tick with that look began; 0 if it was interrupted without one. */
    uint64_t runs_at_stop, cpu_at_sample_ns;
    uint32_t copy_debt; /* In samples, for copies of its stack that came too late or wouldn't do. */

    uint64_t charged_ns;        /* Its CPU clock when it was last charged. */
    uint32_t uncharged_samples; /* With their repeats. */
};

struct pl_tracer {
    const struct pl_engine_options *options;
    const struct pl_sink *sink;
    const struct pl_tracer_host *host;
    pl_pid_map tracees;
    int stops_fd;
    pl_ids expected;         /* Interrupted since the last notice. */
    uint64_t next_search_ns; /* For stops whose notices may have been merged with theirs. */
    pl_ids reaped;           /* In haste, and still among the tracees. */
    pl_ids told;             /* See pl_rerun_begin(). */
    bool finishing, target_ended;

    uint64_t period_ns, next_tick_ns, next_settle_ns, next_deadline_ns;
    bool is_modest;
    uint64_t restraint_ns; /* Added to the period while the tracer is short of CPU. */
    struct pl_thread_probe own_probe;
    struct pl_thread_usage own_usage; /* At the last tick. */
    struct pl_random random;
    unsigned cpu_count;
    uint64_t full_rate_until_ns;
    unsigned vain_spins, skipped_spins; /* In a row. */

    uint64_t tick_ns;      /* When the current one began, */
    size_t looks, running; /* and what it has seen. */

    struct pl_raw_sample postponed; /* Only while a stop is handled; otherwise its stack is empty. */
    struct pl_buffer copy;          /* Room for that stack. */

    uint64_t accounted_ns;
    uint64_t spare_ns; /* Used by threads that ended, and claimed by no sample. */
};

/* The time between ticks. */
uint64_t pl_tracer_period_ns(const struct pl_tracer *tracer);

/* Returns errno, or 0. If the thread has just run exec, `*thread` gets its new id. */
int pl_tracer_seize(struct pl_tracer *tracer, struct pl_thread_id *thread);

struct pl_tracee *pl_tracee_add(struct pl_tracer *tracer, struct pl_thread_id id);
/* Charges its last samples, and forgets it. */
void pl_tracee_remove(struct pl_tracer *tracer, struct pl_tracee *tracee);
/* The same, where an exec has given its id to another thread. */
void pl_tracee_remove_replaced(struct pl_tracer *tracer, struct pl_tracee *tracee);
/* Counts its CPU time from here. */
void pl_tracee_begin_sampling(struct pl_tracee *tracee);
void pl_tracee_charge(struct pl_tracer *tracer, struct pl_tracee *tracee);
void pl_tracee_report_name(struct pl_tracer *tracer, const struct pl_tracee *tracee);

/* Call the first while the thread is stopped, and the second as soon as it has gone on. */
void pl_tracee_sample(struct pl_tracer *tracer, struct pl_tracee *tracee, const pl_thread_state *state, bool native,
                      uint64_t cpu_ns);
void pl_tracee_finish_sample(struct pl_tracer *tracer, struct pl_tracee *tracee);

/* Deals with the stop, and lets the thread go on. */
void pl_tracer_handle_stop(struct pl_tracer *tracer, const struct pl_stop *stop);
