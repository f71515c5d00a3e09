/* What the parts of the tracker share. Nothing else includes it. */
#pragma once

#include "base/pid_map.h"
#include "record/jit.h"
#include "record/runtimes.h"
#include "record/stack_end.h"
#include "record/tracker.h"

struct pl_tracked_process {
    pid_t pid;
    char name[PL_THREAD_NAME_SIZE];
    size_t threads;
    struct pl_space space;
    struct pl_process_runtimes runtimes;
    struct pl_process_jit jit;
    bool stale; /* Its space must be read from the kernel before use. */

    bool needs_stops;
    uint64_t needs_stops_version; /* Of the space. */
    unsigned samples_until_stops;
};

/* What a walk found, besides the frames. */
struct pl_walked {
    enum pl_stack_end end;
    uint32_t marks;
    bool needs_stop;
};

struct pl_tracked_thread {
    pid_t tid;
    struct pl_tracked_process *process;
    char name[PL_THREAD_NAME_SIZE];
    bool listed; /* In some batch, under its current name. */
    pl_unwound_frames inspected;
    struct pl_walked inspected_as;
    struct pl_runtime_branches branches; /* Of that inspection. */
    bool needed_stop;
    uint64_t copy_end; /* See pl_stop_advisor. */

    /* In the current batch. */
    uint32_t row;
    pl_ids path;      /* The nodes of its last stack, root first. The next usually shares most of them. */
    pl_ids uncharged; /* Samples that await their time. */
};

struct pl_tracker {
    struct pl_sink sink;
    struct pl_wait_sink wait_sink;
    struct pl_modules *modules;
    struct pl_runtimes *runtimes;
    uint32_t sites_listed;
    uint64_t swept_ns, renewed_ns;
    pl_pid_map processes, threads;
    struct pl_unwinder unwinder;
    struct pl_batch *batch;
    pl_ids
        branch_nodes; /* In the batch. A place's `branches` is the index of the first, plus one; 0 follows the last. */
    pl_unwound_frames branch;
    pid_t uncounted; /* The last walk was of this blocked thread, which may have woken meanwhile. */
};

/* Each fills in the reports that it takes. */
void pl_tracker_hook_threads(struct pl_sink *sink);
void pl_tracker_hook_stacks(struct pl_sink *sink, struct pl_wait_sink *wait_sink);

/* Adds the thread if it is new. `parent` may be NULL. */
struct pl_tracked_thread *pl_tracker_thread(struct pl_tracker *tracker, struct pl_thread_id id,
                                            const struct pl_tracked_thread *parent);
/* That of the thread's process, read afresh if it was stale. */
struct pl_space *pl_tracker_space(struct pl_tracker *tracker, const struct pl_tracked_thread *thread);
/* Puts it in the current batch, under its current name, and returns its row. */
uint32_t pl_tracker_list_thread(struct pl_tracker *tracker, struct pl_tracked_thread *thread);
void pl_tracker_remove_threads(struct pl_tracker *tracker);

/* Adds the runtimes' sites that no batch has had yet. */
void pl_tracker_list_sites(struct pl_tracker *tracker, struct pl_batch *batch);
