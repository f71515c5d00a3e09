/* What changed between two sets of runs, path by path: their call trees as one, for differential flame graphs. */
#pragma once

#include "analysis/diff.h"

/* Amounts are the mean of a run, or shares, as the diff's basis says. */
struct pl_diff_path {
    uint32_t function, depth;
    double widths[PL_SIDES]; /* The total, with negative costs counted by their size. 0 where a side lacks it. */
    struct pl_change self, total;
};

struct pl_diff_tree {
    PL_VEC(struct pl_rank_row) functions; /* As the last run that has each knows it. */
    /* In depth-first order; siblings are unordered. Path 0 is the root, which has no function. */
    PL_VEC(struct pl_diff_path) paths;
    bool pruned; /* Some paths were too slight. */
};

/* Leaves out the paths whose two widths add up to less than `least` of the wider root; they still count in their
 * callers' totals. Marks changes so that the chance of marking any by mistake is 5%. Borrows from the runs, which need
 * stacks: see pl_estimate_stacks(). */
struct pl_diff_tree *pl_diff_tree_build(const struct pl_diff *diff, double least);
void pl_diff_tree_free(struct pl_diff_tree *tree); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_diff_tree, pl_diff_tree_free)
