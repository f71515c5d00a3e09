#include "cli/event.h"

#include "capture/perf/countable.h"

enum {
    LEAST_COPY_SIZE = 512
};

static struct pl_error *refuse_name(const char *name)
{
    PL_AUTO_BUFFER names = {0};
    for (size_t i = 0; i < PL_COUNTABLE_COUNT; i++)
        pl_buffer_printf(&names, "%s%s", !i ? "" : i + 1 < PL_COUNTABLE_COUNT ? ", " : " or ", pl_countables[i].name);
    return pl_error_new(PL_ERR_USAGE, "--event takes %s, not \"%s\"", pl_buffer_text(&names), name);
}

struct pl_error *pl_event_configure(const struct pl_arguments *arguments, struct pl_recording_options *options)
{
    const char *name = pl_arguments_text(arguments, "event"), *mode = pl_arguments_text(arguments, "mode");
    if (!name && (pl_arguments_text(arguments, "period") || pl_arguments_text(arguments, "stack-copy")))
        return pl_error_new(PL_ERR_USAGE, "--period and --stack-copy go only with --event");
    if (!name)
        return NULL;
    const struct pl_countable *event = pl_countable_find(name);
    if (!event)
        return refuse_name(name);
    if (mode)
        return pl_error_new(PL_ERR_USAGE, "--event and --mode both say what to measure; give only one");
    if (options->engine && options->engine != &pl_engine_perf)
        return pl_error_new(PL_ERR_USAGE, "--event works only with the perf engine; the %s engine samples time alone",
                            options->engine->name);

    int64_t period = event->is_hardware ? 0 : 1, copy_size = 0;
    PL_TRY(pl_arguments_integer(arguments, "period", 1, INT64_C(1) << 40, &period));
    PL_TRY(pl_arguments_integer(arguments, "stack-copy", LEAST_COPY_SIZE, PL_STACK_COPY_LIMIT, &copy_size));
    if (period && pl_arguments_text(arguments, "rate"))
        return event->is_hardware
                   ? pl_error_new(PL_ERR_USAGE, "give -F or --period, not both")
                   : pl_error_new(PL_ERR_USAGE, "%s come in bursts, so they take --period, not -F", event->name);

    options->engine = &pl_engine_perf;
    options->capture.event = event->name;
    options->capture.event_period = (uint64_t)period;
    options->capture.stack_copy_size = (uint32_t)copy_size;
    options->capture.with_waits = false;
    return NULL;
}
