/* Heap mode's accounts: for each thread, stack and class of size, what is in use, and what was at the peak.
 *
 * Changes are summed over slices of time, so that there are far fewer rows than allocations. */
#pragma once

#include "record/tracker.h"

struct pl_heap_sites;

struct pl_heap_sites *pl_heap_sites_new(void);
void pl_heap_sites_free(struct pl_heap_sites *sites);

/* The id is good until rows are next added to a batch, and then for as long as a block of it is in use or it is pinned.
 */
uint32_t pl_heap_sites_find(struct pl_heap_sites *sites, const struct pl_tracked_stack *stack, uint64_t size);
void pl_heap_sites_pin(struct pl_heap_sites *sites, uint32_t site);

void pl_heap_sites_allocate(struct pl_heap_sites *sites, uint32_t site, struct pl_heap_amount amount, uint64_t now_ns);
/* Changes what is in use. */
void pl_heap_sites_change(struct pl_heap_sites *sites, uint32_t id, struct pl_heap_amount amount);
/* Notes that this much was never freed. It is still in use. */
void pl_heap_sites_leave(struct pl_heap_sites *sites, uint32_t site, struct pl_heap_amount amount);

enum pl_heap_report {
    PL_HEAP_CHANGES,
    PL_HEAP_AND_PEAK,   /* The last time. */
    PL_HEAP_AND_LEVELS, /* Each time, in a recording without end: all that is in use counts as left. */
};

/* Adds the rows since the last call, with their threads and stacks. */
void pl_heap_sites_add_rows(struct pl_heap_sites *sites, struct pl_batch *batch, enum pl_heap_report report);
/* Right after that, in a recording without end: drops all but the sites in use or pinned, and their stacks and threads.
 */
void pl_heap_sites_forget(struct pl_heap_sites *sites, const struct pl_frame_keeper *keeper);
