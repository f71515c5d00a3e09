/* The perf events on a set of threads and all that they start, and the rings that those write to.
 *
 * The kernel's timer has a fixed period, which periodic work can fall into step with, and a period can't be changed
 * once threads have inherited it. So there are two timers, a little faster and a little slower than asked, that
 * take turns for random lengths of time. A third, sparse one is for when the rings can't be read often enough:
 * it is slower, and copies less.
 *
 * In place of the timers there can be one counter of something else, such as page faults.
 *
 * With privileges, the same events can be put on whole CPUs. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "capture/perf/countable.h"
#include "capture/perf/ring.h"

enum {
    PL_PERF_SPARSE_FACTOR = 3
};

struct pl_perf_events;

/* With `from_exec`, all begins when the thread runs a new program; otherwise sampling awaits pl_perf_events_start(). */
struct pl_perf_events *pl_perf_events_new(uint32_t rate_hz, bool from_exec);
void pl_perf_events_free(struct pl_perf_events *events);         /* Accepts NULL. */
void pl_perf_events_spare_memory(struct pl_perf_events *events); /* Smaller rings. Call it first. */

/* Samples this in place of time, and the timer must then never be changed. Call it first. With a `period` of 0 it keeps
 * to the rate; with any other, samples don't say their weight. A `copy_size` of 0 is what suits the rings. */
void pl_perf_events_count(struct pl_perf_events *events, const struct pl_countable *what, uint64_t period,
                          uint32_t copy_size);

/* Returns errno, or 0. The first thread settles what this kernel allows. */
int pl_perf_events_add(struct pl_perf_events *events, pid_t tid);
/* For threads that come and go: makes the rings at once, so that they outlast them all. Call it first. */
int pl_perf_events_make_rings(struct pl_perf_events *events);
/* After that call: undoes every pl_perf_events_add(), also for the threads that have inherited from those. */
void pl_perf_events_remove_all(struct pl_perf_events *events);
/* In place of threads: whatever runs on any CPU while it is in the cgroup whose folder is open as `cgroup`, or with
 * -1 whatever runs at all. After a failure, threads can be added instead. */
int pl_perf_events_add_cpus(struct pl_perf_events *events, int cgroup);
PL_MUST_USE struct pl_error *pl_perf_events_explain(const struct pl_perf_events *events, int number);

bool pl_perf_events_sample_kernel(const struct pl_perf_events *events);
struct pl_perf_rings *pl_perf_events_rings(struct pl_perf_events *events);
uint32_t pl_perf_events_copy_size(const struct pl_perf_events *events);
/* How long a CPU takes to fill its ring. */
uint64_t pl_perf_events_ring_time_ns(const struct pl_perf_events *events);

void pl_perf_events_start(struct pl_perf_events *events, bool sparse);
/* Changes to the sparse timer, or to the next of the others. Returns when to call it again, even to keep the sparse
 * one. */
uint64_t pl_perf_events_change_timer(struct pl_perf_events *events, bool sparse);
void pl_perf_events_stop(struct pl_perf_events *events);

/* The counter's samples that found no room. Before Linux 6.0 this is 0. */
uint64_t pl_perf_events_lost(const struct pl_perf_events *events);

/* The CPU time of all the threads, sampled or not. */
uint64_t pl_perf_events_cpu_ns(const struct pl_perf_events *events);
