/* What `record --mode` can measure. Each is a row in a table in cli/record.c. */
#pragma once

#include "cli/command.h"
#include "cli/target.h"
#include "record/recording.h"

struct pl_mode {
    const char *name;
    bool with_waits;
    /* Reads the mode's own options, after the common ones are in `options`, and refuses what doesn't go with it.
     * `argv` is the command, or NULL. May be NULL. */
    struct pl_error *(*configure)(const struct pl_arguments *arguments, char *const *argv,
                                  struct pl_recording_options *options);
    /* In place of a recording: prepares the target, runs it to its end and fills in the profile. Usually NULL. */
    struct pl_error *(*count)(const struct pl_arguments *arguments, struct pl_target *target,
                              struct pl_profile *profile);
};

extern const struct pl_mode pl_mode_calls;
extern const struct pl_mode pl_mode_instructions;
extern const struct pl_mode pl_mode_heap;
