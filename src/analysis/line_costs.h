/* What each line of some functions cost, and what it called.
 *
 * Inlined code is a call like any other: it is in the total of the line that it was inlined at, and in the self of its
 * own function, wherever that was inlined. A sample counts once in each total, however deep the recursion. */
#pragma once

#include "model/profile.h"

struct pl_line_call {
    uint32_t function;
    bool inlined; /* Every time. */
    int64_t total;
};

struct pl_line_cost {
    uint32_t file, line; /* 0 where it isn't known. */
    int64_t self, total;
    PL_VEC(struct pl_line_call) calls; /* Largest first. */
};

struct pl_function_cost {
    uint32_t function;
    bool inlined; /* Wherever it was seen. */
    int64_t self, total;
    PL_VEC(struct pl_line_cost) lines; /* By file, then line. */
};

struct pl_line_costs {
    PL_VEC(struct pl_function_cost) functions; /* Largest total first. Those in no sample are left out. */
};

struct pl_line_costs *pl_line_costs_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                          const pl_ids *functions);
void pl_line_costs_free(struct pl_line_costs *costs); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_line_costs, pl_line_costs_free)
