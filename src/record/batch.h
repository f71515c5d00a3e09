/* A stretch of unwound samples, as the capturing thread hands it over. It refers to nothing that can change. */
#pragma once

#include "capture/sink.h"
#include "model/profile.h"
#include "os/proc.h"
#include "record/modules.h"
#include "runtime/sites.h"

struct pl_batch_thread {
    pid_t pid, tid;
    char name[PL_THREAD_NAME_SIZE], process_name[PL_THREAD_NAME_SIZE];
};

/* A frame on top of an earlier one. Nodes and threads are known by their index plus one, and 0 is none. */
struct pl_batch_node {
    uint64_t elf_addr;
    uint32_t module, parent;
};

struct pl_batch_sample {
    uint64_t time_ns, cpu_ns;
    uint32_t thread, node;
    enum pl_stack_end end;
    uint32_t marks;
};

struct pl_heap_amount {
    int64_t bytes, objects;
};

/* In the order of their metrics. */
enum pl_heap_measure {
    PL_HEAP_ALLOCATED,
    PL_HEAP_LEFT, /* In use when the process, or the recording, ended. */
    PL_HEAP_AT_PEAK,
    PL_HEAP_NET,
    PL_HEAP_MEASURES,
};

/* All that one thread did in a slice of time, from one stack, with blocks of about one size. */
struct pl_batch_heap_row {
    struct pl_batch_sample sample;
    uint32_t size_bits; /* The blocks are at most two to this power. */
    int64_t samples;
    struct pl_heap_amount amounts[PL_HEAP_MEASURES];
};

struct pl_batch {
    struct pl_batch *next;
    pl_loaded_modules modules;                    /* Those that are new. */
    PL_VEC(const struct pl_runtime_site *) sites; /* Likewise, in order of id. */
    PL_VEC(struct pl_batch_thread) threads;
    PL_VEC(struct pl_batch_node) nodes;
    PL_VEC(struct pl_batch_sample) samples;
    PL_VEC(struct pl_raw_wait) waits; /* A place is a thread, a node and an end, as a sample has them. */
    PL_VEC(struct pl_batch_heap_row) heap_rows;
    /* No later batch uses these, and their ids will be given again. The batch owns them. */
    pl_loaded_modules retired_modules;
    struct pl_runtime_sites *retired_sites; /* Or NULL. */
    uint64_t lost;
    uint64_t end_ns, cpu_ns; /* When it was handed over, and the targets' CPU time by then. */
};

void pl_batch_free(struct pl_batch *batch); /* Accepts NULL. */
