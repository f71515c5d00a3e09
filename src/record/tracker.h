/* The sink that engines report to: it follows processes and threads, and unwinds their samples into batches.
 * For one thread only. */
#pragma once

#include "base/log.h"
#include "capture/sink.h"
#include "record/batch.h"
#include "unwind/unwind.h"

struct pl_tracker;

/* `may_write` is as in pl_runtime_host. */
struct pl_tracker *pl_tracker_new(bool may_write);
/* The modules in its batches go with it. Accepts NULL. */
void pl_tracker_free(struct pl_tracker *tracker);

const struct pl_sink *pl_tracker_sink(struct pl_tracker *tracker);
struct pl_stop_advisor pl_tracker_advisor(struct pl_tracker *tracker);
/* Its places are valid until the batch is taken. */
const struct pl_wait_sink *pl_tracker_wait_sink(struct pl_tracker *tracker);

/* Valid until the next call on the tracker or its sinks. */
struct pl_tracked_stack {
    const struct pl_batch_thread *thread;
    const pl_unwound_frames *frames;
    enum pl_stack_end end;
    uint32_t marks;
};

/* Unwinds a sample for a caller that keeps stacks itself. */
struct pl_tracked_stack pl_tracker_unwind(struct pl_tracker *tracker, const struct pl_raw_sample *raw);

/* The caller owns the result. The `last` one also lists the threads that were never sampled. */
struct pl_batch *pl_tracker_take(struct pl_tracker *tracker, bool last);

/* Says what was missing from the stacks, at the end. */
void pl_tracker_warn(const struct pl_tracker *tracker, const struct pl_log *log);
