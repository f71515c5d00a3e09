/* What a stopped thread's system call is doing. The calls that the kernel doesn't restart are listed
 * in signal(7), "Interruption of system calls and library functions by stop signals". */
#pragma once

#include "capture/sink.h"

/* Whether it reads the CPU clock. That brings the scheduler's books up to date, so a thread loses the CPU there far
 * more often than the call's length explains. */
bool pl_syscall_invites_preemption(const pl_thread_state *state);

/* Whether it is a wait that has done nothing if it fails with EINTR, and so may be repeated. */
bool pl_syscall_is_wait(const pl_thread_state *state);
/* For such a wait: how long it may last (PL_NEVER if without limit, or unknown), and what it then returns. */
uint64_t pl_syscall_timeout_ns(struct pl_thread_id thread, const pl_thread_state *state);
int64_t pl_syscall_timeout_result(const pl_thread_state *state);

bool pl_syscall_is_transfer(const pl_thread_state *state);
/* Whether it moved fewer bytes than asked, and is of a kind that goes on until all are moved. */
bool pl_syscall_stopped_short(pid_t tid, const pl_thread_state *state);
/* Turns such a call into one, about to be made, for its next piece after `done` bytes. False if there is none. */
bool pl_syscall_prepare_rest(pid_t tid, pl_thread_state *state, uint64_t done);
