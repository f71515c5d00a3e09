/* `record --mode heap`. */
#include "cli/mode.h"

enum {
    DEFAULT_INTERVAL = 64 << 10,
    INTERVAL_LIMIT = 1 << 30
};

static struct pl_error *configure(const struct pl_arguments *arguments, struct pl_recording_options *options)
{
    if (!options->capture.launched)
        return pl_error_new(
            PL_ERR_USAGE,
            "--mode heap loads a library as the program starts, so it can't go with -p, --cgroup or -a; "
            "start the program with `plateau %s --mode heap -- COMMAND`",
            arguments->command->name);
    if (pl_arguments_text(arguments, "rate"))
        return pl_error_new(PL_ERR_USAGE, "--mode heap samples by bytes, so it takes --heap-interval and not -F");
    if (options->engine)
        return pl_error_new(PL_ERR_USAGE, "--mode heap has an engine of its own, so it takes no --engine");
    int64_t interval = DEFAULT_INTERVAL;
    PL_TRY(pl_arguments_integer(arguments, "heap-interval", 1, INTERVAL_LIMIT, &interval));
    options->capture.heap_interval = (uint64_t)interval;
    return NULL;
}

const struct pl_mode pl_mode_heap = {"heap", .configure = configure};
