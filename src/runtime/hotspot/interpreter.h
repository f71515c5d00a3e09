/* How far the template interpreter has come in building or removing a frame, at each of its instructions. */
#pragma once

#include "runtime/hotspot/spots.h"

enum pl_interpreter_stage {
    PL_STAGE_FRAMED,   /* The frame pointer is the method's own. */
    PL_STAGE_ENTERING, /* It is still the caller's. */
    PL_STAGE_PUSHED,   /* The same, and a frame record is on top of the stack. */
    PL_STAGE_LEFT,     /* It is the caller's again. The spot names the registers that hold the rest. */
};

void pl_interpreter_describe(struct pl_jvm_code *code, const struct pl_blob *blob, uint32_t offset,
                             struct pl_spot *spot);
