#include "report/graph.h"

#include <math.h>

#include "model/amount.h"
#include "model/call_tree.h"
#include "report/function_label.h"

enum {
    COUNT_WIDTH_LEAST = 5,
    EACH_WIDTH = 9,
    CALL_INDENT = 4,
    INDENT_LIMIT = 40
};

struct page {
    struct pl_buffer *out;
    const struct pl_scale *scale;
    const struct pl_call_graph *graph;
    const struct pl_graph_style *style;
    const struct pl_function_labels *labels;
    int count_width;
    bool has_bounds, has_cut_lists, has_counting;
};

bool pl_graph_is_chosen(const struct pl_graph_style *style, const struct pl_graph_node *node)
{
    return !style->chosen || (pl_call_tree_is_function(node->function) && style->chosen[node->function]);
}

void pl_graph_add_count(struct pl_buffer *out, int64_t count, int64_t own_count)
{
    if (count || own_count)
        pl_amount_add_count(out, count);
    if (own_count) {
        pl_buffer_add_byte(out, '+');
        pl_amount_add_count(out, own_count);
    }
}

void pl_graph_add_each(struct pl_buffer *out, const struct pl_scale *scale, double cost)
{
    bool is_time =
        !scale->metric->decimals && !strcmp(pl_profile_text(scale->profile, scale->metric->unit), PL_UNIT_NANOSECONDS);
    if (is_time && cost >= 0.05 && cost < 9.95) /* Small functions take about this long. */
        pl_buffer_printf(out, "%.1f ns", cost);
    else if (fabs(cost) >= 1 && fabs(cost) < 0x1p63)
        pl_amount_add_readable(out, scale->profile, scale->metric, (int64_t)cost);
}

static size_t at_most(size_t count, size_t rows)
{
    return rows ? PL_MIN(count, rows) : count;
}

/* Fills `shown` with nodes, and returns how many there were to choose from. */
static size_t choose(const struct pl_call_graph *graph, const struct pl_graph_style *style, pl_ids *shown)
{
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        if (pl_graph_is_chosen(style, &graph->nodes.items[i]))
            PL_VEC_PUSH(shown, i);
    }
    size_t count = shown->count;
    shown->count = at_most(count, style->rows);
    return count;
}

/* A share of one function rests on that function's samples alone. */
static struct pl_scale scale_within(const struct pl_scale *scale, const struct pl_graph_node *node)
{
    return (struct pl_scale){scale->profile, scale->metric, node->total,
                             scale->draws * fabs(pl_scale_share(scale, node->total))};
}

static size_t room_after(const struct pl_graph_style *style, size_t taken)
{
    return style->width ? PL_MAX(style->width, taken) - taken : SIZE_MAX;
}

static int split_width(const struct page *page)
{
    return PL_COST_SHARE_WIDTH + (page->scale->metric->sampled ? PL_COST_MARGIN_WIDTH : 0);
}

static void add_cost(struct page *page, int64_t cost, bool is_bound)
{
    page->has_bounds |= is_bound;
    pl_buffer_add_text(page->out, is_bound ? "≤" : " ");
    pl_cost_add(page->out, page->scale, cost);
}

static void add_counts(const struct page *page, int64_t count, int64_t own_count, double cost)
{
    if (!page->graph->has_counts)
        return;
    PL_AUTO_BUFFER counts = {0};
    PL_AUTO_BUFFER each = {0};
    pl_graph_add_count(&counts, count, own_count);
    pl_graph_add_each(&each, page->scale, cost);
    pl_buffer_printf(page->out, " %*s %*s", page->count_width, pl_buffer_text(&counts), EACH_WIDTH,
                     pl_buffer_text(&each));
}

static size_t figures_width(const struct page *page)
{
    size_t counts = page->graph->has_counts ? page->count_width + EACH_WIDTH + 2 : 0;
    return 1 + pl_cost_width(page->scale) + split_width(page) + counts + 2;
}

