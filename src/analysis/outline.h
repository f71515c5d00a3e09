/* The call tree as it is read: from the top down or from the bottom up, the costliest branch first, and pruned. */
#pragma once

#include "model/profile.h"

/* A whole bottom-up tree can be as large as the square of a stack's depth, so depth is always limited. */
enum {
    PL_OUTLINE_DEPTH_LIMIT = 1000
};

struct pl_outline_request {
    bool bottom_up;
    /* For each function, whether its outermost calls make a root. If NULL, the roots are those of the stacks; or from
     * the bottom up, every function, with its self cost. */
    const bool *roots;
    int64_t least; /* Branches that cost less are left out. */
    size_t depth;  /* From 1 to the limit. */
    size_t rows;   /* The costliest are kept. 0 means all. */
};

struct pl_outline_row {
    uint32_t function; /* Or one of call_tree.h's stand-ins. */
    uint32_t depth;    /* 0 for a root. */
    uint32_t parent;   /* PL_NO_ID for a root. */
    uint32_t left_out; /* How many of the branches directly under it. */
    bool inlined;      /* Into its caller, in every stack that the row stands for. */
    /* From the bottom up, both are those of the row's root, when reached this way. */
    int64_t self, total;
};

struct pl_outline {
    PL_VEC(struct pl_outline_row) rows; /* In depth-first order. */
    size_t left_out;                    /* Branches in all, roots too, not counting what is under them. */
    bool bottom_up, estimated;
};

struct pl_outline *pl_outline_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                    const struct pl_outline_request *request);
void pl_outline_free(struct pl_outline *outline); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_outline, pl_outline_free)
