/* The start of libplateau-preload.so, the signal engine's part in the target (docs/signal-engine.md); and of
 * libplateau-heap.so, which has its own in heap/process.c (docs/heap.md).
 *
 * Either is a guest. It never aborts or prints, leaves errno alone, and does nothing once the recorder is gone. */
#pragma once

/* Only the first call does anything. */
void pl_start(void);
