/* The fields of the kernel's records, for any choice that perf_event_open(2) allows. */
#pragma once

#include "capture/sink.h"
#include "import/perf/header.h"

struct pl_perf_sample {
    struct pl_raw_sample raw; /* Its registers are of use only if the file is from this kind of CPU. */
    uint32_t event;
    unsigned mode; /* Such as PERF_RECORD_MISC_KERNEL. */
    uint64_t ip, period;
    bool has_registers;
    bool chain_is_full;    /* The kernel followed no more frames than these. */
    struct pl_bytes calls; /* The CPU's own record of calls, innermost first. Each starts with the call's address. */

    /* Counters that were read with the sample. Each entry starts with the value. */
    struct pl_bytes readings;
    size_t reading_size, reading_id_offset;
};

enum {
    PL_PERF_BRANCH_SIZE = 24
};

/* Turns a record from a big-endian machine, in place, into what the functions below and pl_perf_record_report() expect.
 */
void pl_perf_record_swap(const struct pl_perf_header *header, uint8_t *record, size_t size);

/* 0 if it has none. The header must have an event. */
uint64_t pl_perf_record_time(const struct pl_perf_header *header, struct pl_bytes record);

/* False if it is damaged, or of no known event. `out` borrows from the record. */
bool pl_perf_sample_parse(const struct pl_perf_header *header, struct pl_bytes record, struct pl_perf_sample *out);
