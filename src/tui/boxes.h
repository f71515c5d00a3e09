/* A flame graph's boxes, row after row and from left to right, so that neighbours on the screen are neighbours here. */
#pragma once

#include "model/profile.h"

struct pl_box {
    uint32_t function; /* Or one of call_tree.h's stand-ins; 0 for the root. */
    uint32_t parent, depth;
    uint32_t first_child, end_child; /* Without children, both are where they would be. */
    bool inlined;
    int64_t self, total;
    double start, width; /* A cost can be negative, so widths add up sizes. */
};

struct pl_boxes {
    struct pl_box *items; /* The root comes first. */
    size_t count;
    bool by_name; /* Otherwise the widest of siblings comes first. */
};

struct pl_boxes *pl_boxes_build(const struct pl_profile *profile, const struct pl_metric *metric, bool by_name);
void pl_boxes_free(struct pl_boxes *boxes); /* Accepts NULL. */

/* Whether `box` is `ancestor`, or under it. */
bool pl_boxes_is_within(const struct pl_boxes *boxes, uint32_t box, uint32_t ancestor);
/* 0 if it has none. */
uint32_t pl_boxes_widest_child(const struct pl_boxes *boxes, uint32_t box);
