/* Cutting a recording into flushes, on time. For the recording's own thread. */
#pragma once

#include "agent/outbox.h"
#include "record/recording.h"

struct pl_flusher {
    struct pl_recording *recording;
    struct pl_outbox *outbox;
    struct pl_tags tags;
    uint64_t every_ns;

    /* These start as 0. */
    uint64_t due_ns;          /* Of the recording's duration. */
    uint64_t flushed_ns;      /* Likewise. */
    uint64_t clock_offset_ns; /* What makes a time in the recording one since 1970. */
    uint64_t flushed_lost;
};

/* Call after each pl_recording_service(). */
void pl_flusher_service(struct pl_flusher *flusher);
/* After pl_recording_stop(). */
void pl_flusher_finish(struct pl_flusher *flusher);
