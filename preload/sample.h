/* Taking a sample, in the handler: the registers and the stack are copied, and nothing is unwound. */
#pragma once

#include <ucontext.h>

#include "timers.h"

/* `span_ns` is about how much CPU time it stands for. */
void pl_sample_take(struct pl_thread *thread, uint64_t span_ns, const ucontext_t *context);
