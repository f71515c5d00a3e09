/* A stack for our handler in each thread. A signal's frame takes several KiB, which a coroutine or a thread near
 * its limit may not have. The program doesn't see this stack, and may set one of its own. */
#pragma once

#include <stdbool.h>

/* Maps `*memory` if it is NULL. Returns false if the thread has nowhere to take a signal. */
bool pl_signal_stack_install(void **memory);
/* Returns false if the memory is still in use. */
bool pl_signal_stack_remove(void);
