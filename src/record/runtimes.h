/* Finds the language runtimes in processes, and lets them take part in each walk. For one thread only. */
#pragma once

#include "base/log.h"
#include "os/remote.h"
#include "record/space.h"
#include "runtime/runtime.h"

struct pl_runtimes;

/* Borrows `modules`. */
struct pl_runtimes *pl_runtimes_new(const struct pl_modules *modules, bool may_write);
/* Its sites go with it. Close every process first. Accepts NULL. */
void pl_runtimes_free(struct pl_runtimes *runtimes);

struct pl_runtime_sites *pl_runtimes_sites(struct pl_runtimes *runtimes);

/* Starts an empty catalogue, and hands over the old one. Close every process first: they hold its ids. */
struct pl_runtime_sites *pl_runtimes_renew_sites(struct pl_runtimes *runtimes);
void pl_runtimes_forget_module(struct pl_runtimes *runtimes, uint32_t module); /* No process has it mapped. */

/* Those in one process. A zeroed one has none. */
struct pl_process_runtimes {
    PL_VEC(struct pl_running_runtime *) running;
    uint64_t space_version; /* When they were looked for. */
    struct pl_remote_process reader;
};

void pl_process_runtimes_close(struct pl_process_runtimes *process);
void pl_process_runtimes_thread_ends(struct pl_process_runtimes *process, pid_t tid);

/* One that has been unmapped stays open until the process's next walk. */
void pl_process_runtimes_keep_modules(const struct pl_process_runtimes *process, struct pl_modules *modules);

/* Opens and closes runtimes to match what the process has mapped. */
void pl_runtimes_update(struct pl_runtimes *runtimes, struct pl_process_runtimes *process, pid_t pid,
                        const struct pl_space *space);

/* Whether a runtime that `has_frames_on_heap` is mapped. */
bool pl_runtimes_need_stops(struct pl_runtimes *runtimes, const struct pl_space *space);

/* Like pl_unwind(). The caller sets the sample's `tid`, `time_ns`, `input` and `branches`. */
void pl_process_runtimes_unwind(struct pl_process_runtimes *process, struct pl_unwinder *unwinder,
                                struct pl_runtime_sample *sample);

/* Counts the process's last walk, which is kept. */
void pl_process_runtimes_count(struct pl_process_runtimes *process);
/* One warning for each runtime whose frames were missing from more than a few stacks. */
void pl_runtimes_warn(const struct pl_runtimes *runtimes, const struct pl_log *log);
