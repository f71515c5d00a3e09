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

/* Whoever keeps frames from batch to batch must pass each through this, which may change it. */
struct pl_frame_keeper;
struct pl_unwound_frame pl_frame_keep(const struct pl_frame_keeper *keeper, struct pl_unwound_frame frame);

/* For a recording without end, after each take. Now and then it retires, in that batch, the modules and the sites that
 * are no longer needed; it then calls `keep_others` first. */
void pl_tracker_forget(struct pl_tracker *tracker, struct pl_batch *batch, uint64_t flush_ns,
                       void (*keep_others)(void *self, const struct pl_frame_keeper *keeper), void *self);

/* Says what was missing from the stacks so far. */
void pl_tracker_warn(const struct pl_tracker *tracker, const struct pl_log *log);
