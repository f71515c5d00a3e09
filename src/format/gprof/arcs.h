/* gprof's model of a run, which its report and gmon.out share: time in functions, and counted calls between them.
 *
 * gprof supposes that all calls to a function cost the same, and gives calls inside a cycle no cost. That would leave a
 * cycle's members without callers, so here each member's time flows to it along one shortest path from the cycle's main
 * entrance. */
#pragma once

#include "model/profile.h"

struct pl_gprof_time {
    uint32_t site;
    double ns;
};

struct pl_gprof_arc {
    struct pl_edge edge; /* With the meanings that analysis/estimate.h gives to a site of 0. */
    double ns;
};

/* Sites are the profile's. Zeroed, it is empty. */
struct pl_gprof_run {
    PL_VEC(struct pl_gprof_time) times;
    PL_VEC(struct pl_gprof_arc) arcs;
    double period_ns;   /* 0 if samples can't be counted. */
    bool has_arc_times; /* Otherwise they are worked out from the counts. */
};

void pl_gprof_run_fini(struct pl_gprof_run *run);

/* Gives times to the arcs that have none. */
void pl_gprof_run_propagate(struct pl_gprof_run *run, const struct pl_profile *profile);

/* Does that, and adds the run to the profile as the metrics "cpu", "samples" and "calls". */
PL_MUST_USE struct pl_error *pl_gprof_run_add(struct pl_gprof_run *run, struct pl_profile *profile);
