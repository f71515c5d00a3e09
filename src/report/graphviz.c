#include "report/graphviz.h"

#include <math.h>

#include "base/text.h"
#include "model/call_tree.h"
#include "report/columns.h"
#include "report/function_label.h"
#include "report/short_name.h"

enum {
    NAME_WIDTH = 60,
    CALLS_PER_FUNCTION = 3, /* Layout takes minutes on a dense graph, and nobody could read the result. */
    SLIGHT_CALL_PARTS = 5   /* A call is drawn down to this fraction of the least function's cost. */
};

struct drawing {
    struct pl_buffer *out;
    const struct pl_scale *scale;
    const struct pl_call_graph *graph;
    const struct pl_graph_style *style;
    int64_t least;
    bool *is_drawn;
    size_t functions, calls;
    bool has_bounds, has_counting;
};

/* `text` is printable but for its line ends. Graphviz expands both backslash escapes and HTML's entities. */
static void add_label(struct pl_buffer *out, struct pl_bytes text)
{
    pl_buffer_add_text(out, "label=\"");
    while (text.size) {
        uint32_t character = pl_text_next(&text);
        if (character == '\n')
            pl_buffer_add_text(out, "\\n");
        else if (character == '&')
            pl_buffer_add_text(out, "&amp;");
        else if (character == '"' || character == '\\')
            pl_buffer_printf(out, "\\%c", (int)character);
        else /* XML forbids these two, so they would spoil an SVG. */
            pl_text_add_character(out,
                                  character == 0xfffe || character == 0xffff ? PL_REPLACEMENT_CHARACTER : character);
    }
    pl_buffer_add_byte(out, '"');
}

static void add_cost(struct drawing *drawing, struct pl_buffer *text, int64_t cost, bool is_bound)
{
    drawing->has_bounds |= is_bound;
    pl_buffer_add_text(text, is_bound ? "≤ " : "");
    pl_cost_add_words(text, drawing->scale, cost);
}

static void add_count(const struct drawing *drawing, struct pl_buffer *text, int64_t count, int64_t own_count,
                      double cost)
{
    if (!count && !own_count)
        return;
    pl_buffer_add_byte(text, '\n');
    pl_graph_add_count(text, count, own_count);
    pl_buffer_add_text(text, count == 1 && !own_count ? " call" : " calls");
    PL_AUTO_BUFFER each = {0};
    pl_graph_add_each(&each, drawing->scale, cost);
    if (each.size && count > 1)
        pl_buffer_printf(text, "\n%s each", pl_buffer_text(&each));
}

static double weight_of(const struct drawing *drawing, int64_t cost)
{
    return fmin(fabs(pl_scale_share(drawing->scale, cost)), 1);
}

static void draw_function(struct drawing *drawing, const struct pl_function_labels *labels, uint32_t id)
{
    const struct pl_graph_node *node = &drawing->graph->nodes.items[id];
    PL_AUTO_BUFFER text = {0};
    PL_AUTO_BUFFER place = {0};
    pl_short_name_add(&text, pl_call_tree_function_name(drawing->scale->profile, node->function), NAME_WIDTH);
    pl_buffer_add_text(&text, node->inlined ? " (inlined)\n" : "\n");
    pl_function_labels_add_place(&place, labels, node->function);
    if (place.size) {
        pl_columns_add(&text, pl_buffer_bytes(&place), NAME_WIDTH);
        pl_buffer_add_byte(&text, '\n');
    }
    pl_buffer_add_text(&text, "total ");
    add_cost(drawing, &text, node->total, node->at_most);
    if (node->self) {
        pl_buffer_add_text(&text, "\nself ");
        add_cost(drawing, &text, node->self, false);
    }
    add_count(drawing, &text, node->count, node->own_count, pl_graph_node_each(node));
    if (node->cycle)
        pl_buffer_printf(&text, "\ncycle %u", node->cycle);
    drawing->has_counting |= node->counting != 0;

    pl_buffer_printf(drawing->out, "  n%u [", id);
    add_label(drawing->out, pl_buffer_bytes(&text));
    bool stands_out = drawing->style->chosen && pl_graph_is_chosen(drawing->style, node);
    pl_buffer_printf(drawing->out, ", fontsize=%.0f, fillcolor=\"0.07 %.2f 1\"%s];\n",
                     10 + 12 * sqrt(weight_of(drawing, node->self)), 0.05 + 0.6 * weight_of(drawing, node->total),
                     stands_out ? ", penwidth=3" : "");
    drawing->functions++;
}

