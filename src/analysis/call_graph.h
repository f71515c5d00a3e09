/* Who calls whom, and the cost along each call.
 *
 * A sample counts once for a function and once for a call, however often they are on its stack. Counts of calls come
 * from the profile's edges, and so do the costs of a source that holds no stacks. */
#pragma once

#include "model/profile.h"

/* All the calls from one function to another. */
struct pl_graph_call {
    uint32_t caller, callee; /* Nodes. */
    int64_t cost;
    /* The part in which the callee wasn't on the stack already. Over a function's callers these never overlap. */
    int64_t outermost;
    int64_t self;     /* The part that is the callee's own. 0 for a source without stacks. */
    int64_t counting; /* The part that is ours, for counting calls. */
    int64_t count;    /* 0 if it isn't known. */
    bool inlined;     /* Wherever it was seen. */
    bool recursive;   /* Somewhere. */
    bool at_most;     /* The cost is only an upper bound. */
};

/* Indices of calls, the costliest first. */
struct pl_graph_calls {
    uint32_t *items;
    size_t count;
};

struct pl_graph_node {
    uint32_t function; /* Or one of call_tree.h's stand-ins. */
    int64_t self, total;
    int64_t counting;         /* As in a call. */
    int64_t count, own_count; /* Of calls from elsewhere and from itself. Both are 0 if they aren't known. */
    uint32_t cycle;           /* From 1, for functions whose counted calls lead to each other; otherwise 0. */
    bool inlined, at_most;
    struct pl_graph_calls callers, callees;
};

struct pl_call_graph {
    PL_VEC(struct pl_graph_node) nodes;   /* The largest total first. */
    PL_TABLE(struct pl_graph_call) calls; /* The costliest first. The index is of no use once it is built. */
    bool has_counts;
    bool has_stacks; /* No cost comes from an edge. */
    bool estimated;  /* The costs come from estimated stacks. */
    uint32_t *lists; /* What the nodes' lists point into. */
};

/* The mean costs of one call, without that of counting; 0 where there is none, or it would mislead. A function's total
 * is shared among the calls from elsewhere, and its self cost among all. */
double pl_graph_call_each(const struct pl_graph_call *call);
double pl_graph_node_each(const struct pl_graph_node *node);
double pl_graph_node_self_each(const struct pl_graph_node *node);

/* It has every function that has a cost or was called, and borrows nothing. */
struct pl_call_graph *pl_call_graph_build(const struct pl_profile *profile, const struct pl_metric *metric);
void pl_call_graph_free(struct pl_call_graph *graph); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_call_graph, pl_call_graph_free)