static void add_calls(struct page *page, const struct pl_graph_node *node, bool callers)
{
    const struct pl_graph_calls *list = callers ? &node->callers : &node->callees;
    struct pl_scale within = scale_within(page->scale, node);
    size_t shown = at_most(list->count, page->style->rows);
    for (size_t i = 0; i < shown; i++) {
        const struct pl_graph_call *call = &page->graph->calls.items[list->items[i]];
        add_cost(page, call->cost, call->at_most);
        if (callers && call->outermost)
            pl_cost_add_share(page->out, &within, call->outermost);
        else
            pl_buffer_printf(page->out, "%*s", split_width(page), "");
        add_counts(page, call->count, 0, pl_graph_call_each(call));
        pl_buffer_add_text(page->out, callers ? "    ← " : "    → ");
        PL_AUTO_FREE char *marks =
            pl_sprintf("%s%s", call->inlined ? " (inlined)" : "", call->recursive ? " (recursive)" : "");
        pl_function_labels_add(page->out, page->labels,
                               page->graph->nodes.items[callers ? call->caller : call->callee].function, marks,
                               room_after(page->style, figures_width(page) + CALL_INDENT));
        pl_buffer_add_byte(page->out, '\n');
    }
    if (shown < list->count) {
        pl_buffer_printf(page->out, "%*s  %s and %zu more\n", (int)figures_width(page), "", callers ? "←" : "→",
                         list->count - shown);
        page->has_cut_lists = true;
    }
}

static void add_function(struct page *page, const struct pl_graph_node *node)
{
    struct pl_buffer *out = page->out;
    pl_buffer_add_byte(out, '\n');
    add_calls(page, node, true);
    pl_buffer_add_text(out, page->style->colour ? "\033[1m" : "");
    add_cost(page, node->total, node->at_most);
    pl_buffer_printf(out, "%*s", split_width(page), "");
    add_counts(page, node->count, node->own_count, pl_graph_node_each(node));
    pl_buffer_add_text(out, "  ");
    PL_AUTO_BUFFER marks = {0};
    pl_buffer_add_text(&marks, node->inlined ? " (inlined)" : "");
    if (node->cycle)
        pl_buffer_printf(&marks, " (cycle %u)", node->cycle);
    page->has_counting |= node->counting != 0;
    pl_function_labels_add(out, page->labels, node->function, pl_buffer_text(&marks),
                           room_after(page->style, figures_width(page)));
    pl_buffer_add_text(out, page->style->colour ? "\033[0m\n" : "\n");
    if (node->self) {
        add_cost(page, node->self, false);
        pl_buffer_printf(out, "%*s", split_width(page), "");
        add_counts(page, 0, 0, pl_graph_node_self_each(node));
        pl_buffer_printf(out, "  %*s(self)\n", CALL_INDENT, "");
    }
    add_calls(page, node, false);
}

/* No call is counted more often than its callee. */
static int widest_count(const struct pl_call_graph *graph)
{
    size_t width = COUNT_WIDTH_LEAST;
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        text.size = 0;
        pl_graph_add_count(&text, graph->nodes.items[i].count, graph->nodes.items[i].own_count);
        width = PL_MAX(width, text.size);
    }
    return (int)width;
}

static void add_header(struct pl_buffer *out, const struct pl_scale *scale, bool estimated)
{
    pl_cost_add_header(out, scale);
    if (estimated)
        pl_buffer_add_text(out, PL_NOTE_ESTIMATED "\n\n");
}

