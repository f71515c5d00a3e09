#include "store/function_tally.h"

enum {
    ANYWHERE = 1,
    INNERMOST = 2
};

static uint8_t place_in(struct pl_function_tally *tally, uint32_t stack)
{
    const struct pl_profile *profile = tally->profile;
    while (tally->places.count <= stack) {
        uint32_t next = (uint32_t)tally->places.count, innermost = pl_calls_of(profile, next).site;
        uint8_t place = next ? tally->places.items[profile->stacks.items[next].parent] & ANYWHERE : 0;
        for (uint32_t site = innermost; site; site = profile->sites.items[site].inlined_into) {
            if (profile->functions.items[profile->sites.items[site].function].name == tally->name)
                place |= site == innermost ? ANYWHERE | INNERMOST : ANYWHERE;
        }
        PL_VEC_PUSH(&tally->places, place);
    }
    return tally->places.items[stack];
}

bool pl_function_tally_add(struct pl_function_tally *tally, uint32_t stack, int64_t value, struct pl_period *period)
{
    uint8_t place = place_in(tally, stack);
    return pl_period_add_cost(period, value, place & ANYWHERE, place & INNERMOST);
}
