#include "capture/engine.h"

#include "base/buffer.h"
#include "capture/signal/signal_engine.h"

static const struct pl_engine_type *const engines[] = {&pl_engine_perf, &pl_engine_ptrace, &pl_engine_signal};

const struct pl_engine_type *pl_engine_at(size_t index)
{
    return index < PL_COUNT(engines) ? engines[index] : NULL;
}

struct pl_error *pl_engine_open(const struct pl_engine_type *type, const struct pl_engine_options *options,
                                struct pl_engine *out)
{
    PL_AUTO_BUFFER refusals = {0};
    struct pl_error *err = NULL;
    for (size_t i = 0; i < PL_COUNT(engines); i++) {
        if (type && type != engines[i])
            continue;
        if (!type && engines[i] == &pl_engine_signal && !options->launched) /* The tracer's refusal is of more use. */
            continue;
        if (err) /* Its remedy is of no interest if the next engine works, and the same as that one's if not. */
            pl_buffer_printf(&refusals, "%s%.*s", refusals.size ? ", " : "", (int)strcspn(err->message, ";"),
                             err->message);
        pl_error_free(err);
        out->type = engines[i];
        err = engines[i]->open(options, &out->self);
        if (err)
            continue;
        if (refusals.size)
            pl_log(options->log, PL_LOG_NOTE, "using the %s engine (%s)", engines[i]->name, pl_buffer_text(&refusals));
        return NULL;
    }
    if (refusals.size)
        err = pl_error_wrap(err, "no engine works (%s)", pl_buffer_text(&refusals));
    if (options->cgroup || options->whole_machine)
        return pl_error_wrap(err, "can't record %s", options->cgroup ? options->cgroup : "the whole machine");
    return options->launched ? pl_error_wrap(err, "can't record the command")
                             : pl_error_wrap(err, "can't record process %d", options->pid);
}
