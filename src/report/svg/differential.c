/* The new runs' flame graph and the base's, both coloured by what changed. Every width is a true one, and what has
 * vanished is in the second. */
#include "analysis/diff_tree.h"
#include "report/diff_words.h"
#include "report/graph.h"
#include "report/svg/flame_svg.h"
#include "report/svg/picture.h"

struct subject {
    const struct pl_diff *diff;
    const struct pl_diff_tree *tree;
};

static struct pl_bytes name_of(const void *self, uint32_t function)
{
    return ((const struct subject *)self)->tree->functions.items[function].name;
}

static void add_change(struct pl_buffer *out, const struct pl_diff *diff, const char *what,
                       const struct pl_change *change)
{
    const char *before[PL_FIGURES] = {what, " to ", ", ", " "};
    for (enum pl_diff_figure figure = 0; figure < PL_FIGURES; figure++) {
        pl_buffer_add_text(out, before[figure]);
        pl_diff_add_figure(out, diff, change, figure);
    }
    out->size -= out->data[out->size - 1] == ' ';
    if (!change->significant && pl_change_difference(change) != 0)
        pl_buffer_add_text(out, ", within noise");
}

static struct pl_svg_look describe(const void *self, uint32_t call, struct pl_buffer *out)
{
    const struct subject *subject = self;
    const struct pl_diff_path *path = &subject->tree->paths.items[call];
    struct pl_svg_look look = {pl_trend_of(&path->self, &path->total)};
    add_change(out, subject->diff, "\ntotal ", &path->total);
    if (!call)
        return look;
    add_change(out, subject->diff, "\nself ", &path->self);
    const struct pl_rank_row *function = &subject->tree->functions.items[path->function];
    pl_svg_add_place(out, function->file, function->line, function->module);
    /* A slight path is often missing from one side by chance. */
    look.is_alone = path->total.significant && (path->widths[PL_SIDE_BASE] == 0 || path->widths[PL_SIDE_NEW] == 0);
    if (look.is_alone)
        pl_buffer_add_text(out, path->widths[PL_SIDE_BASE] == 0 ? "\nnew" : "\nremoved");
    return look;
}

static struct pl_svg_call *calls_of(const struct pl_diff_tree *tree, enum pl_side side)
{
    struct pl_svg_call *calls = pl_alloc(tree->paths.count, sizeof(*calls));
    for (size_t i = 0; i < tree->paths.count; i++) {
        const struct pl_diff_path *path = &tree->paths.items[i];
        calls[i] = (struct pl_svg_call){path->function, path->depth, path->widths[side]};
    }
    return calls;
}

void pl_diff_svg(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen, const char *title)
{
    PL_AUTO(pl_diff_tree) tree = pl_diff_tree_build(diff, PL_SVG_LEAST_WIDTH);
    struct subject subject = {diff, tree};
    PL_AUTO_FREE struct pl_svg_call *new = calls_of(tree, PL_SIDE_NEW);
    PL_AUTO_FREE struct pl_svg_call *base = calls_of(tree, PL_SIDE_BASE);
    PL_AUTO_BUFFER notes = {0};
    pl_diff_add_plain_opening(&notes, diff, basis_was_chosen);
    if (pl_diff_runs_are_estimated(&diff->runs))
        pl_buffer_add_text(&notes, PL_NOTE_ESTIMATED "\n");
    PL_AUTO_FREE char *usual_title = pl_diff_title(diff);
    struct pl_svg_picture picture = {
        .title = pl_bytes_text(title ? title : usual_title),
        .notes = pl_buffer_bytes(&notes),
        .swatches = pl_trend_swatches,
        .swatch_count = PL_TRENDS,
        .graphs = {{{new, tree->paths.count, &subject, name_of}, "New (the base is below)", describe},
                   {{base, tree->paths.count, &subject, name_of},
                    "Base, to the same scale, with what has vanished",
                    describe}},
        .graph_count = PL_SIDES,
        .is_pruned = tree->pruned,
    };
    pl_svg_picture_write(out, &picture);
}
