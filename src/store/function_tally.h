/* Adding samples to a period's costs of the functions with one name, inlined or not. */
#pragma once

#include "store/store.h"

/* False if a sum overflows. */
static inline bool pl_period_add_cost(struct pl_period *period, int64_t value, bool is_on_stack, bool is_on_top)
{
    return !__builtin_add_overflow(period->total, value, &period->total) &&
           !__builtin_add_overflow(period->inclusive, is_on_stack ? value : 0, &period->inclusive) &&
           !__builtin_add_overflow(period->self, is_on_top ? value : 0, &period->self);
}

/* Set the first two; the profile may grow meanwhile. Free `places.items`. */
struct pl_function_tally {
    const struct pl_profile *profile;
    uint32_t name;          /* A string. */
    PL_VEC(uint8_t) places; /* Where it stands in each stack. */
};

/* False if a sum overflows. */
bool pl_function_tally_add(struct pl_function_tally *tally, uint32_t stack, int64_t value, struct pl_period *period);
