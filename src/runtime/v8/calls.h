/* The calls in optimised code, from the table that V8 calls its safepoints. When such code is invalidated, the return
 * address of each call under way is replaced by that of the call's exit, which lies at the code's end. */
#pragma once

#include "base/vec.h"
#include "runtime/v8/heap.h"

struct pl_v8_call {
    uint32_t end, exit;  /* Offsets in the code. */
    uint32_t exit_index; /* In the deoptimisation data. */
};

typedef PL_VEC(struct pl_v8_call) pl_v8_calls;

/* Adds those that have an exit, in the order of their exits. Returns false, with none, if the table makes no sense. */
bool pl_v8_calls_read(struct pl_v8_heap *heap, uint64_t start, uint32_t size, bool is_maglev, pl_v8_calls *out);
