/* The ptrace engine: the tracer, on every thread. */
#include <poll.h>

#include "base/clock.h"
#include "capture/attach.h"
#include "capture/trace/tracer.h"
#include "os/ptrace.h"

struct engine {
    const struct pl_engine_options *options;
    struct pl_tracer *tracer;
};

static int take_thread(void *tracer, struct pl_thread_id thread)
{
    return pl_tracer_hold(tracer, thread, PL_NEVER);
}

static void engine_close(void *self)
{
    struct engine *engine = self;
    pl_tracer_free(engine->tracer);
    free(engine);
}

static struct pl_error *engine_open(const struct pl_engine_options *options, void **out)
{
    struct engine *engine = PL_NEW(struct engine);
    *engine = (struct engine){options, pl_tracer_new(options, NULL)};
    int number = options->launched ? take_thread(engine->tracer, (struct pl_thread_id){options->pid, options->pid})
                                   : pl_attach_all(options, take_thread, engine->tracer);
    if (number) {
        engine_close(engine);
        return pl_ptrace_explain(options->pid, number);
    }
    *out = engine;
    return NULL;
}

static bool engine_run(void *self, uint64_t until_ns, uint64_t *cpu_ns)
{
    struct engine *engine = self;
    bool going = true;
    for (uint64_t now_ns; going && (now_ns = pl_now_ns()) < until_ns;) {
        struct pollfd watched[] = {{engine->options->stop_fd, POLLIN, 0}, {pl_tracer_fd(engine->tracer), POLLIN, 0}};
        uint64_t next_ns = pl_tracer_next_ns(engine->tracer);
        struct timespec timeout = pl_timespec(pl_excess(PL_MIN(until_ns, next_ns), now_ns));
        ppoll(watched, PL_COUNT(watched), &timeout, NULL);
        going = !watched[0].revents && pl_tracer_work(engine->tracer, watched[1].revents);
    }
    *cpu_ns = going ? pl_tracer_settle(engine->tracer) : pl_tracer_finish(engine->tracer);
    return going;
}

const struct pl_engine_type pl_engine_ptrace = {"ptrace", engine_open, engine_run, engine_close};
