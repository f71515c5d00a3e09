/* The lines to show for a function: those that cost something, and enough of the others to read them by. */
#pragma once

#include "analysis/line_costs.h"
#include "source/finder.h"

struct pl_listed_line {
    const struct pl_source_file *source; /* NULL for the cost that has no line. */
    uint32_t line;
    const struct pl_line_cost *cost; /* NULL if it is in no sample. */
};

/* The function's own file comes first. Where line numbers skip, cold lines were left out. */
struct pl_listing {
    PL_VEC(struct pl_listed_line) lines;
};

/* `context` is how many lines to keep on each side of one with a cost. Borrows from `finder` and `cost`. */
struct pl_listing *pl_listing_build(const struct pl_profile *profile, struct pl_source_finder *finder,
                                    const struct pl_function_cost *cost, uint32_t context);
void pl_listing_free(struct pl_listing *listing); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_listing, pl_listing_free)
