/* Inclusive costs from calls between pairs of functions, for sources that hold no stacks. estimate.h says how such a
 * source is stored.
 *
 * A function's total is its self cost plus its calls to others. That counts nothing twice unless those calls lead back
 * to it. A cycle as a whole still has an exact cost, but its members may have only an upper bound. */
#pragma once

#include "model/profile.h"

#define PL_LABEL_ESTIMATED "plateau.estimated" /* On samples whose callers were made up from the edges. */

/* An edge that has a cost, between two different nodes. */
struct pl_flow_arc {
    uint32_t from, to;
    uint32_t site; /* Of the call. */
    int64_t cost;
};

struct pl_flow_node {
    int64_t self, total;
    int64_t uncalled; /* The part of the total that is under no caller. */
    bool at_most;     /* The total is only an upper bound. */
    uint32_t cycle;   /* The same for nodes that lead to each other, and for no others. */
};

struct pl_flow {
    struct pl_flow_node *nodes;
    size_t count;
    PL_VEC(struct pl_flow_arc) arcs; /* By caller, the costliest first. */
    uint32_t *order;                 /* The nodes, callers first. Only an arc that closes a cycle goes backwards. */
    struct pl_metric stacked;        /* The metric without these costs: what merged files with real stacks hold. */
};

/* Whether edges hold costs under this metric. */
bool pl_flow_exists(const struct pl_metric *metric);

/* The site whose self cost a sample holds; 0 if the sample has a real stack. */
uint32_t pl_flow_site_of(const struct pl_profile *profile, size_t sample);

/* A node for each function, under its id. */
struct pl_flow *pl_flow_of_functions(const struct pl_profile *profile, const struct pl_metric *metric);
/* A node for each of `count` groups of functions, such as modules. */
struct pl_flow *pl_flow_of_groups(const struct pl_profile *profile, const struct pl_metric *metric,
                                  const uint32_t *group_of_site, size_t count);
void pl_flow_free(struct pl_flow *flow); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_flow, pl_flow_free)

/* Whether calls from one node to the other can be nested in each other, so that their costs overlap. */
static inline bool pl_flow_is_recursive(const struct pl_flow *flow, uint32_t from, uint32_t to)
{
    return flow->nodes[from].cycle == flow->nodes[to].cycle;
}
