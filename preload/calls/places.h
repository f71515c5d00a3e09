/* From an address in this process to a place in a file, by /proc's list of mappings. Any thread may call. */
#pragma once

#include "record/calls/protocol.h"

/* What was learned in another `generation` is checked again. 0 if the address is in no code that we can see. */
uint64_t pl_places_find(struct pl_counts_area *area, uint64_t proc_addr, uint64_t generation);
