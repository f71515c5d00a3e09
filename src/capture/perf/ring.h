/* The buffers that the kernel writes perf records into, read in order of time. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct pl_perf_ring {
    int fd; /* Borrowed. */
    struct perf_event_mmap_page *control;
    size_t size;
    bool holds_samples; /* Or else all the other records. */

    uint64_t tail, head, due; /* While draining: the records before `due` must be read in this round. */
    uint64_t next_time_ns;    /* Of the record at `tail`. */
};

struct pl_perf_rings {
    PL_VEC(struct pl_perf_ring) rings;
    struct pl_buffer unwrapped;
};

/* `size` is a power of two, of whole pages. Returns errno, or 0. */
int pl_perf_rings_add(struct pl_perf_rings *rings, int fd, size_t size, bool holds_samples);
void pl_perf_rings_fini(struct pl_perf_rings *rings);

/* The record, with its header, is valid only during the call. */
typedef void pl_perf_record_visitor(void *self, struct pl_bytes record, bool among_samples);

void pl_perf_rings_drain(struct pl_perf_rings *rings, pl_perf_record_visitor *visit, void *self);
