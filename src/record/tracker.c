#include "record/tracker.h"

#include "base/clock.h"
#include "record/tracker/state.h"

struct pl_tracker *pl_tracker_new(bool may_write)
{
    struct pl_tracker *tracker = PL_NEW(struct pl_tracker);
    tracker->sink.self = tracker->wait_sink.self = tracker;
    pl_tracker_hook_threads(&tracker->sink);
    pl_tracker_hook_stacks(&tracker->sink, &tracker->wait_sink);
    tracker->modules = pl_modules_new();
    tracker->runtimes = pl_runtimes_new(tracker->modules, may_write);
    tracker->batch = PL_NEW(struct pl_batch);
    tracker->swept_ns = tracker->renewed_ns = pl_now_ns();
    return tracker;
}

void pl_tracker_free(struct pl_tracker *tracker)
{
    if (!tracker)
        return;
    pl_tracker_remove_threads(tracker);
    free(tracker->threads.items);
    free(tracker->processes.items);
    pl_unwinder_fini(&tracker->unwinder);
    pl_ids_fini(&tracker->branch_nodes);
    free(tracker->branch.items);
    pl_batch_free(tracker->batch);
    pl_runtimes_free(tracker->runtimes);
    pl_modules_free(tracker->modules);
    free(tracker);
}

const struct pl_sink *pl_tracker_sink(struct pl_tracker *tracker)
{
    return &tracker->sink;
}

const struct pl_wait_sink *pl_tracker_wait_sink(struct pl_tracker *tracker)
{
    return &tracker->wait_sink;
}

void pl_tracker_list_sites(struct pl_tracker *tracker, struct pl_batch *batch)
{
    const struct pl_runtime_sites *sites = pl_runtimes_sites(tracker->runtimes);
    while (tracker->sites_listed < sites->sites.count)
        PL_VEC_PUSH(&batch->sites, sites->sites.items[tracker->sites_listed++]);
}

struct pl_batch *pl_tracker_take(struct pl_tracker *tracker, bool last)
{
    if (last)
        pl_tracker_remove_threads(tracker);
    for (size_t i = 0; i < tracker->threads.count; i++) {
        struct pl_tracked_thread *thread = tracker->threads.items[i].object;
        thread->row = 0;
        thread->path.count = thread->uncharged.count = 0;
    }
    tracker->branch_nodes.count = 0;
    struct pl_batch *batch = tracker->batch;
    pl_modules_take_new(tracker->modules, &batch->modules);
    pl_tracker_list_sites(tracker, batch);
    tracker->batch = PL_NEW(struct pl_batch);
    return batch;
}

void pl_tracker_warn(const struct pl_tracker *tracker, const struct pl_log *log)
{
    pl_runtimes_warn(tracker->runtimes, log);
}
