#include "cli/mode.h"
#include "record/calls/counting.h"

static struct pl_error *configure(const struct pl_arguments *arguments, struct pl_recording_options *options)
{
    (void)arguments;
    if (!options->capture.launched)
        return pl_error_new(PL_ERR_USAGE,
                            "--mode calls must start the program itself, so it can't go with -p, --cgroup or -a");
    options->supplement = &pl_supplement_calls;
    return NULL;
}

const struct pl_mode pl_mode_calls = {"calls", .with_waits = true, .configure = configure};
