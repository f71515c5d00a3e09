#include "record/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/heap/heap_engine.h"
#include "os/descriptors.h"
#include "os/scheduling.h"
#include "record/heap_book.h"
#include "record/tracker.h"

#define BATCH_NS (250 * PL_MS)
#define ENDLESS_BATCH_NS PL_SECOND
#define WARN_AFTER_NS (60 * PL_SECOND) /* Where there is no end to wait for. */
/* If the writer is stuck for this many batches, samples are counted as lost, so that memory stays bounded. Not so in
 * heap mode, where each row is a change to what came before. */
enum {
    BACKLOG_LIMIT = 240
};

struct pl_sampler {
    const struct pl_engine_type *type;
    struct pl_engine_options options;
    struct pl_engine engine;
    struct pl_tracker *tracker;
    struct pl_heap_book *heap; /* Or NULL. */
    pthread_t thread;
    bool joinable;
    sem_t opened;
    struct pl_error *open_error;

    /* No lock: on a crowded machine, whoever held it could be kept from the CPU for a long time. */
    struct pl_batch *_Atomic handed; /* Newest first. */
    atomic_uint backlog;
    struct pl_batch *taken; /* Oldest first. The taker's own. */
};

static void hand_over(struct pl_sampler *sampler, struct pl_batch *batch)
{
    if (atomic_fetch_add(&sampler->backlog, 1) >= BACKLOG_LIMIT && !sampler->heap) {
        batch->lost += batch->samples.count;
        free(PL_MOVE(batch->samples.items));
        free(PL_MOVE(batch->nodes.items));
        free(PL_MOVE(batch->waits.items));
        batch->samples.count = batch->nodes.count = batch->waits.count = 0;
    }
    batch->next = atomic_load(&sampler->handed);
    while (!atomic_compare_exchange_weak(&sampler->handed, &batch->next, batch))
        continue;
}

/* Heap mode has an engine of its own, which is no choice for time. */
static struct pl_error *open_engine(struct pl_sampler *sampler)
{
    if (!sampler->heap)
        return pl_engine_open(sampler->type, &sampler->options, &sampler->engine);
    sampler->engine.type = &pl_engine_heap;
    return pl_engine_heap.open(&sampler->options, &sampler->engine.self);
}

uint64_t pl_sampler_batch_ns(const struct pl_engine_options *options)
{
    return options->flush_ns ? options->flush_ns / (1 + (options->flush_ns - 1) / ENDLESS_BATCH_NS) : BATCH_NS;
}

static void keep_heap_frames(void *self, const struct pl_frame_keeper *keeper)
{
    struct pl_sampler *sampler = self;
    if (sampler->heap)
        pl_heap_book_forget(sampler->heap, keeper);
}

static void *capture(void *self)
{
    struct pl_sampler *sampler = self;
    pthread_setname_np(pthread_self(), "capture");
    sampler->options.has_priority = pl_scheduling_be_prompt();
    bool going = !(sampler->open_error = open_engine(sampler));
    sem_post(&sampler->opened);
    uint64_t batch_ns = pl_sampler_batch_ns(&sampler->options), flush_ns = sampler->options.flush_ns;
    uint64_t warn_at_ns = flush_ns ? pl_now_ns() + WARN_AFTER_NS : PL_NEVER;
    for (bool lacks_files = false; going;) {
        uint64_t cpu_ns;
        going = sampler->engine.type->run(sampler->engine.self, pl_now_ns() + batch_ns, &cpu_ns);
        uint64_t end_ns = pl_now_ns();
        if (!lacks_files && (lacks_files = pl_descriptors_are_short()))
            pl_log(sampler->options.log, PL_LOG_WARNING,
                   "too few files may be open, so samples, stacks and names may be missing; raise `ulimit -n`");
        if (!going)
            sampler->engine.type->close(sampler->engine.self);
        pl_watch_settle(sampler->options.watch, !going);
        struct pl_batch *batch = pl_tracker_take(sampler->tracker, !going);
        if (sampler->heap)
            pl_heap_book_add_rows(sampler->heap, batch,
                                  flush_ns ? PL_HEAP_AND_LEVELS
                                  : going  ? PL_HEAP_CHANGES
                                           : PL_HEAP_AND_PEAK);
        if (flush_ns && going)
            pl_tracker_forget(sampler->tracker, batch, flush_ns, keep_heap_frames, sampler);
        if (going && end_ns >= warn_at_ns) {
            pl_tracker_warn(sampler->tracker, sampler->options.log);
            warn_at_ns = PL_NEVER;
        }
        batch->end_ns = end_ns;
        batch->cpu_ns = cpu_ns;
        hand_over(sampler, batch);
    }
    pl_tracker_warn(sampler->tracker, sampler->options.log);
    return NULL;
}

struct pl_error *pl_sampler_start(const struct pl_engine_type *type, struct pl_engine_options options,
                                  struct pl_sampler **out)
{
    PL_AUTO(pl_sampler) sampler = PL_NEW(struct pl_sampler);
    sampler->type = type;
    sampler->tracker = pl_tracker_new(!options.read_only);
    sampler->options = options;
    sampler->options.watch =
        pl_watch_new(&sampler->options, pl_tracker_sink(sampler->tracker), pl_tracker_wait_sink(sampler->tracker));
    sampler->options.sink = pl_watch_sink(sampler->options.watch);
    sampler->options.advisor = pl_tracker_advisor(sampler->tracker);
    if (options.heap_interval) {
        sampler->heap = pl_heap_book_new(sampler->tracker, options.heap_interval);
        sampler->options.heap = pl_heap_book_sink(sampler->heap);
    }
    sampler->options.stop_fd = eventfd(0, EFD_CLOEXEC);
    sem_init(&sampler->opened, 0, 0);
    int number = sampler->options.stop_fd < 0 ? errno : pthread_create(&sampler->thread, NULL, capture, sampler);
    if (number)
        return pl_error_system(number, "can't start the capturing thread");
    sampler->joinable = true;
    TEMP_FAILURE_RETRY(sem_wait(&sampler->opened));
    PL_TRY(sampler->open_error);
    *out = PL_MOVE(sampler);
    return NULL;
}

const struct pl_engine_type *pl_sampler_engine(const struct pl_sampler *sampler)
{
    return sampler->engine.type;
}

struct pl_batch *pl_sampler_take(struct pl_sampler *sampler)
{
    for (struct pl_batch *newest = sampler->taken ? NULL : atomic_exchange(&sampler->handed, NULL), *older; newest;
         newest = older) {
        older = newest->next;
        newest->next = sampler->taken;
        sampler->taken = newest;
    }
    struct pl_batch *batch = sampler->taken;
    if (batch) {
        sampler->taken = batch->next;
        atomic_fetch_sub(&sampler->backlog, 1);
    }
    return batch;
}

void pl_sampler_stop(struct pl_sampler *sampler)
{
    if (!sampler->joinable)
        return;
    eventfd_write(sampler->options.stop_fd, 1);
    pthread_join(sampler->thread, NULL);
    sampler->joinable = false;
}

void pl_sampler_free(struct pl_sampler *sampler)
{
    if (!sampler)
        return;
    pl_sampler_stop(sampler);
    for (struct pl_batch *batch; (batch = pl_sampler_take(sampler));)
        pl_batch_free(batch);
    pl_watch_free(sampler->options.watch);
    pl_heap_book_free(sampler->heap);
    pl_tracker_free(sampler->tracker);
    pl_close_cleanup(&sampler->options.stop_fd);
    sem_destroy(&sampler->opened);
    free(sampler);
}
