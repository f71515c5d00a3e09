/* Making a call again that our signal has spoilt. For the handler. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

/* sigsuspend(), ppoll(), pselect() and epoll_pwait() set a signal mask while they last. When one of the program's
 * signals ends such a wait and ours is due too, the kernel delivers ours first. The usual mask is back once our handler
 * returns, so the call would fail with EINTR and the program's handler not have run. Made again, it ends at once. */
void pl_repair_masked_wait(ucontext_t *context);

/* For the fine timer's signal, which can end a wait that is made without libc's help, or inside libc. Returns whether
 * it has ended one. The wait starts over, if we can tell which it was. */
bool pl_repair_unguarded_wait(ucontext_t *context);