void pl_graph_text(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                   const struct pl_graph_style *style)
{
    PL_AUTO(pl_function_labels) labels = pl_function_labels_new(scale->profile);
    struct page page = {out, scale, graph, style, labels, .count_width = widest_count(graph)};
    PL_AUTO_IDS shown = {0};
    size_t count = choose(graph, style, &shown);

    add_header(out, scale, graph->estimated);
    pl_buffer_add_byte(out, ' ');
    pl_cost_add_heading(out, scale, "total");
    pl_buffer_printf(out, "%*s%*s", PL_COST_SHARE_WIDTH, "split%", split_width(&page) - PL_COST_SHARE_WIDTH, "");
    if (graph->has_counts)
        pl_buffer_printf(out, " %*s %*s", page.count_width, "calls", EACH_WIDTH, "per call");
    pl_buffer_add_text(out, "  function, ← callers, → callees\n");
    for (size_t i = 0; i < shown.count; i++)
        add_function(&page, &graph->nodes.items[shown.items[i]]);

    if (page.has_bounds)
        pl_buffer_add_text(out, "\n" PL_NOTE_AT_MOST "\n");
    if (page.has_counting)
        pl_buffer_add_text(out, "\n" PL_NOTE_COUNTING "\n");
    if (shown.count < count)
        pl_buffer_printf(out, "\n%zu of %zu functions; -n 0 shows all.\n", shown.count, count);
    else if (page.has_cut_lists)
        pl_buffer_add_text(out, "\n-n 0 shows all callers and callees.\n");
    if (!count)
        pl_buffer_add_text(out, "\nNothing was sampled under this metric.\n");
}

static void open_json(struct pl_json *json, const struct pl_scale *scale, bool estimated)
{
    pl_json_open(json, NULL, '{');
    pl_scale_json_fields(json, scale);
    pl_json_bool(json, "estimated", estimated);
}

static void close_json(struct pl_json *json, size_t left_out)
{
    pl_json_int(json, "left_out", (int64_t)left_out);
    pl_json_close(json, '}');
    pl_buffer_add_byte(json->out, '\n');
}

static void count_json(struct pl_json *json, const char *key, int64_t count, bool is_known)
{
    if (is_known)
        pl_json_int(json, key, count);
    else
        pl_json_null(json, key);
}

static void each_json(struct pl_json *json, const char *key, const struct pl_scale *scale, double cost, bool is_known)
{
    if (is_known)
        pl_json_double(json, key, cost / pow(10, scale->metric->decimals));
    else
        pl_json_null(json, key);
}

