/* Stacks for sources that hold none: gprof, callgrind, pstats.
 *
 * A reader of such a source stores:
 * - Each site's self cost, as a sample whose stack is whole and is one frame, with nothing inlined.
 * - Each call, as an edge from the site of the call to any site of the function called, with its count and, in every
 *   metric's `edge_values`, the inclusive cost of those calls. Edges may repeat, and add up. The costs of recursive
 *   calls are given as the source has them, even if it counts nested calls again.
 * - Calls whose caller is unknown, as an edge from site 0. They are optional: a cost that no call explains is a root.
 * - A function's own inclusive cost, if the source states it with recursion counted once (pstats does), as an edge from
 *   any site of the function to site 0. Without it, a member of a cycle may get only an upper bound.
 *
 * A source that has real stacks and also counts calls stores edges whose values are all 0. Nothing is estimated then.
 *
 * ranking.h and call_graph.h take their figures from the edges (flow.h), before and after an estimate. Whatever makes
 * the edges untrue of the samples, as a filter does, must call pl_estimate_forget_edges(). */
#pragma once

#include "model/profile.h"

/* One metric's estimate has at most this many samples and stacks, besides a few for each edge and sample before. */
enum {
    PL_ESTIMATE_LIMIT = 200000
};

/* Shares each self cost out among the paths that lead to it, supposing that a function divides its cost in the same way
 * whoever called it. Each site's self cost stays exact, and so does the sum. No stack holds a function twice, and paths
 * too slight to keep give their cost to others through the same call. Does nothing if no edge has a cost. */
void pl_estimate_stacks(struct pl_profile *profile);

/* Whether some of its stacks are estimates. That survives filters and the native format. */
bool pl_estimate_was_made(const struct pl_profile *profile);

void pl_estimate_forget_edges(struct pl_profile *profile);
