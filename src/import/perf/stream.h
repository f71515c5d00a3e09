/* The records of a perf.data file: unpacked, in our byte order, and in the order in which they happened. */
#pragma once

#include "format/format.h"
#include "import/perf/header.h"

struct pl_perf_receiver {
    /* Gets the kernel's records, once the header has an event. The record is valid only during the call. */
    struct pl_error *(*take)(void *self, struct pl_bytes record);
    void *self;
};

/* Fills in `header`, with its byte order already set, and passes on all the records. Sets `read->run.cut`. */
PL_MUST_USE struct pl_error *pl_perf_stream_read(struct pl_read *read, struct pl_perf_header *header,
                                                 struct pl_perf_receiver receiver);
