/* The recorded threads and processes, as the file's records describe them. Their ids belong to others by now, so
 * nothing here asks the system about them. */
#pragma once

#include "capture/sink.h"
#include "import/perf/code.h"

struct pl_perf_task {
    pid_t tid; /* The key. */
    pid_t pid;
    uint32_t name;
    bool has_ended;

    /* In the task whose id is the process's. */
    uint32_t threads;
    pl_code_map code;
};

enum {
    PL_PERF_ENDED_KEPT = 256
};

/* A zeroed one is ready, once `profile` and `code` are set. */
struct pl_perf_tasks {
    struct pl_profile *profile;
    struct pl_perf_code *code;
    PL_TABLE(struct pl_perf_task) all;
    /* A process is still sampled for a moment after the record of its end, so the last few keep their mappings. */
    uint32_t ended[PL_PERF_ENDED_KEPT];
    size_t ended_count;
    size_t ranges; /* In all the processes together. */
};

void pl_perf_tasks_fini(struct pl_perf_tasks *tasks);

/* Takes the reports about threads and mappings; no others. */
struct pl_sink pl_perf_tasks_sink(struct pl_perf_tasks *tasks);

/* Returns the profile's row for the thread. `*code` is its process's, and is valid until the next call or report. */
uint32_t pl_perf_tasks_find(struct pl_perf_tasks *tasks, struct pl_thread_id id, pl_code_map **code);
