/* Cutting a recording into flushes, on time. For the recording's own thread. */
#pragma once

#include "agent/outbox.h"
#include "record/recording.h"

struct pl_flusher {
    struct pl_recording *recording;
    struct pl_outbox *outbox;
    struct pl_tags tags;
    const struct pl_log *log;
    uint64_t every_ns; /* The recording's `flush_ns`. */

    /* These start as 0. */
    uint64_t flushed_ns, flushed_lost; /* Of the recording's run. */
    uint64_t told_lost;
    uint64_t first_offset_ns; /* Between the calendar's clock and ours. */
    int64_t shift_ns;         /* How far that has moved. */
};

/* Call after each pl_recording_service(). */
void pl_flusher_service(struct pl_flusher *flusher);
/* After pl_recording_stop(). */
void pl_flusher_finish(struct pl_flusher *flusher);
