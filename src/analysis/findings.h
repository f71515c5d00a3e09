/* The widest plateaus of a profile, each traced to the user's own code. */
#pragma once

#include "analysis/causes.h"
#include "analysis/origin.h"
#include "analysis/verdict.h"

/* Part of a cost, and a site where it lies. */
struct pl_part {
    uint32_t site;
    int64_t cost;
};

typedef PL_VEC(struct pl_part) pl_parts; /* Largest first. */

struct pl_finding {
    uint32_t function;              /* Where the time goes: the user's own function, or the call into other code. */
    const struct pl_cause *cause;   /* Or NULL. */
    const struct pl_metric *metric; /* The verdict's, or its `churn_metric`; */
    int64_t total;                  /* what `cost` is a share of; */
    double draws;                   /* and how sure that is. */
    int64_t cost;
    int64_t function_cost; /* Less than `cost` if the cause lies in other functions too. */
    uint32_t own_site;     /* The costliest line of the user's function nearest to it; 0 if the stacks have none. */

    /* If it is scattered, the lines that it is scattered over. Otherwise those that call the user's function. */
    bool is_scattered;
    pl_parts callers;
    int64_t own_total;        /* All that is under the user's function. */
    unsigned recursion_depth; /* How deep that mostly is in itself, if it recurses; `own_site` is then the call. */

    /* For a lock. */
    uint32_t holder; /* The name of a thread that mostly had it, or 0. */
    struct pl_part holding;
    int64_t held_total;

    /* In heap mode. */
    struct pl_heap_figures heap;
    bool is_churn;
};

struct pl_findings {
    int64_t total;
    PL_VEC(struct pl_finding) list; /* Largest share first. */
};

/* Up to `most` findings; 0 asks for small ones too, up to a hundred. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_findings_build(const struct pl_profile *profile, const struct pl_origins *origins,
                                               const struct pl_verdict *verdict, size_t most, struct pl_findings **out);
void pl_findings_free(struct pl_findings *findings); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_findings, pl_findings_free)
