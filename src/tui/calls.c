/* One function between its callers and its callees, with the cost along each call. */
#include "model/amount.h"
#include "tui/page.h"

enum {
    NAME_WIDTH_LEAST = 30,
    COUNT_WIDTH = 14
};

struct row {
    const struct pl_graph_node *node;
    const struct pl_graph_call *call; /* NULL for the subject. */
    bool is_caller;
};

struct rows {
    PL_VEC(struct row) list;
    size_t subject;
};

static void rows_fini(struct rows *rows)
{
    free(rows->list.items);
}

/* The costliest calls are next to the subject on both sides, so that they are in sight together. Returns the row at
 * the cursor, or NULL if the subject has no cost. */
static const struct row *list_rows(struct pl_viewer *viewer, struct rows *rows, const struct pl_area *body)
{
    const struct pl_graph_node *subject = pl_viewer_subject(viewer, &viewer->calls.trail, body);
    if (!subject)
        return NULL;
    const struct pl_call_graph *graph = pl_scene_graph(viewer->scene);
    for (size_t i = subject->callers.count; i--;) {
        const struct pl_graph_call *call = &graph->calls.items[subject->callers.items[i]];
        PL_VEC_PUSH(&rows->list, (struct row){&graph->nodes.items[call->caller], call, true});
    }
    size_t at = rows->subject = PL_VEC_PUSH(&rows->list, (struct row){subject});
    for (size_t i = 0; i < subject->callees.count; i++) {
        const struct pl_graph_call *call = &graph->calls.items[subject->callees.items[i]];
        PL_VEC_PUSH(&rows->list, (struct row){&graph->nodes.items[call->callee], call});
    }
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.items[i];
        if (row->is_caller == viewer->calls.is_caller &&
            pl_scene_key(viewer->scene, row->node->function) == viewer->calls.function)
            at = i;
    }
    return &rows->list.items[viewer->calls.scroll.at = at];
}

static void draw_row(struct pl_viewer *viewer, struct pl_pen *pen, const struct row *row, enum pl_cost_form form,
                     bool with_counts)
{
    const struct pl_graph_call *call = row->call;
    pl_pen_cost(pen, &viewer->scene->scale, form, call ? call->cost : row->node->total);
    pl_pen_printf(pen, (call ? call->at_most : row->node->at_most) ? "≤" : " ");
    if (with_counts) {
        int64_t count = call ? call->count : row->node->count;
        PL_AUTO_BUFFER text = {0};
        if (count)
            pl_amount_add_count(&text, count);
        pl_pen_printf(pen, "%*s ", COUNT_WIDTH - 1, pl_buffer_text(&text));
    }
    pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_text(!call ? " ● " : row->is_caller ? " caller  " : " callee  "));
    if (pl_scene_matches(viewer->scene, row->node->function))
        pen->style |= PL_STYLE_UNDERLINE;
    pl_scene_write_function(viewer->scene, pen, row->node->function, call && !row->is_caller && call->inlined, 0);
    pen->style &= ~(unsigned)PL_STYLE_UNDERLINE;
    if (call && call->recursive)
        pl_pen_write_as(pen, PL_STYLE_DIM, PL_LITERAL("  (recursive)"));
    pl_pen_pad(pen, pen->end);
}

static void draw(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    __attribute__((cleanup(rows_fini))) struct rows rows = {0};
    const struct row *cursor = list_rows(viewer, &rows, body);
    if (!cursor)
        return;
    const struct pl_scale *scale = &viewer->scene->scale;
    struct pl_scroll *scroll = &viewer->calls.scroll;
    int room = body->columns - NAME_WIDTH_LEAST, headings = body->rows > 1;
    bool with_counts = pl_scene_graph(viewer->scene)->has_counts && room >= 2 * COUNT_WIDTH;
    enum pl_cost_form form = pl_cost_form_for(scale, PL_COST_MARGIN, 1, room - with_counts * COUNT_WIDTH);

    struct pl_pen pen = pl_pen_at(body, headings - 1, PL_STYLE_BOLD);
    size_t callers = rows.subject, callees = rows.list.count - rows.subject - 1;
    pl_pen_cost_heading(&pen, scale, form, "cost");
    pl_pen_printf(&pen, "%*s  %zu caller%s, %zu callee%s", with_counts * COUNT_WIDTH, with_counts ? "calls" : "",
                  callers, callers == 1 ? "" : "s", callees, callees == 1 ? "" : "s");

    if (!viewer->calls.function)
        scroll->top = rows.subject - PL_MIN(rows.subject, (size_t)body->rows / 2);
    size_t end = pl_scroll_fit(scroll, rows.list.count, body->rows - headings);
    for (size_t i = scroll->top; i < end; i++) {
        unsigned style = (i == scroll->at ? PL_STYLE_CURSOR : 0) | (i == rows.subject ? PL_STYLE_BOLD : 0);
        pen = pl_pen_at(body, (int)(i - scroll->top) + headings, style);
        draw_row(viewer, &pen, &rows.list.items[i], form, with_counts);
    }
    pl_viewer_describe(viewer, details, cursor->node);
}

static uint64_t function_at_cursor(struct pl_viewer *viewer)
{
    const pl_keys *trail = &viewer->calls.trail;
    __attribute__((cleanup(rows_fini))) struct rows rows = {0};
    const struct row *cursor = list_rows(viewer, &rows, NULL);
    return cursor ? pl_scene_key(viewer->scene, cursor->node->function) : trail->items[trail->count - 1];
}

static void point_at_subject(struct pl_viewer *viewer)
{
    viewer->calls.function = 0;
    viewer->calls.is_caller = false;
}

static void open_at(struct pl_viewer *viewer, uint64_t function)
{
    viewer->calls.trail.count = 0;
    PL_VEC_PUSH(&viewer->calls.trail, function);
    point_at_subject(viewer);
}

static bool press(struct pl_viewer *viewer, int key)
{
    __attribute__((cleanup(rows_fini))) struct rows rows = {0};
    const struct row *row = list_rows(viewer, &rows, NULL);
    if (key == PL_KEY_BACKSPACE || key == PL_KEY_ESCAPE) {
        point_at_subject(viewer);
        if (viewer->calls.trail.count > 1)
            viewer->calls.trail.count--;
        else
            pl_viewer_turn_to(viewer, &pl_table_page);
    } else if (row && key == PL_KEY_ENTER && row->call) {
        PL_VEC_PUSH(&viewer->calls.trail, pl_scene_key(viewer->scene, row->node->function));
        point_at_subject(viewer);
    } else if (row && key == PL_KEY_ENTER) {
        pl_viewer_turn_to(viewer, &pl_source_page);
    } else if (row && pl_scroll_press(&viewer->calls.scroll, key, rows.list.count)) {
        row = &rows.list.items[viewer->calls.scroll.at];
        viewer->calls.function = row->call ? pl_scene_key(viewer->scene, row->node->function) : 0;
        viewer->calls.is_caller = row->is_caller;
    } else {
        return false;
    }
    return true;
}

const struct pl_viewer_page pl_calls_page = {
    .name = "Calls",
    .hints = "↓↑ move  Enter follow  Esc back",
    .draw = draw,
    .press = press,
    .open = open_at,
    .function = function_at_cursor,
};
