/* The processes that have loaded the library: what they write becomes reports to the sink. */
#pragma once

#include "base/log.h"
#include "capture/signal/door.h"
#include "capture/sink.h"

struct pl_family;

/* Borrows `sink` and `log`. */
struct pl_family *pl_family_new(uint64_t period_ns, const struct pl_sink *sink, const struct pl_log *log);
/* Has it follow allocations in place of time. Borrows both. */
void pl_family_follow_heap(struct pl_family *family, const struct pl_heap_sink *heap,
                           const struct pl_stop_advisor *advisor);
/* Tells every process to stop sampling. Accepts NULL. */
void pl_family_free(struct pl_family *family);

/* Takes the arrival's area, and reads it. Drain the others first: their records are older. */
void pl_family_admit(struct pl_family *family, const struct pl_arrival *arrival);
/* Answers the door, drains all members, and admits the arrivals. Returns whether anyone came. */
bool pl_family_serve(struct pl_family *family, struct pl_door *door);

/* Charges all samples, and forgets processes that have ended without a word. Returns the CPU time that samples
 * should have stood for by now, or less. */
uint64_t pl_family_settle(struct pl_family *family, bool last);
