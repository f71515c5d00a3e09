/* Taking a sample, in the handler: the registers and the stack are copied, and nothing is unwound. */
#pragma once

#include <ucontext.h>

#include "timers.h"

void pl_sample_at_tick(struct pl_thread *thread, const ucontext_t *context);
