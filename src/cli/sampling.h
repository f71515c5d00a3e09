/* What `record`, `live` and `agent` share: choosing a target and an engine, and starting to sample. */
#pragma once

#include "cli/mode.h"

/* The command to run, or NULL. */
static inline char *const *pl_sampling_command(const struct pl_arguments *arguments)
{
    return arguments->operand_count ? arguments->operands : NULL;
}

/* Reads the target, the engine, the rate and --read-only. The caller then has `mode` configure the rest. */
PL_MUST_USE struct pl_error *pl_sampling_read(const struct pl_arguments *arguments, const struct pl_mode *mode,
                                              uint32_t default_rate_hz, struct pl_recording_options *options);

/* These two set `*status` if the command can't be run. The first accepts NULL. */
PL_MUST_USE struct pl_error *pl_sampling_check_command(char *const *argv, int *status);
PL_MUST_USE struct pl_error *pl_sampling_release(struct pl_target *target, int *status);

/* Whichever of cli/target.h's calls fits. */
PL_MUST_USE struct pl_error *pl_sampling_find_target(const struct pl_engine_options *capture, char *const *argv,
                                                     struct pl_target *target);
/* Points `options` at the target, and starts. A command still waits for its release. */
PL_MUST_USE struct pl_error *pl_sampling_start(struct pl_target *target, struct pl_recording_options *options,
                                               struct pl_recording **out);
