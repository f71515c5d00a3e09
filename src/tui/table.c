/* Every function's self and total cost, as `top` has them. A search leaves only its matches. */
#include "model/call_tree.h"
#include "tui/page.h"

enum {
    BY_SELF,
    BY_TOTAL,
    BY_NAME,
    ORDERS
};
enum {
    NAME_WIDTH_LEAST = 24,
    NAME_WIDTH_WITH_PLACE = 36,
    PLACE_WIDTH = 26,
    NAME_WIDTH_MOST = 80
};

static int compare(const void *left, const void *right, void *context)
{
    const struct pl_viewer *viewer = context;
    const struct pl_graph_node *nodes = viewer->scene->graph->nodes.items;
    const struct pl_graph_node *a = &nodes[*(const uint32_t *)left], *b = &nodes[*(const uint32_t *)right];
    int by_self = PL_ORDER(b->self, a->self), by_total = PL_ORDER(b->total, a->total);
    int order = viewer->table.order == BY_TOTAL && by_total ? by_total : by_self ? by_self : by_total;
    if (order && viewer->table.order != BY_NAME)
        return order;
    int by_name = strcmp((const char *)pl_call_tree_function_name(viewer->scene->whole, a->function).data,
                         (const char *)pl_call_tree_function_name(viewer->scene->whole, b->function).data);
    return by_name ? by_name : order ? order : PL_ORDER(a->function, b->function);
}

/* Lists nodes of the graph, and puts the cursor on its function. */
static const struct pl_graph_node *list_rows(struct pl_viewer *viewer, pl_ids *rows)
{
    struct pl_scene *scene = viewer->scene;
    const struct pl_call_graph *graph = pl_scene_graph(scene);
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        if (!scene->matches || pl_scene_matches(scene, graph->nodes.items[i].function))
            PL_VEC_PUSH(rows, i);
    }
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof(*rows->items), compare, viewer);
    viewer->table.scroll.at = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (pl_scene_key(scene, graph->nodes.items[rows->items[i]].function) == viewer->table.function)
            viewer->table.scroll.at = i;
    }
    return graph->nodes.items;
}

static void draw(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    PL_AUTO_IDS rows = {0};
    const struct pl_graph_node *nodes = list_rows(viewer, &rows);
    const struct pl_scale *scale = &viewer->scene->scale;
    struct pl_scroll *scroll = &viewer->table.scroll;
    enum pl_cost_form form = pl_cost_form_for(scale, PL_COST_MARGIN, 2, body->columns - NAME_WIDTH_LEAST);
    int headings = body->rows > 1, room = body->columns - 2 * pl_cost_form_width(scale, form) - 2;
    int name_width = room >= NAME_WIDTH_WITH_PLACE + PLACE_WIDTH ? PL_MIN(room - PLACE_WIDTH, NAME_WIDTH_MOST) : room;

    struct pl_pen pen = pl_pen_at(body, headings - 1, PL_STYLE_BOLD);
    pl_pen_cost_heading(&pen, scale, form, viewer->table.order == BY_SELF ? "↓ self" : "self");
    pl_pen_cost_heading(&pen, scale, form, viewer->table.order == BY_TOTAL ? "↓ total" : "total");
    pl_pen_printf(&pen, "  %sfunction", viewer->table.order == BY_NAME ? "↓ " : "");
    pl_pen_pad(&pen, body->columns - room + name_width);
    pl_pen_write(&pen, PL_LITERAL("  where"));

    size_t end = pl_scroll_fit(scroll, rows.count, body->rows - headings);
    for (size_t i = scroll->top; i < end; i++) {
        const struct pl_graph_node *node = &nodes[rows.items[i]];
        pen = pl_pen_at(body, (int)(i - scroll->top) + headings, i == scroll->at ? PL_STYLE_CURSOR : PL_STYLE_PLAIN);
        pl_pen_cost(&pen, scale, form, node->self);
        pl_pen_cost(&pen, scale, form, node->total);
        pl_pen_printf(&pen, node->at_most ? "≤ " : "  ");
        pl_scene_write_function(viewer->scene, &pen, node->function, node->inlined, PL_MAX(name_width, 1));
        pl_pen_pad(&pen, pen.end);
    }
    if (rows.count)
        pl_viewer_describe(viewer, details, &nodes[rows.items[scroll->at]]);
}

static uint64_t function_at_cursor(struct pl_viewer *viewer)
{
    PL_AUTO_IDS rows = {0};
    const struct pl_graph_node *nodes = list_rows(viewer, &rows);
    return rows.count ? pl_scene_key(viewer->scene, nodes[rows.items[viewer->table.scroll.at]].function) : 0;
}

static void open_at(struct pl_viewer *viewer, uint64_t function)
{
    viewer->table.function = function;
}

static bool move(struct pl_viewer *viewer, int key)
{
    PL_AUTO_IDS rows = {0};
    const struct pl_graph_node *nodes = list_rows(viewer, &rows);
    if (!rows.count || !pl_scroll_press(&viewer->table.scroll, key, rows.count))
        return false;
    open_at(viewer, pl_scene_key(viewer->scene, nodes[rows.items[viewer->table.scroll.at]].function));
    return true;
}

static bool press(struct pl_viewer *viewer, int key)
{
    if (key == 's') {
        viewer->table.order = (viewer->table.order + 1) % ORDERS;
        open_at(viewer, 0);
    } else if (key == PL_KEY_ENTER) {
        pl_viewer_turn_to(viewer, &pl_calls_page);
    } else {
        return move(viewer, key);
    }
    return true;
}

static void seek(struct pl_viewer *viewer, int step)
{
    move(viewer, !step ? PL_KEY_HOME : step < 0 ? PL_KEY_UP : PL_KEY_DOWN);
}

const struct pl_viewer_page pl_table_page = {
    .name = "Table",
    .hints = "↓↑ move  Enter calls  s sort",
    .draw = draw,
    .press = press,
    .open = open_at,
    .function = function_at_cursor,
    .seek = seek,
};
