/* `record --event`, and the options that go with it. */
#pragma once

#include "cli/command.h"
#include "record/recording.h"

/* Call when the other common options are in `options`. Without --event it only refuses its companions. */
PL_MUST_USE struct pl_error *pl_event_configure(const struct pl_arguments *arguments,
                                                struct pl_recording_options *options);
