/* The ptrace engine: the tracer, on every thread. */
#include <poll.h>

#include "base/clock.h"
#include "capture/attach.h"
#include "capture/let_go.h"
#include "capture/roster.h"
#include "capture/trace/tracer.h"
#include "os/ptrace.h"

struct engine {
    struct pl_engine_options options; /* With a roster, its sink is that one's. */
    struct pl_roster *roster;         /* Or NULL. */
    struct pl_tracer *tracer;
};

static int take_thread(void *tracer, struct pl_thread_id thread)
{
    return pl_tracer_hold(tracer, thread, PL_NEVER);
}

static bool release_thread(void *tracer, struct pl_thread_id thread, bool is_first_call)
{
    if (is_first_call)
        pl_tracer_settle(tracer);
    return pl_let_go(tracer, thread);
}

/* Each round holds more of the threads, and once the one that execs is among them, it stays so. */
static int attach(struct engine *engine)
{
    int number = pl_attach_all(&engine->options, take_thread, engine->tracer);
    while (!number && pl_tracer_drop_replaced(engine->tracer, PL_NEVER))
        number = pl_attach_all(&engine->options, take_thread, engine->tracer);
    return number;
}

static struct pl_error *take_all(struct engine *engine)
{
    const struct pl_engine_options *options = &engine->options;
    struct pl_roster_engine hooks = {.take = take_thread, .release = release_thread, .self = engine->tracer};
    pid_t pid = options->pid;
    int number = engine->roster      ? pl_roster_start(engine->roster, hooks, &pid)
                 : options->launched ? take_thread(engine->tracer, (struct pl_thread_id){pid, pid})
                                     : attach(engine);
    if (!number)
        return NULL;
    struct pl_error *err = pl_ptrace_explain(pid, number);
    return engine->roster ? pl_error_wrap(err, "process %d", pid) : err;
}

static void engine_close(void *self)
{
    struct engine *engine = self;
    pl_tracer_free(engine->tracer);
    pl_roster_close(engine->roster);
    free(engine);
}

static struct pl_error *engine_open(const struct pl_engine_options *options, void **out)
{
    if (options->whole_machine)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the ptrace engine won't stop every process there is");
    struct pl_roster *roster = NULL;
    if (pl_roster_is_needed(options))
        PL_TRY(pl_roster_open(options, &roster));
    struct engine *engine = PL_NEW(struct engine);
    *engine = (struct engine){*options, roster};
    if (roster)
        engine->options.sink = pl_roster_sink(roster);
    engine->tracer = pl_tracer_new(&engine->options, NULL);
    struct pl_error *err = take_all(engine);
    if (err) {
        engine_close(engine);
        return err;
    }
    *out = engine;
    return NULL;
}

static bool engine_run(void *self, uint64_t until_ns, uint64_t *cpu_ns)
{
    struct engine *engine = self;
    bool going = true;
    for (uint64_t now_ns; going && (now_ns = pl_now_ns()) < until_ns;) {
        struct pollfd watched[] = {{engine->options.stop_fd, POLLIN, 0}, {pl_tracer_fd(engine->tracer), POLLIN, 0}};
        uint64_t next_ns = pl_tracer_next_ns(engine->tracer);
        if (engine->roster)
            next_ns = PL_MIN(next_ns, pl_roster_next_ns(engine->roster));
        struct timespec timeout = pl_timespec(pl_excess(PL_MIN(until_ns, next_ns), now_ns));
        ppoll(watched, PL_COUNT(watched), &timeout, NULL);
        going = !watched[0].revents && pl_tracer_work(engine->tracer, watched[1].revents);
        if (going && engine->roster)
            pl_roster_work(engine->roster);
    }
    *cpu_ns = going ? pl_tracer_settle(engine->tracer) : pl_tracer_finish(engine->tracer);
    return going;
}

const struct pl_engine_type pl_engine_ptrace = {"ptrace", engine_open, engine_run, engine_close};