static void calls_json(struct pl_json *json, const struct pl_scale *scale, const struct pl_call_graph *graph,
                       const struct pl_graph_node *node, bool callers)
{
    const struct pl_graph_calls *list = callers ? &node->callers : &node->callees;
    struct pl_scale within = scale_within(scale, node);
    pl_json_open(json, callers ? "callers" : "callees", '[');
    for (size_t i = 0; i < list->count; i++) {
        const struct pl_graph_call *call = &graph->calls.items[list->items[i]];
        pl_json_open(json, NULL, '{');
        pl_function_json_fields(json, scale->profile,
                                graph->nodes.items[callers ? call->caller : call->callee].function);
        pl_json_bool(json, "inlined", call->inlined);
        pl_json_bool(json, "recursive", call->recursive);
        pl_cost_json(json, "total", scale, call->cost);
        pl_json_bool(json, "at_most", call->at_most);
        if (callers)
            pl_cost_json(json, "split", &within, call->outermost);
        count_json(json, "calls", call->count, call->count);
        each_json(json, "per_call", scale, pl_graph_call_each(call), call->count && !call->recursive);
        if (graph->has_stacks)
            pl_cost_json(json, "self", scale, call->self);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
}

void pl_graph_json(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                   const struct pl_graph_style *style)
{
    PL_AUTO_IDS shown = {0};
    size_t count = choose(graph, style, &shown);
    struct pl_json json = {.out = out};
    open_json(&json, scale, graph->estimated);
    pl_json_open(&json, "functions", '[');
    for (size_t i = 0; i < shown.count; i++) {
        const struct pl_graph_node *node = &graph->nodes.items[shown.items[i]];
        pl_json_open(&json, NULL, '{');
        pl_function_json_fields(&json, scale->profile, node->function);
        pl_json_bool(&json, "inlined", node->inlined);
        pl_cost_json(&json, "self", scale, node->self);
        pl_cost_json(&json, "total", scale, node->total);
        pl_json_bool(&json, "at_most", node->at_most);
        count_json(&json, "calls", node->count, node->count || node->own_count);
        count_json(&json, "recursive_calls", node->own_count, node->count || node->own_count);
        each_json(&json, "per_call", scale, pl_graph_node_each(node), node->count && !node->at_most);
        each_json(&json, "self_per_call", scale, pl_graph_node_self_each(node), node->count);
        count_json(&json, "cycle", node->cycle, node->cycle);
        calls_json(&json, scale, graph, node, true);
        calls_json(&json, scale, graph, node, false);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    close_json(&json, count - shown.count);
}

/* Returns its width. Past a limit, a number stands for more indentation, which would leave no room for names. */
static size_t add_indent(struct pl_buffer *out, const struct pl_outline *outline, uint32_t depth)
{
    size_t before = out->size;
    pl_buffer_printf(out, "  %*s", (int)PL_MIN(depth, (uint32_t)INDENT_LIMIT), "");
    if (depth > INDENT_LIMIT)
        pl_buffer_printf(out, "[%u] ", depth);
    size_t width = out->size - before;
    bool has_arrow = outline->bottom_up && depth;
    pl_buffer_add_text(out, has_arrow ? "← " : "");
    return width + (has_arrow ? 2 : 0);
}

void pl_outline_text(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_outline *outline,
                     const struct pl_graph_style *style)
{
    PL_AUTO(pl_function_labels) labels = pl_function_labels_new(scale->profile);
    add_header(out, scale, outline->estimated);
    pl_buffer_add_text(out, style->colour ? "\033[1m" : "");
    pl_cost_add_heading(out, scale, outline->bottom_up ? "cost" : "total");
    if (!outline->bottom_up)
        pl_cost_add_heading(out, scale, "self");
    pl_buffer_printf(out, "  function%s%s\n", outline->bottom_up ? ", ← callers" : "", style->colour ? "\033[0m" : "");
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct pl_outline_row *row = &outline->rows.items[i];
        pl_cost_add(out, scale, row->total);
        if (!outline->bottom_up && row->self)
            pl_cost_add(out, scale, row->self);
        else if (!outline->bottom_up)
            pl_buffer_printf(out, "%*s", (int)pl_cost_width(scale), "");
        size_t taken = (outline->bottom_up ? 1 : 2) * pl_cost_width(scale) + add_indent(out, outline, row->depth);
        PL_AUTO_BUFFER marks = {0};
        pl_buffer_add_text(&marks, row->inlined ? " (inlined)" : "");
        if (row->left_out)
            pl_buffer_printf(&marks, " (+%u)", row->left_out);
        pl_function_labels_add(out, labels, row->function, pl_buffer_text(&marks), room_after(style, taken));
        pl_buffer_add_byte(out, '\n');
    }
    if (outline->left_out)
        pl_buffer_printf(out, "\n%zu %s left out (+); -n, --min and --depth set the limits.\n", outline->left_out,
                         outline->left_out == 1 ? "branch is" : "branches are");
    else if (!outline->rows.count)
        pl_buffer_add_text(out, "\nNothing was sampled under this metric.\n");
}

void pl_outline_json(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_outline *outline)
{
    struct pl_json json = {.out = out};
    open_json(&json, scale, outline->estimated);
    pl_json_text(&json, "direction", outline->bottom_up ? "bottom-up" : "top-down");
    pl_json_open(&json, "rows", '[');
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct pl_outline_row *row = &outline->rows.items[i];
        pl_json_open(&json, NULL, '{');
        pl_json_int(&json, "depth", row->depth);
        pl_function_json_fields(&json, scale->profile, row->function);
        pl_json_bool(&json, "inlined", row->inlined);
        if (!outline->bottom_up)
            pl_cost_json(&json, "self", scale, row->self);
        pl_cost_json(&json, "total", scale, row->total);
        pl_json_int(&json, "left_out", row->left_out);
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    close_json(&json, outline->left_out);
}
