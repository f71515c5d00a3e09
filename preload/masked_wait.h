/* Waits that set a signal mask while they last: sigsuspend(), ppoll(), pselect() and epoll_pwait().
 *
 * When one of the program's signals ends such a wait and ours is due too, the kernel delivers ours first. The usual
 * mask is back once our handler returns, so the call would fail with EINTR and the program's handler not have run. */
#pragma once

#include <ucontext.h>

/* In that case, has the call made again. The signal is still pending, so it ends at once. For the handler. */
void pl_masked_wait_repair(ucontext_t *context);
