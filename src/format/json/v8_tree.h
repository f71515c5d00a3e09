/* The call tree of a V8 profile: ProfileNode or SamplingHeapProfileNode in the Chrome DevTools Protocol. */
#pragma once

#include "format/json/document.h"

struct pl_v8_node {
    uint32_t parent; /* An index, or PL_NO_ID. */
    uint32_t name, file, line, column;
    uint32_t first_tick, tick_count;
    uint32_t stack; /* Set by pl_v8_tree_link(). */
    double hits, bytes;
};

/* How many of a node's own samples were on a line. */
struct pl_v8_tick {
    uint32_t line, count;
};

struct pl_v8_id {
    double id;
    uint32_t node;
};

/* A node that names another by id. */
struct pl_v8_link {
    double other;
    uint32_t node;
    bool to_parent;
};

/* A zeroed one is ready, once `profile` is set. */
struct pl_v8_tree {
    struct pl_profile *profile;
    PL_VEC(struct pl_v8_node) nodes;
    PL_VEC(struct pl_v8_tick) ticks;
    PL_TABLE(struct pl_v8_id) ids;
    pl_ids node_of_small_id; /* Plus one. Most files number their nodes from 1, which saves hashing. */
    PL_VEC(struct pl_v8_link) links;
    bool has_sizes;
};

void pl_v8_tree_fini(struct pl_v8_tree *tree);

/* Reads a node, and those nested in it. */
void pl_v8_tree_read(struct pl_v8_tree *tree, struct pl_json_reader *json);

/* Once all are read, gives each its stack. */
PL_MUST_USE struct pl_error *pl_v8_tree_link(struct pl_v8_tree *tree);

/* A node's index, or PL_NO_ID. */
static inline uint32_t pl_v8_tree_find(const struct pl_v8_tree *tree, double id)
{
    if (id >= 0 && id < (double)(int64_t)tree->node_of_small_id.count && (uint32_t)id == id)
        return tree->node_of_small_id.items[(uint32_t)id] - 1;
    uint32_t row = PL_TABLE_FIND(&tree->ids, &id, sizeof(id));
    return row == PL_NO_ID ? PL_NO_ID : tree->ids.items[row].node;
}

/* The node's stack, with its last frame at a line. */
uint32_t pl_v8_tree_stack_at(const struct pl_v8_tree *tree, const struct pl_v8_node *node, uint32_t line);
