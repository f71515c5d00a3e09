/* Takes the handover's place when samples are of an event. The tracer can only sample time, so here the kernel's
 * samples are all there is: they get their weight, and the user is told what they lack. */
#pragma once

#include "capture/engine.h"
#include "capture/perf/countable.h"

struct pl_weigher {
    struct pl_sink sink; /* For the records among the kernel's samples, and nothing else. */
    const struct pl_engine_options *options;
    const struct pl_countable *event;
    uint64_t taken, cut, lost;
};

/* Borrows `options`, which must name an event. The weigher mustn't move afterwards. */
void pl_weigher_init(struct pl_weigher *weigher, const struct pl_engine_options *options);
/* After the last sample. The kernel reports a loss only with the next record, so it may know of more: `lost_in_all`. */
void pl_weigher_finish(struct pl_weigher *weigher, uint64_t lost_in_all, size_t copy_size);
