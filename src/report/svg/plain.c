/* The flame graph of one profile, coloured by whose code each function is. */
#include <math.h>

#include "analysis/estimate.h"
#include "base/text.h"
#include "model/amount.h"
#include "model/call_tree.h"
#include "report/graph.h"
#include "report/info.h"
#include "report/svg/flame_svg.h"
#include "report/svg/markup.h"
#include "report/svg/picture.h"
#include "report/waits.h"

struct subject {
    struct pl_scale scale;
    const struct pl_origins *origins;
    const struct pl_call_tree *tree;
};

static uint32_t function_of(void *profile, uint32_t site)
{
    return pl_call_tree_is_function(site) ? ((const struct pl_profile *)profile)->sites.items[site].function : site;
}

static struct pl_bytes name_of(const void *self, uint32_t function)
{
    struct pl_bytes name = pl_call_tree_function_name(((const struct subject *)self)->scale.profile, function);
    return name.size ? name : PL_LITERAL(PL_NAME_UNKNOWN);
}

/* Rounded as in pl_cost_add(). */
static void add_cost(struct pl_buffer *out, const struct pl_scale *scale, const char *what, int64_t value)
{
    pl_buffer_add_text(out, what);
    pl_amount_add_readable(out, scale->profile, scale->metric, value);
    pl_buffer_printf(out, ", %.1f%%", 100 * pl_scale_share(scale, value));
    double margin = 100 * pl_scale_margin(scale, value);
    if (scale->metric->sampled)
        pl_buffer_printf(out, " ±%.*f", margin < 9.95, PL_MAX(margin, 0.1));
}

static struct pl_svg_look describe(const void *self, uint32_t call, struct pl_buffer *out)
{
    const struct subject *subject = self;
    const struct pl_profile *profile = subject->scale.profile;
    const struct pl_call_node *node = &subject->tree->nodes[call];
    add_cost(out, &subject->scale, "\ntotal ", node->total);
    if (!call)
        return (struct pl_svg_look){PL_FRAME_OTHER};
    add_cost(out, &subject->scale, "\nself ", node->self);
    const struct pl_function *function = &profile->functions.items[pl_call_tree_is_function(node->key) ? node->key : 0];
    pl_svg_add_place(out, pl_profile_bytes(profile, function->file), function->line,
                     pl_profile_bytes(profile, profile->modules.items[function->module].path));
    enum pl_frame_kind kind = pl_frame_kind_of(profile, subject->origins, node->key);
    if (kind != PL_FRAME_OTHER)
        pl_buffer_printf(out, "\n%s%s", pl_frame_swatches[kind].words, node->inlined ? ", inlined" : "");
    return (struct pl_svg_look){kind};
}

/* A negative cost takes room by its size. */
static struct pl_svg_call *calls_of(const struct pl_call_tree *tree, bool *has_negatives)
{
    struct pl_svg_call *calls = pl_alloc(tree->count, sizeof(*calls));
    PL_VEC(double) sums = {0}; /* At each depth: of the calls whose caller is still to come. */
    for (size_t i = tree->count; i--;) {
        const struct pl_call_node *node = &tree->nodes[i];
        PL_VEC_RESIZE(&sums, (size_t)node->depth + 2);
        calls[i] = (struct pl_svg_call){node->key, node->depth, fabs((double)node->self) + sums.items[--sums.count]};
        sums.items[node->depth] += calls[i].width;
        *has_negatives |= node->self < 0;
    }
    free(sums.items);
    return calls;
}

static void add_notes(struct pl_buffer *out, const struct pl_scale *scale, bool has_negatives)
{
    const struct pl_profile *profile = scale->profile;
    struct pl_summary summary = pl_summary_of(profile);
    pl_info_headline(out, &summary, &profile->run);
    pl_buffer_add_text(out, ".\nWidths show ");
    pl_svg_add_name(out, pl_profile_bytes(profile, scale->metric->name));
    pl_buffer_add_text(out, ", ");
    pl_amount_add_readable(out, profile, scale->metric, scale->total);
    pl_buffer_add_text(out, " in all. Beneath each function is what it calls.\n");
    if (pl_estimate_was_made(profile))
        pl_buffer_add_text(out, PL_NOTE_ESTIMATED "\n");
    pl_waits_overview(out, profile);
    pl_cost_add_filter_note(out, scale);
    if (has_negatives)
        pl_buffer_add_text(out, "Some costs are negative, and are drawn by their size.\n");
}

void pl_flame_svg(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                  const struct pl_origins *origins, const char *title)
{
    /* Unordered, since few of a large tree's calls are drawn. */
    struct pl_call_keys keys = {.of_site = function_of, .self = (void *)profile};
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, metric, &keys);
    struct subject subject = {pl_scale_of(profile, metric), origins, tree};
    bool has_negatives = false;
    PL_AUTO_FREE struct pl_svg_call *calls = calls_of(tree, &has_negatives);
    PL_AUTO_BUFFER notes = {0};
    add_notes(&notes, &subject.scale, has_negatives);
    struct pl_svg_picture picture = {
        .title = pl_bytes_text(*title ? title : "Flame graph"),
        .notes = pl_buffer_bytes(&notes),
        .swatches = pl_frame_swatches,
        .swatch_count = PL_FRAME_KINDS,
        .graphs = {{{calls, tree->count, &subject, name_of}, .describe = describe}},
        .graph_count = 1,
    };
    pl_svg_picture_write(out, &picture);
}
