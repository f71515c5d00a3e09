/* Keeps a recording without end from growing: retires the modules and sites that nothing refers to. */
#include "base/clock.h"
#include "record/ages.h"
#include "record/tracker/state.h"

/* A renewal of the sites makes every runtime read its target afresh. It waits for the first count and old age, or for
 * the second count. */
enum {
    SITES_WORTH_RENEWING = 1 << 12,
    SITES_TO_RENEW_EARLY = 1 << 16
};

struct pl_frame_keeper {
    struct pl_tracker *tracker;
    const struct pl_runtime_sites *old_sites; /* NULL unless they are being renewed. */
};

struct pl_unwound_frame pl_frame_keep(const struct pl_frame_keeper *keeper, struct pl_unwound_frame frame)
{
    if (frame.module != PL_SITE_MODULE_ID)
        pl_modules_keep(keeper->tracker->modules, frame.module);
    else if (keeper->old_sites)
        frame.elf_addr = pl_runtime_sites_copy(pl_runtimes_sites(keeper->tracker->runtimes), keeper->old_sites,
                                               (uint32_t)frame.elf_addr);
    return frame;
}

/* A thread that stays blocked is placed in each batch by its last inspection. */
static void keep_inspection(const struct pl_frame_keeper *keeper, struct pl_tracked_thread *thread)
{
    for (size_t i = 0; i < thread->inspected.count; i++)
        thread->inspected.items[i] = pl_frame_keep(keeper, thread->inspected.items[i]);
    pl_ids *sites = &thread->branches.sites;
    for (size_t i = 0; thread->branches.ends.count && i < sites->count; i++)
        sites->items[i] = (uint32_t)pl_frame_keep(keeper, pl_site_frame(sites->items[i])).elf_addr;
}

static void keep_mapped(struct pl_tracker *tracker, const struct pl_tracked_process *process)
{
    for (size_t i = 0; i < process->space.code.count; i++)
        pl_modules_keep(tracker->modules, process->space.code.items[i].module);
    pl_process_runtimes_keep_modules(&process->runtimes, tracker->modules);
}

static void renew_sites_if_due(struct pl_tracker *tracker, struct pl_batch *batch, uint64_t flush_ns)
{
    uint64_t age = (pl_now_ns() - tracker->renewed_ns) / flush_ns;
    if (!(tracker->sites_listed >= SITES_WORTH_RENEWING && age >= PL_AGE_OLD) &&
        !(tracker->sites_listed >= SITES_TO_RENEW_EARLY && age >= PL_AGE_IDLE_TABLE))
        return;
    for (size_t i = 0; i < tracker->processes.count; i++) {
        struct pl_tracked_process *process = tracker->processes.items[i].object;
        pl_process_runtimes_close(&process->runtimes);
        pl_process_jit_forget_sites(&process->jit);
    }
    batch->retired_sites = pl_runtimes_renew_sites(tracker->runtimes);
    tracker->sites_listed = 0;
    tracker->renewed_ns = pl_now_ns();
}

void pl_tracker_forget(struct pl_tracker *tracker, struct pl_batch *batch, uint64_t flush_ns,
                       void (*keep_others)(void *self, const struct pl_frame_keeper *keeper), void *self)
{
    uint64_t now_ns = pl_now_ns();
    for (size_t i = 0; i < tracker->processes.count; i++) /* A name that comes after the flush is of no use. */
        pl_process_jit_retry(&((struct pl_tracked_process *)tracker->processes.items[i].object)->jit,
                             pl_runtimes_sites(tracker->runtimes), pl_excess(now_ns, 2 * flush_ns));
    pl_tracker_list_sites(tracker, batch);
    if (now_ns - tracker->swept_ns < flush_ns && !pl_modules_are_crowded(tracker->modules))
        return;
    tracker->swept_ns = now_ns;

    renew_sites_if_due(tracker, batch, flush_ns);
    struct pl_frame_keeper keeper = {tracker, batch->retired_sites};
    for (size_t i = 0; i < tracker->processes.count; i++)
        keep_mapped(tracker, tracker->processes.items[i].object);
    for (size_t i = 0; i < tracker->threads.count; i++)
        keep_inspection(&keeper, tracker->threads.items[i].object);
    keep_others(self, &keeper);
    pl_modules_sweep(tracker->modules, pl_excess(now_ns, PL_AGE_UNMAPPED_MODULE * flush_ns), &batch->retired_modules);
    for (size_t i = 0; i < batch->retired_modules.count; i++)
        pl_runtimes_forget_module(tracker->runtimes, batch->retired_modules.items[i]->id);
}
