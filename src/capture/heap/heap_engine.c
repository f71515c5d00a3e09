#include "capture/heap/heap_engine.h"

#include <poll.h>

#include "base/clock.h"
#include "capture/signal/host.h"
#include "capture/signal/library.h"
#include "os/scheduling.h"

/* A process that can't wait for this knocks at the door. */
#define DRAIN_EVERY_NS (10 * PL_MS)

struct engine {
    const struct pl_engine_options *options;
    struct pl_host host;
};

static void engine_close(void *self)
{
    struct engine *engine = self;
    pl_host_close(&engine->host);
    free(engine);
}

static struct pl_error *engine_open(const struct pl_engine_options *options, void **out)
{
    PL_TRY(pl_library_check_for_mode(options->program, "heap"));
    struct pl_invitation invitation = {PL_PROTOCOL_VERSION, .heap_interval = options->heap_interval};
    struct pl_host host;
    PL_TRY(pl_host_open(&host, options->launch, &invitation));
    struct engine *engine = PL_NEW(struct engine);
    *engine = (struct engine){options, host};
    engine->host.family = pl_family_new(DRAIN_EVERY_NS, options->sink, options->log);
    pl_family_follow_heap(engine->host.family, options->heap, &options->advisor);
    if (options->has_priority) /* All of it would starve the target on a busy machine, and nothing is lost without. */
        pl_scheduling_be_modest(true);
    *out = engine;
    return NULL;
}

static bool engine_run(void *self, uint64_t until_ns, uint64_t *cpu_ns)
{
    struct engine *engine = self;
    const struct pl_engine_options *options = engine->options;
    bool going = true;
    while (going && pl_now_ns() < until_ns) {
        struct pollfd watched[] = {{options->stop_fd, POLLIN, 0}, {engine->host.door.fd, POLLIN, 0}};
        poll(watched, PL_COUNT(watched), DRAIN_EVERY_NS / PL_MS);
        going = !watched[0].revents;
        pl_host_serve(&engine->host);
    }
    if (!going && !engine->host.has_heard)
        pl_log(options->log, PL_LOG_WARNING,
               "%s didn't load " PL_HEAP_PRELOAD_NAME " or couldn't share memory with us, so nothing is recorded",
               options->program);
    pl_family_settle(engine->host.family, !going);
    *cpu_ns = 0;
    return going;
}

static uint32_t no_rate(void)
{
    return 0;
}

const struct pl_engine_type pl_engine_heap = {"heap", engine_open, engine_run, engine_close, no_rate};
