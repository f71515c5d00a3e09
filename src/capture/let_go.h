/* Getting the tracer to let go of one thread, while the recording goes on. */
#pragma once

#include "capture/trace/tracer.h"

/* Returns whether the thread is free. If not, call again later: a thread can be let go only at a stop, and one that
 * sleeps isn't woken for that. */
bool pl_let_go(struct pl_tracer *tracer, struct pl_thread_id thread);
