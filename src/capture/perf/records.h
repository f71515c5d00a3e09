/* Decoding the kernel's records, as perf_event_open(2) lays them out for the fields that we ask for. */
#pragma once

#include <linux/perf_event.h>

#include "capture/sink.h"

#define PL_PERF_IDENTITY_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define PL_PERF_SAMPLE_FIELDS \
    (PL_PERF_IDENTITY_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | \
     PERF_SAMPLE_STACK_USER)

/* Where in a record its time is. */
static inline size_t pl_perf_time_offset(struct perf_event_header header)
{
    return header.type == PERF_RECORD_SAMPLE ? sizeof(header) + 8 : header.size - (size_t)8;
}

/* Sets the sample's chains from one that has the kernel's addresses and then the user's, each part after a marker. */
void pl_perf_chain_split(struct pl_bytes chain, struct pl_raw_sample *sample);
/* Sets `user` and `in_syscall` from the rest of the sample, and from the PERF_SAMPLE_REGS_ABI of its registers. */
void pl_perf_sample_classify(struct pl_raw_sample *sample, uint64_t abi);

/* Passes the record on to the sink, unless it is of no interest or damaged. */
void pl_perf_record_report(struct pl_bytes record, bool among_samples, const struct pl_sink *sink);