static void draw_call(struct drawing *drawing, const struct pl_graph_call *call)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_add_byte(&text, ' ');
    add_cost(drawing, &text, call->cost, call->at_most);
    add_count(drawing, &text, call->count, 0, pl_graph_call_each(call));
    pl_buffer_add_text(&text, call->inlined ? "\ninlined" : "");
    pl_buffer_printf(drawing->out, "  n%u -> n%u [", call->caller, call->callee);
    add_label(drawing->out, pl_buffer_bytes(&text));
    pl_buffer_printf(drawing->out, ", penwidth=%.1f%s];\n", 1 + 4 * weight_of(drawing, call->cost),
                     call->inlined ? ", style=dashed" : "");
    drawing->calls++;
}

static bool is_chosen(const struct drawing *drawing, uint32_t node)
{
    return pl_graph_is_chosen(drawing->style, &drawing->graph->nodes.items[node]);
}

/* The chosen functions come first, and then their neighbours by the cost of the call. */
static void pick_functions(struct drawing *drawing)
{
    const struct pl_call_graph *graph = drawing->graph;
    const struct pl_graph_style *style = drawing->style;
    size_t room = style->rows ? style->rows : SIZE_MAX;
    for (uint32_t i = 0; i < graph->nodes.count && room; i++) {
        drawing->is_drawn[i] = is_chosen(drawing, i) && llabs(graph->nodes.items[i].total) >= drawing->least;
        room -= drawing->is_drawn[i];
    }
    for (size_t i = 0; style->chosen && i < graph->calls.count && room; i++) {
        const struct pl_graph_call *call = &graph->calls.items[i];
        uint32_t near = drawing->is_drawn[call->callee] ? call->callee : call->caller;
        uint32_t far = near == call->callee ? call->caller : call->callee;
        if (is_chosen(drawing, near) && drawing->is_drawn[near] && !drawing->is_drawn[far] &&
            llabs(call->cost) >= drawing->least) {
            drawing->is_drawn[far] = true;
            room--;
        }
    }
}

static void add_caption(const struct drawing *drawing)
{
    const struct pl_call_graph *graph = drawing->graph;
    PL_AUTO_BUFFER text = {0};
    pl_cost_add_header(&text, drawing->scale);
    text.size--; /* Its blank line. */
    pl_buffer_add_text(&text, graph->estimated ? PL_NOTE_ESTIMATED "\n" : "");
    pl_buffer_add_text(&text, drawing->has_bounds ? PL_NOTE_AT_MOST "\n" : "");
    pl_buffer_add_text(&text, drawing->has_counting ? PL_NOTE_COUNTING "\n" : "");
    if (drawing->functions < graph->nodes.count || drawing->calls < graph->calls.count)
        pl_buffer_printf(&text, "%zu of %zu functions and %zu of %zu edges: the costliest%s. -n 0 draws all%s.\n",
                         drawing->functions, graph->nodes.count, drawing->calls, graph->calls.count,
                         drawing->style->chosen ? " around those asked for" : "",
                         drawing->style->chosen ? " around them" : "");
    pl_buffer_add_text(drawing->out, "  ");
    add_label(drawing->out, pl_buffer_bytes(&text));
    pl_buffer_add_text(drawing->out, ";\n");
}

void pl_graphviz_write(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                       const struct pl_graph_style *style, int64_t least)
{
    PL_AUTO(pl_function_labels) labels = pl_function_labels_new(scale->profile);
    PL_AUTO_FREE bool *is_drawn = pl_alloc(graph->nodes.count, sizeof(*is_drawn));
    struct drawing drawing = {out, scale, graph, style, least, .is_drawn = is_drawn};
    pick_functions(&drawing);

    pl_buffer_add_text(out, "digraph calls {\n"
                            "  graph [fontname=\"sans-serif\", labelloc=t];\n"
                            "  node [fontname=\"sans-serif\", shape=box, style=filled];\n"
                            "  edge [fontname=\"sans-serif\", fontsize=10, color=gray35];\n");
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        if (is_drawn[i])
            draw_function(&drawing, labels, i);
    }
    size_t room = style->rows ? style->rows * CALLS_PER_FUNCTION : SIZE_MAX;
    for (size_t i = 0; i < graph->calls.count && drawing.calls < room; i++) {
        const struct pl_graph_call *call = &graph->calls.items[i];
        if (is_drawn[call->caller] && is_drawn[call->callee] && llabs(call->cost) >= least / SLIGHT_CALL_PARTS &&
            (is_chosen(&drawing, call->caller) || is_chosen(&drawing, call->callee)))
            draw_call(&drawing, call);
    }
    add_caption(&drawing);
    pl_buffer_add_text(out, "}\n");
}
