/* Adding what `perf script` printed to a profile: events become metrics, and call chains stacks. */
#pragma once

#include "format/perf_script/syntax.h"
#include "format/tally.h"

/* A line of a call chain, in the profile's terms. */
struct pl_script_call {
    uint64_t address;
    uint32_t frame; /* As it would be with no source line and no other call inlined into it. */
    uint32_t file, line;
    bool inlined;
};

struct pl_script_call pl_script_add_call(struct pl_profile *profile, const struct pl_script_frame *frame);

struct pl_script_event {
    uint32_t name, metric;
};

struct pl_script_step {
    uint32_t frame, stack;
};

/* A zeroed one is ready, once `tally.profile` is set. */
struct pl_script_samples {
    struct pl_tally tally;
    PL_VEC(struct pl_script_call) calls; /* Of the sample in hand, innermost first. The caller fills it. */
    uint64_t count, first_ns, duration_ns;

    uint32_t counts_metric;
    size_t first_row;
    PL_TABLE(struct pl_script_event) events;
    PL_TABLE(struct pl_thread) threads; /* Samples refer to these until the end, when the processes' names are known. */
    PL_VEC(struct pl_script_step) path; /* The last stack, from its root. */
};

/* A heading that no longer needs the text. */
struct pl_script_sample {
    uint64_t time_ns, period;
    uint32_t event, thread, labels;
    bool has_period;
};

struct pl_script_sample pl_script_begin_sample(struct pl_script_samples *samples,
                                               const struct pl_script_heading *heading);
/* Adds the sample, with `calls` for its stack. */
PL_MUST_USE struct pl_error *pl_script_add_sample(struct pl_script_samples *samples, struct pl_script_sample sample);
/* The profile isn't valid until this is called. */
void pl_script_samples_close(struct pl_script_samples *samples);
