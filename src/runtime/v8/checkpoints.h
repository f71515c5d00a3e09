/* Node 24's Maglev keeps no table of positions. But at each call and each check its code must be able to fall back to
 * the interpreter, so it records there which functions are running, and where in their bytecode. */
#pragma once

#include "runtime/v8/calls.h"

struct pl_v8_checkpoint {
    uint32_t end;   /* The offset just past the call or check. */
    uint32_t first; /* Its frames, outermost first. */
    uint32_t count;
};

struct pl_v8_checkpoint_frame {
    uint32_t literal; /* Where its function is among the code's literals. */
    int32_t bytecode_offset;
};

struct pl_v8_checkpoints {
    PL_VEC(struct pl_v8_checkpoint) points; /* In order. */
    PL_VEC(struct pl_v8_checkpoint_frame) frames;
};

void pl_v8_checkpoints_fini(struct pl_v8_checkpoints *checkpoints);

/* `data` is the deoptimisation data of the instructions at `start`. What can't be read is left out. */
void pl_v8_checkpoints_read(struct pl_v8_heap *heap, uint64_t data, uint64_t start, uint32_t size,
                            const pl_v8_calls *calls, struct pl_v8_checkpoints *out);
