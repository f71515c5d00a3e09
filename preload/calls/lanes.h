/* A thread's own counters in the recorder's memory. When the thread has ended, one of any process carries on with them,
 * so memory follows the number of threads at one time. Call with signals blocked. */
#pragma once

#include <stdbool.h>

#include "record/calls/protocol.h"

void pl_lanes_note_process(void);      /* At the start, and in the child of a fork. */
uint64_t pl_lanes_pid_namespace(void); /* 0 if it can't be told. */

bool pl_lanes_claim(struct pl_counts_area *area, uint32_t *lane);

/* It never moves. NULL if there is no room. */
_Atomic uint64_t *pl_lanes_counter(struct pl_counts_area *area, uint32_t index, const struct pl_counts_key *key);
