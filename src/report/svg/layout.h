/* Choosing and placing the boxes of a flame graph, so that no tree makes it too large to use. */
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

/* Of the picture's width: a tenth of a pixel, which zooming can still make into a box. */
#define PL_SVG_LEAST_WIDTH (1.0 / 12000)

struct pl_svg_call {
    uint32_t key, depth;
    double width; /* Not negative, and at least the sum of its callees'. */
};

struct pl_svg_tree {
    const struct pl_svg_call *calls; /* In depth-first order, from the root. */
    size_t count;
    const void *self;
    struct pl_bytes (*name)(const void *self, uint32_t key); /* Never asked of the root. */
};

struct pl_svg_box {
    uint32_t call, row;
    uint32_t folded;     /* If it stands for the middle of deep stacks: how many frames of the deepest. */
    double start, width; /* As parts of the picture's width. */
};

struct pl_svg_layout {
    PL_VEC(struct pl_svg_box) boxes; /* In depth-first order; siblings are by name. */
    uint32_t rows;
    bool has_folds;
    double widest_left_out; /* As a part of the picture's width; 0 if nothing is. */
};

/* What the boxes may take of the file. */
struct pl_svg_budget {
    size_t size;
    size_t (*size_of)(void *self, const struct pl_svg_box *box); /* The box has no start yet. */
    void *self;
};

/* `full_width` fills the picture. The widest boxes are kept, as far as the budget goes. Release them with free(). */
struct pl_svg_layout pl_svg_lay_out(const struct pl_svg_tree *tree, double full_width,
                                    const struct pl_svg_budget *budget);
