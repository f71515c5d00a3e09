/* How the unwinder's results appear in a profile. */
#pragma once

#include "model/profile.h"
#include "unwind/unwind.h"

static inline enum pl_stack_end pl_stack_end_of(enum pl_walk_result result)
{
    static const enum pl_stack_end ends[] = {
        [PL_WALK_ROOT] = PL_END_ROOT,         [PL_WALK_NO_MEMORY] = PL_END_NO_MEMORY,
        [PL_WALK_NO_RULE] = PL_END_NO_RULE,   [PL_WALK_BAD_FRAME] = PL_END_BAD_FRAME,
        [PL_WALK_TOO_DEEP] = PL_END_TOO_DEEP,
    };
    return ends[result];
}
