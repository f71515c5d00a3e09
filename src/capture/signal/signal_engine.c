#include "capture/signal/signal_engine.h"

#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "capture/signal/host.h"
#include "capture/signal/library.h"
#include "os/scheduling.h"

/* The library holds no descriptor to wake us with. */
#define DRAIN_EVERY_NS (10 * PL_MS)
/* A command that has used this much CPU time is well past its loader. */
#define LOADED_BY_NS (100 * PL_MS)

struct engine {
    const struct pl_engine_options *options;
    struct pl_host host;
    uint64_t drained_ns;
};

static void engine_close(void *self)
{
    struct engine *engine = self;
    pl_host_close(&engine->host);
    free(engine);
}

static uint64_t tick_ns(void)
{
    struct timespec tick = {.tv_nsec = 10 * PL_MS}; /* This clock moves on at each tick, and no more often. */
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return PL_MAX((uint64_t)tick.tv_nsec, PL_MS);
}

/* Earlier kernels raise the signal at the tick itself, which may come just as the thread starts to wait. */
static bool timers_spare_waits(void)
{
    struct utsname system;
    return uname(&system) || strverscmp(system.release, "5.10") >= 0;
}

static struct pl_error *engine_open(const struct pl_engine_options *options, void **out)
{
    if (!options->launch) {
        struct pl_error *err = pl_error_new(PL_ERR_UNSUPPORTED, "the signal engine can't attach to a running process");
        return pl_error_advise(err, "start the program with `plateau record -- COMMAND`");
    }
    PL_TRY(pl_library_check_program(options->program));
    struct pl_invitation invitation = {
        PL_PROTOCOL_VERSION, .period_ns = PL_MAX(tick_ns(), PL_SECOND / options->rate_hz), .tick_ns = tick_ns()};
    struct pl_host host;
    PL_TRY(pl_host_open(&host, options->launch, &invitation));
    struct engine *engine = PL_NEW(struct engine);
    *engine = (struct engine){options, host};
    if (!timers_spare_waits())
        pl_log(options->log, PL_LOG_WARNING, "before Linux 5.10, the signal engine can make a wait fail with EINTR");
    engine->host.family = pl_family_new(invitation.period_ns, options->sink, options->log);
    *out = engine;
    return NULL;
}

static void drain(struct engine *engine)
{
    pl_host_serve(&engine->host);
    engine->drained_ns = pl_now_ns();
}

static void warn_if_silent(const struct engine *engine)
{
    if (!engine->host.has_heard && pl_scheduling_process_cpu_ns(engine->options->pid) > LOADED_BY_NS)
        pl_log(engine->options->log, PL_LOG_WARNING,
               "%s didn't load " PL_PRELOAD_NAME " or couldn't share memory with us, so its CPU time is not sampled",
               engine->options->program);
}

static bool engine_run(void *self, uint64_t until_ns, uint64_t *cpu_ns)
{
    struct engine *engine = self;
    const struct pl_engine_options *options = engine->options;
    bool going = true;
    for (uint64_t now_ns; going && (now_ns = pl_now_ns()) < until_ns;) {
        struct pollfd watched[] = {{options->stop_fd, POLLIN, 0}, {engine->host.door.fd, POLLIN, 0}};
        uint64_t watch_ns = pl_watch_next_ns(options->watch);
        uint64_t next_ns = PL_MIN(engine->drained_ns + DRAIN_EVERY_NS, watch_ns);
        struct timespec timeout = pl_timespec(pl_excess(PL_MIN(until_ns, next_ns), now_ns));
        ppoll(watched, PL_COUNT(watched), &timeout, NULL);
        going = !watched[0].revents;
        drain(engine);
        pl_watch_work(options->watch);
    }
    if (!going)
        warn_if_silent(engine);
    *cpu_ns = pl_family_settle(engine->host.family, !going);
    return going;
}

static uint32_t tick_rate_hz(void)
{
    return (uint32_t)((PL_SECOND + tick_ns() / 2) / tick_ns());
}

const struct pl_engine_type pl_engine_signal = {"signal", engine_open, engine_run, engine_close, tick_rate_hz};
