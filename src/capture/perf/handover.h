/* Which threads the perf engine hands to the tracer, which can see what the kernel's samples don't.
 *
 * - A copy holds at most 64 KiB. By the time we could read the rest of the stack, the thread may have returned and
 *   come down another way, and nothing in its memory would show that. So the tracer takes all the samples of a thread
 *   whose stacks don't fit, until they fit again.
 * - Python's frames are on the heap, where no copy reaches. The tracer takes all its threads from their start, and
 * keeps those that are seen to run Python.
 * - An ordinary user gets no sample while a thread is in the kernel. The tracer then adds those alone.
 * - Only while a thread stands still can a lock be proved to be its own. */
#pragma once

#include "capture/trace/tracer.h"

struct pl_handover;

/* `catch_up` must report all that has happened so far. Borrows `options`. */
struct pl_handover *pl_handover_new(const struct pl_engine_options *options, void (*catch_up)(void *self), void *self);
void pl_handover_free(struct pl_handover *handover); /* Accepts NULL. */

struct pl_tracer *pl_handover_tracer(struct pl_handover *handover);
/* For the kernel's samples, and nothing else. */
const struct pl_sink *pl_handover_sink(struct pl_handover *handover);

void pl_handover_expect_no_kernel_samples(struct pl_handover *handover);
/* System time that the tracer's next samples may yet stand for. */
uint64_t pl_handover_unclaimed_ns(const struct pl_handover *handover);
/* The thread is new, or has mapped more code. */
void pl_handover_consider(struct pl_handover *handover, struct pl_thread_id thread);
/* Whether all the kernel's samples have lately been of threads that the tracer keeps for good. */
bool pl_handover_has_all(const struct pl_handover *handover);
/* Call before the sink is told. */
void pl_handover_thread_ends(struct pl_handover *handover, pid_t tid);
/* Hands over what has been found since the last call. In a crowd, only what would lose frames. */
void pl_handover_work(struct pl_handover *handover, bool crowded);
