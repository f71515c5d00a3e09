/* Heap mode's engine: a preloaded library reports allocations and frees, through the signal engine's channel. */
#pragma once

#include "capture/engine.h"

/* It needs `heap_interval`, `heap` and a `launch`. */
extern const struct pl_engine_type pl_engine_heap;
