/* Hiding a tracer from the system calls that it interrupts.
 *
 * A stop wakes a thread as a signal would, and a traced thread is also woken by signals that it ignores. The
 * kernel restarts most calls by itself. But some waits fail with EINTR, and transfers return short; this carries
 * them on, so that they end as they would have. */
#pragma once

#include "os/ptrace.h"

/* One thread's. A zeroed one is following nothing. */
struct pl_restart {
    enum {
        PL_RESTART_NONE,
        PL_RESTART_WAIT,
        PL_RESTART_TRANSFER,
        PL_RESTART_HANDLER /* Only under PL_ARCH_RESTARTS_BEFORE_STOP. */
    } kind;
    bool entered;             /* The thread is inside the repeated call. */
    pl_thread_state original; /* As the first call left it. */
    uint64_t deadline_ns;     /* When the wait runs out; the tracer must interrupt the thread then. */
    uint64_t transferred;
    unsigned handlers, stops_left; /* Signal handlers yet to return, and how long that is waited for. */
};

/* Call at every stop; it may change the thread. `began_ns` is a time by which its system call had begun. Returns
 * whether the thread must be resumed so that it stops at system calls. */
bool pl_restart_handle(struct pl_restart *restart, pid_t pid, const struct pl_stop *stop, pl_thread_state *state,
                       uint64_t began_ns);

/* After the above, leaves the stopped thread in a state that needs no tracer. Returns false if that must wait
 * for the next stop. */
bool pl_restart_abandon(struct pl_restart *restart, pid_t tid);
