#include "capture/perf/weigher.h"

#include <inttypes.h>

enum {
    TOLERATED_CUT_ONE_IN = 10
};

static bool on_sampled(void *self, const struct pl_raw_sample *raw)
{
    struct pl_weigher *weigher = self;
    const struct pl_engine_options *options = weigher->options;
    struct pl_raw_sample sample = *raw;
    if (options->event_period)
        sample.cpu_ns = options->event_period;
    /* Every stack would end in the scheduler, and hide the call that gave up the CPU. */
    if (weigher->event->is_kernels_own && sample.user != PL_USER_ABSENT)
        sample.kernel_chain = (struct pl_bytes){0};
    weigher->taken++;
    /* No larger copy would hold Python's frames, nor anything at a fault on the stack's own next page. */
    if (!options->sink->sampled(options->sink->self, &sample) && sample.stack.size)
        weigher->cut += options->advisor.need(options->advisor.self, sample.thread.tid) != PL_STOPS_NEEDED;
    return true;
}

static void on_lost(void *self, uint64_t count)
{
    struct pl_weigher *weigher = self;
    weigher->lost += count;
    weigher->options->sink->lost_samples(weigher->options->sink->self, count);
}

void pl_weigher_init(struct pl_weigher *weigher, const struct pl_engine_options *options)
{
    *weigher = (struct pl_weigher){.sink = {.sampled = on_sampled, .lost_samples = on_lost, .self = weigher},
                                   .options = options,
                                   .event = pl_countable_find(options->event)};
}

void pl_weigher_finish(struct pl_weigher *weigher, uint64_t lost_in_all, size_t copy_size)
{
    const struct pl_engine_options *options = weigher->options;
    if (lost_in_all > weigher->lost)
        on_lost(weigher, lost_in_all - weigher->lost);
    if (weigher->lost)
        pl_log(options->log, PL_LOG_WARNING,
               "%" PRIu64 " of %" PRIu64 " samples came faster than they could be read, so bursts of %s are "
               "understated; %s",
               weigher->lost, weigher->lost + weigher->taken, weigher->event->name,
               options->event_period ? "take fewer with a larger --period, such as 101" : "lower the rate with -F");
    if (!weigher->taken && !weigher->lost)
        pl_log(options->log, PL_LOG_WARNING, "there were too few %s for a single sample", weigher->event->name);
    if (weigher->cut * TOLERATED_CUT_ONE_IN > weigher->taken && copy_size < PL_STACK_COPY_LIMIT)
        pl_log(options->log, PL_LOG_WARNING,
               "%" PRIu64 " stacks went beyond the %zu bytes that were copied; --stack-copy takes up to %d",
               weigher->cut, copy_size, PL_STACK_COPY_LIMIT);
}
