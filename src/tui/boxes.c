#include "tui/boxes.h"

#include <math.h>

#include "model/call_tree.h"

/* Of a node of the call tree: the width of all that it holds, and how many nodes that is. */
struct extent {
    double width;
    uint32_t nodes;
};

static struct extent *measure(const struct pl_call_tree *tree)
{
    struct extent *extents = pl_alloc(tree->count, sizeof(*extents));
    for (size_t i = tree->count; i--;) {
        struct extent extent = {fabs((double)tree->nodes[i].self), 1};
        for (size_t child = i + 1; child < tree->count && tree->nodes[child].depth > tree->nodes[i].depth;
             child += extents[child].nodes) {
            extent.width += extents[child].width;
            extent.nodes += extents[child].nodes;
        }
        extents[i] = extent;
    }
    return extents;
}

static int widest_first(const void *left, const void *right, void *context)
{
    const struct extent *extents = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = PL_ORDER(extents[b].width, extents[a].width);
    return order ? order : PL_ORDER(a, b);
}

struct pl_boxes *pl_boxes_build(const struct pl_profile *profile, const struct pl_metric *metric, bool by_name)
{
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, metric, NULL);
    PL_AUTO_FREE struct extent *extents = measure(tree);
    PL_AUTO_FREE uint32_t *node_of = pl_alloc(tree->count, sizeof(*node_of));
    struct pl_box *items = pl_alloc(tree->count, sizeof(*items));
    uint32_t count = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = node_of[i], first = count;
        for (uint32_t child = id + 1; child < id + extents[id].nodes; child += extents[child].nodes)
            node_of[count++] = child;
        if (!by_name && count - first > 1)
            qsort_r(node_of + first, count - first, sizeof(*node_of), widest_first, extents);

        const struct pl_call_node *node = &tree->nodes[id];
        items[i] = (struct pl_box){node->key,     items[i].parent, node->depth, first,          count,
                                   node->inlined, node->self,      node->total, items[i].start, extents[id].width};
        double start = items[i].start;
        for (uint32_t child = first; child < count; child++) {
            items[child] = (struct pl_box){.parent = i, .start = start};
            start += extents[node_of[child]].width;
        }
    }
    struct pl_boxes *boxes = PL_NEW(struct pl_boxes);
    *boxes = (struct pl_boxes){items, count, by_name};
    return boxes;
}

void pl_boxes_free(struct pl_boxes *boxes)
{
    if (boxes)
        free(boxes->items);
    free(boxes);
}

bool pl_boxes_is_within(const struct pl_boxes *boxes, uint32_t box, uint32_t ancestor)
{
    while (box > ancestor)
        box = boxes->items[box].parent;
    return box == ancestor;
}

uint32_t pl_boxes_widest_child(const struct pl_boxes *boxes, uint32_t box)
{
    uint32_t widest = 0;
    for (uint32_t child = boxes->items[box].first_child; child < boxes->items[box].end_child; child++)
        widest = !widest || boxes->items[child].width > boxes->items[widest].width ? child : widest;
    return widest;
}
