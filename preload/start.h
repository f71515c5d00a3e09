/* libplateau-preload.so: the part of the signal engine that runs in the target. docs/signal-engine.md describes it.
 *
 * It is a guest. It never aborts or prints, leaves errno alone, and does nothing once the recorder is gone. */
#pragma once

/* Only the first call does anything. */
void pl_start(void);
