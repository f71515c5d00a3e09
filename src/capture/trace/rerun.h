/* Letting a setuid program keep its privileges.
 *
 * The kernel withholds them from a program that starts under an unprivileged tracer. So the thread is led to its first
 * system call, made to run the same program again with the same arguments, and let go before it does. */
#pragma once

#include "base/log.h"
#include "base/vec.h"
#include "os/ptrace.h"

/* One thread's. A zeroed one has nothing to do. */
struct pl_rerun {
    unsigned stops_left;    /* At system calls. Until then the thread must be resumed so that it makes them. */
    uint64_t proc_addrs[3]; /* The arguments of execve(). */
};

/* For a process that has just stopped after an exec. `told` holds hashes of the names that the log has had. */
void pl_rerun_begin(struct pl_rerun *rerun, pid_t pid, const pl_thread_state *state, bool native,
                    const struct pl_log *log, pl_ids *told);

/* Call at each stop at a system call, while any is left. Returns true when the thread must be detached. */
bool pl_rerun_advance(struct pl_rerun *rerun, pid_t pid, pl_thread_state *state, const struct pl_log *log,
                      pl_ids *told);
