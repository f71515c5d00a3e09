/* What a profile holds, and what it lost, in a few numbers. */
#pragma once

#include "model/profile.h"

struct pl_summary {
    /* In the "samples" metric, rounded to whole samples; without that metric, in rows. */
    int64_t samples, truncated, ends[PL_END_KINDS];
    int64_t unread;                     /* Samples that lack a language runtime's frames. */
    int64_t cpu_ns, not_sampled_ns;     /* The second is part of the first. */
    int64_t wait_ns, truncated_wait_ns; /* Likewise. */
    int64_t idle_left_out_ns;
    int64_t allocated_bytes, allocations; /* Where it `is_heap`. */
    size_t processes, threads;
    bool lacks_cpu, is_heap;
    bool is_exact;      /* No metric is sampled. */
    bool may_be_scaled; /* It is another tool's heap profile, whose figures may be estimates all the same. */
};

struct pl_summary pl_summary_of(const struct pl_profile *profile);
