#include "report/svg/layout.h"

#include <math.h>

/* Six pixels. */
#define VISIBLE_WIDTH (1.0 / 200)

enum {
    /* Of a stack deeper than their sum, so many frames are kept at each end. */
    OUTER_FRAMES = 100,
    INNER_FRAMES = 100,
    /* Thin boxes may reach so many rows past the last that is plainly visible, and always down to the other. */
    THIN_ROWS = 8,
    ROWS_LEAST = 32,
};

/* A call that is wide enough to draw. Parents come before their children. */
struct candidate {
    uint32_t parent;
    uint32_t height; /* Frames in the longest chain of candidates from here. */
    uint32_t first_child, next_sibling;
    bool is_hidden; /* Inside the fold that `parent` is. */
    struct pl_bytes name;
    struct pl_svg_box box;
};

typedef PL_VEC(struct candidate) candidates;

static void find_candidates(const struct pl_svg_tree *tree, double full_width, candidates *found,
                            struct pl_svg_layout *layout)
{
    PL_AUTO_IDS way = {0}; /* The candidate at each depth. */
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct pl_svg_call *call = &tree->calls[i];
        double width = call->width / full_width;
        if (i && width < PL_SVG_LEAST_WIDTH) {
            layout->widest_left_out = fmax(layout->widest_left_out, width);
            continue;
        }
        way.count = call->depth;
        struct candidate candidate = {.parent = i ? way.items[call->depth - 1] : 0, .height = 1};
        candidate.box = (struct pl_svg_box){.call = i, .row = call->depth, .width = width};
        PL_VEC_PUSH(&way, (uint32_t)found->count);
        PL_VEC_PUSH(found, candidate);
    }
    for (size_t i = found->count; i-- > 1;) {
        struct candidate *parent = &found->items[found->items[i].parent];
        parent->height = PL_MAX(parent->height, found->items[i].height + 1);
    }
}

/* Calls far from both the root and their deepest leaf become one box. What branches off them stays, beneath that. */
static void fold_deep_stacks(candidates *all)
{
    for (size_t i = 1; i < all->count; i++) {
        struct candidate *candidate = &all->items[i];
        if (all->items[candidate->parent].is_hidden)
            candidate->parent = all->items[candidate->parent].parent;
        const struct pl_svg_box *parent = &all->items[candidate->parent].box;
        candidate->box.row = parent->row + 1;
        if (parent->folded)
            candidate->is_hidden = candidate->height > INNER_FRAMES;
        else if (candidate->box.row > OUTER_FRAMES && candidate->height > INNER_FRAMES + 1)
            candidate->box.folded = candidate->height - INNER_FRAMES;
    }
}

/* A few hairlines mustn't make the picture several times as tall. */
static uint32_t last_row_worth_drawing(const candidates *all)
{
    uint32_t last = ROWS_LEAST;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].box.width >= VISIBLE_WIDTH)
            last = PL_MAX(last, all->items[i].box.row + THIN_ROWS);
    }
    return last;
}

/* A caller comes before its callees, since it is at least as wide. */
static int widest_first(const void *left, const void *right, void *all)
{
    const struct pl_svg_box *a = &((const struct candidate *)all)[*(const uint32_t *)left].box;
    const struct pl_svg_box *b = &((const struct candidate *)all)[*(const uint32_t *)right].box;
    if (a->width != b->width)
        return PL_ORDER(b->width, a->width);
    return a->row != b->row ? PL_ORDER(a->row, b->row) : PL_ORDER(a->call, b->call);
}

static void choose(const struct pl_svg_tree *tree, candidates *all, const struct pl_svg_budget *budget, pl_ids *chosen,
                   struct pl_svg_layout *layout)
{
    uint32_t last_row = last_row_worth_drawing(all);
    PL_VEC_RESERVE(chosen, all->count);
    for (uint32_t i = 1; i < all->count; i++) {
        const struct candidate *candidate = &all->items[i];
        if (candidate->box.row > last_row)
            layout->widest_left_out = fmax(layout->widest_left_out, candidate->box.width);
        else if (!candidate->is_hidden)
            PL_VEC_PUSH(chosen, i);
    }
    qsort_r(chosen->items, chosen->count, sizeof(*chosen->items), widest_first, all->items);
    for (size_t i = 0, spent = 0; i < chosen->count; i++) {
        struct candidate *candidate = &all->items[chosen->items[i]];
        candidate->name = tree->name(tree->self, tree->calls[candidate->box.call].key);
        spent += budget->size_of(budget->self, &candidate->box);
        if (spent > budget->size) {
            layout->widest_left_out = fmax(layout->widest_left_out, candidate->box.width);
            chosen->count = i;
        }
    }
}

static int by_parent_and_name(const void *left, const void *right, void *all)
{
    const struct candidate *a = (const struct candidate *)all + *(const uint32_t *)left;
    const struct candidate *b = (const struct candidate *)all + *(const uint32_t *)right;
    if (a->parent != b->parent)
        return PL_ORDER(a->parent, b->parent);
    int order = memcmp(a->name.data, b->name.data, PL_MIN(a->name.size, b->name.size));
    order = order ? order : PL_ORDER(a->name.size, b->name.size);
    return order ? order : PL_ORDER(a->box.call, b->box.call);
}

static void place(struct candidate *all, pl_ids *chosen, struct pl_svg_layout *layout)
{
    qsort_r(chosen->items, chosen->count, sizeof(*chosen->items), by_parent_and_name, all);
    for (size_t i = 0; i < chosen->count; i++) {
        struct candidate *candidate = &all[chosen->items[i]], *before = &all[chosen->items[i ? i - 1 : 0]];
        if (i && before->parent == candidate->parent) {
            before->next_sibling = chosen->items[i];
            candidate->box.start = before->box.start + before->box.width;
        } else {
            all[candidate->parent].first_child = chosen->items[i];
            candidate->box.start = all[candidate->parent].box.start;
        }
    }
    uint32_t at = 0;
    do {
        PL_VEC_PUSH(&layout->boxes, all[at].box);
        layout->rows = PL_MAX(layout->rows, all[at].box.row + 1);
        layout->has_folds |= all[at].box.folded > 0;
        uint32_t next = all[at].first_child;
        for (; !next && at; at = all[at].parent)
            next = all[at].next_sibling;
        at = next;
    } while (at);
}

struct pl_svg_layout pl_svg_lay_out(const struct pl_svg_tree *tree, double full_width,
                                    const struct pl_svg_budget *budget)
{
    struct pl_svg_layout layout = {0};
    if (!tree->count || tree->calls[0].width <= 0)
        return layout;
    candidates all = {0};
    PL_AUTO_IDS chosen = {0};
    find_candidates(tree, full_width, &all, &layout);
    fold_deep_stacks(&all);
    choose(tree, &all, budget, &chosen, &layout);
    place(all.items, &chosen, &layout);
    free(all.items);
    return layout;
}
