/* One metric summed over a tree of calls, with inlined calls as nodes of their own.
 *
 * The caller chooses what makes two frames the same node by giving each site a key: its function, its line,
 * its module. Reports and writers all start from this tree. */
#pragma once

#include "model/profile.h"

/* These stand where a site or function would. */
#define PL_CALL_TRUNCATED UINT32_MAX     /* The root of every stack that isn't whole. */
#define PL_CALL_UNKNOWN (UINT32_MAX - 1) /* The only frame of a sample that has none. */

struct pl_call_keys {
    uint32_t (*of_site)(void *self, uint32_t site);
    struct pl_bytes (*name)(void *self, uint32_t key); /* Orders siblings. NULL leaves them unordered. */
    void *self;
};

struct pl_call_node {
    uint32_t key, depth;
    bool inlined; /* In every stack that passes through it. */
    int64_t self, total;
};

/* Nodes are in depth-first order. Node 0 is the root, which has no key. */
struct pl_call_tree {
    struct pl_call_node *nodes;
    size_t count;
};

/* NULL `keys` means by function, ordered by name. */
struct pl_call_tree *pl_call_tree_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                        const struct pl_call_keys *keys);
/* The paths of all the samples, with no costs. Fills in `node_of_sample`, which has room for each. */
struct pl_call_tree *pl_call_tree_of_samples(const struct pl_profile *profile, const struct pl_call_keys *keys,
                                             uint32_t *node_of_sample);
void pl_call_tree_free(struct pl_call_tree *tree); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_call_tree, pl_call_tree_free)

/* Whether `id` is a real row, not one of the stand-ins above. */
static inline bool pl_call_tree_is_function(uint32_t id)
{
    return id < PL_CALL_UNKNOWN;
}

/* Also names the stand-ins. */
struct pl_bytes pl_call_tree_function_name(const struct pl_profile *profile, uint32_t function);
