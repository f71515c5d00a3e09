/* The start of libplateau-preload.so, the signal engine's part in the target (docs/signal-engine.md), and of
 * libplateau-heap.so (docs/heap.md).
 *
 * Either is a guest. It never aborts or prints, leaves errno alone, and does nothing once the recorder is gone. */
#pragma once

#include <stdbool.h>

/* Only the first call does anything. */
void pl_start(void);
/* Gives the child of a fork a channel of its own, and returns whether it could. */
bool pl_start_child(void);

/* Each library has its own of these, in guest.c or heap/process.c. `is_heard` is whether the channel is open. */
void pl_guest_find_functions(void);
void pl_guest_start(bool is_heard);
void pl_guest_after_fork(void);
