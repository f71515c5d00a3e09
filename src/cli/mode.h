/* What --mode can measure. `record` and `agent` each have a table of those that they offer. */
#pragma once

#include "cli/command.h"
#include "cli/target.h"
#include "record/recording.h"

struct pl_mode {
    const char *name;
    bool with_waits;
    /* Reads the mode's own options, after the common ones are in `options`, and refuses what doesn't go with it.
     * May be NULL. */
    struct pl_error *(*configure)(const struct pl_arguments *arguments, struct pl_recording_options *options);
    /* In place of a recording: prepares the target, runs it to its end and fills in the profile. Usually NULL. */
    struct pl_error *(*count)(const struct pl_arguments *arguments, struct pl_target *target,
                              struct pl_profile *profile);
};

extern const struct pl_mode pl_mode_time, pl_mode_cpu, pl_mode_calls, pl_mode_instructions, pl_mode_heap;

/* clang-format off */
#define PL_OPTION_HEAP_INTERVAL \
    {"heap-interval", 0, "BYTES", "the mean gap between sampled allocations (default 65536); 1 records them all"}
/* clang-format on */
