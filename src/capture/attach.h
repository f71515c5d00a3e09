/* Taking hold of every thread of a running process and its descendants, while they go on making more. */
#pragma once

#include "capture/engine.h"

/* Calls `take` once for each thread, until a pass finds none that is new, and tells the sink of those taken.
 * `take` returns errno, or 0. So does this, for the first failure in the process asked for; other processes are
 * left out with a warning, and threads that have ended in silence. */
int pl_attach_all(const struct pl_engine_options *options, int (*take)(void *self, struct pl_thread_id thread),
                  void *self);
