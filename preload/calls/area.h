/* Reaching the recorder's memory. */
#pragma once

#include "record/calls/protocol.h"

/* Call early: the program may change its environment before its first counted call. */
void pl_area_read_environment(void);

/* NULL if there is no recorder, or if libc has yet to start. */
struct pl_counts_area *pl_area_attach(void);
