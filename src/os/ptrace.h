/* ptrace(2), one request at a time. Only the thread that seized a tracee may act on it, and when that thread
 * ends the kernel lets all its tracees go without waking them. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "base/error.h"

enum pl_stop_kind {
    PL_STOP_ENDED,       /* The thread is dead, and waits to be reaped. */
    PL_STOP_INTERRUPTED, /* As we asked; also a new thread's first stop, and the one after SIGCONT. */
    PL_STOP_JOB_CONTROL,
    PL_STOP_SIGNAL, /* It is about to receive `signal`. */
    PL_STOP_SYSCALL,
    PL_STOP_CREATED,  /* It made a thread or a process, whose id is the message. */
    PL_STOP_EXECUTED, /* It ran a new program. The message is the id that it had before. */
};

struct pl_stop {
    pid_t tid;
    enum pl_stop_kind kind;
    int signal;
};

/* Starts tracing without stopping the thread. Returns errno, or 0. EAGAIN means that it took too long, as while the
 * process is in an exec; the thread may be ours nonetheless. */
int pl_ptrace_seize(pid_t tid, bool follow_children);
/* Says why seizing failed with `number`, and what to do about it. */
PL_MUST_USE struct pl_error *pl_ptrace_explain(pid_t pid, int number);

bool pl_ptrace_interrupt(pid_t tid);

/* A stop of thread `tid`, or of any of this thread's tracees if that is 0, without blocking. It stays pending
 * until the thread is resumed or reaped, so a signal isn't lost even if we are killed meanwhile. */
bool pl_ptrace_peek(pid_t tid, struct pl_stop *out);

pid_t pl_ptrace_message(pid_t tid); /* 0 on failure. */
/* False if the thread is gone. `*native` is false for a 32-bit thread, whose state is then zeroed. */
bool pl_ptrace_get_state(pid_t tid, pl_thread_state *state, bool *native);
/* Only under PL_ARCH_RESTARTS_BEFORE_STOP, at a stop for a signal or an interrupt: adds the argument that the result of
 * the thread's system call has replaced. After a signal handler's return it is that of another call. */
bool pl_ptrace_recall_arguments(pid_t tid, pl_thread_state *state);
bool pl_ptrace_set_state(pid_t tid, const pl_thread_state *state);

/* Lets a stopped thread do what it would have done untraced. With `to_syscall` it stops again at the next entry
 * to, or exit from, a system call. */
void pl_ptrace_resume(const struct pl_stop *stop, bool to_syscall);
bool pl_ptrace_detach(const struct pl_stop *stop);
/* Returns its wait status. */
int pl_ptrace_reap(pid_t tid);
