/* The flame graph, with its root at the top. */
#include <math.h>

#include "model/call_tree.h"
#include "tui/page.h"

/* The cursor starts at the end of the path that has at least this part of the whole. */
#define TRUNK_SHARE 0.5

struct flame {
    struct pl_viewer *viewer;
    const struct pl_boxes *boxes;
    const struct pl_box *items;
    uint32_t cursor, zoom;
};

/* The boxes of one row that are under the zoom. */
struct row {
    uint32_t first, end;
};

/* As far as the path still leads. */
static uint32_t follow(const struct flame *flame, const pl_keys *path)
{
    uint32_t box = 0;
    for (size_t i = 0; i < path->count; i++) {
        uint32_t child = flame->items[box].first_child, end = flame->items[box].end_child;
        while (child < end && pl_scene_key(flame->viewer->scene, flame->items[child].function) != path->items[i])
            child++;
        if (child == end)
            break;
        box = child;
    }
    return box;
}

static void remember(const struct flame *flame, uint32_t box, pl_keys *path)
{
    PL_VEC_RESIZE(path, flame->items[box].depth);
    for (; box; box = flame->items[box].parent)
        path->items[flame->items[box].depth - 1] = pl_scene_key(flame->viewer->scene, flame->items[box].function);
}

static struct flame flame_of(struct pl_viewer *viewer)
{
    const struct pl_boxes *boxes = pl_scene_boxes(viewer->scene, viewer->flame.by_name);
    struct flame flame = {viewer, boxes, boxes->items};
    flame.zoom = follow(&flame, &viewer->flame.zoom);
    if (viewer->flame.has_cursor) {
        flame.cursor = follow(&flame, &viewer->flame.cursor);
        return flame;
    }
    for (uint32_t child; (child = pl_boxes_widest_child(boxes, flame.cursor)) &&
                         flame.items[child].width >= flame.items[0].width * TRUNK_SHARE;)
        flame.cursor = child;
    return flame;
}

/* Zooms out as far as it takes to show the box. */
static void move_to(struct flame *flame, uint32_t box)
{
    if (!pl_boxes_is_within(flame->boxes, box, flame->zoom) && !pl_boxes_is_within(flame->boxes, flame->zoom, box))
        flame->zoom = 0;
    flame->viewer->flame.has_cursor = true;
    remember(flame, box, &flame->viewer->flame.cursor);
    remember(flame, flame->zoom, &flame->viewer->flame.zoom);
}

static struct row row_below(const struct flame *flame, struct row row)
{
    return (struct row){flame->items[row.first].first_child, flame->items[row.end - 1].end_child};
}

static uint32_t ancestor_at(const struct flame *flame, uint32_t box, size_t depth)
{
    while (flame->items[box].depth > depth)
        box = flame->items[box].parent;
    return box;
}

static int column_of(const struct flame *flame, double offset, int columns)
{
    const struct pl_box *zoom = &flame->items[flame->zoom];
    return zoom->width > 0 ? (int)lround(fmin(fmax((offset - zoom->start) / zoom->width, 0), 1) * columns) : 0;
}

/* Also notes its colour, for the legend. */
static unsigned style_of(const struct flame *flame, uint32_t id)
{
    const struct pl_scene *scene = flame->viewer->scene;
    const struct pl_box *box = &flame->items[id];
    if (id == flame->cursor)
        return PL_STYLE_CURSOR | PL_STYLE_BOLD;
    bool matches = pl_scene_matches(scene, box->function);
    if (!matches && (scene->matches || box->depth < flame->items[flame->zoom].depth))
        return PL_STYLE_DIM;
    enum pl_frame_kind kind = pl_frame_kind_of(scene->whole, scene->origins, box->function);
    flame->viewer->flame.kinds_shown |= 1U << kind;
    return ((box->depth % 2 ? PL_STYLE_FRAME_SHADED : PL_STYLE_FRAME) + kind) |
           (matches ? PL_STYLE_BOLD | PL_STYLE_UNDERLINE : 0);
}

static struct pl_bytes name_of(const struct flame *flame, uint32_t id)
{
    return id ? pl_call_tree_function_name(flame->viewer->scene->whole, flame->items[id].function) : PL_LITERAL("all");
}

static void draw_box(const struct flame *flame, const struct pl_area *body, int row, uint32_t id)
{
    const struct pl_box *box = &flame->items[id];
    struct pl_pen pen = pl_pen_at(body, row, PL_STYLE_PLAIN);
    if (id > flame->zoom && pen.end) {
        pen.column = column_of(flame, box->start, body->columns);
        pen.end = column_of(flame, box->start + box->width, body->columns);
    }
    if (id == flame->cursor && pen.column == pen.end) { /* However narrow, it must be seen. */
        pen.column = PL_MIN(pen.column, body->columns - 1);
        pen.end = pen.column + 1;
    }
    int width = pl_pen_room(&pen);
    if (!width)
        return;
    pen.style = style_of(flame, id);
    /* A box without a fill needs both its ends marked. */
    bool is_bare = !pl_screen_has_colour(body->screen) || pen.style == PL_STYLE_DIM;
    pl_pen_write(&pen, !is_bare ? PL_LITERAL("▏") : width > 1 ? PL_LITERAL("[") : PL_LITERAL("|"));
    if (is_bare)
        pl_pen_write_right(&pen, pen.style, PL_LITERAL("]"));
    if (pl_pen_room(&pen) > 1 || name_of(flame, id).size == 1)
        pl_pen_label(&pen, name_of(flame, id));
    PL_AUTO_FREE char *share = pl_sprintf("  %.1f%%", 100 * pl_scale_share(&flame->viewer->scene->scale, box->total));
    if (pl_pen_room(&pen) > (int)strlen(share))
        pl_pen_write(&pen, pl_bytes_text(share));
    pl_pen_pad(&pen, pen.end);
}

static bool shows_a_box(const struct flame *flame, struct row row, int columns)
{
    for (uint32_t id = row.first; id < row.end; id++) {
        const struct pl_box *box = &flame->items[id];
        if (column_of(flame, box->start, columns) < column_of(flame, box->start + box->width, columns))
            return true;
    }
    return false;
}

/* The number of rows that have something to see, the cursor included. */
static size_t count_rows(const struct flame *flame, int columns)
{
    size_t count = flame->items[flame->zoom].depth;
    for (struct row row = {flame->zoom, flame->zoom + 1}; shows_a_box(flame, row, columns); row = row_below(flame, row))
        count++;
    return PL_MAX(count, (size_t)flame->items[flame->cursor].depth + 1);
}

static void annotate(struct pl_viewer *viewer, struct pl_pen *rule)
{
    for (unsigned kind = PL_FRAME_OTHER; kind-- && pl_screen_has_colour(rule->screen);) {
        PL_AUTO_FREE char *words = pl_sprintf(" %s ", pl_frame_swatches[kind].words);
        if (viewer->flame.kinds_shown & 1U << kind)
            pl_pen_write_right(rule, PL_STYLE_FRAME + kind, pl_bytes_text(words));
    }
    if (viewer->flame.scroll.top || viewer->flame.rows_below)
        pl_pen_printf(rule, "── ↑%zu ↓%zu more rows ", viewer->flame.scroll.top, viewer->flame.rows_below);
}

static void draw_details(const struct flame *flame, const struct pl_area *details)
{
    const struct pl_scene *scene = flame->viewer->scene;
    const struct pl_box *box = &flame->items[flame->cursor];
    struct pl_pen pen = pl_pen_at(details, 0, PL_STYLE_BOLD);
    if (flame->cursor)
        pl_scene_write_function(scene, &pen, box->function, box->inlined, 0);
    else
        pl_pen_printf(&pen, "all  %s", pl_profile_text(scene->whole, scene->whole->run.command));

    pen = pl_pen_at(details, 1, PL_STYLE_PLAIN);
    pl_pen_cost_words(&pen, &scene->scale, "total", box->total);
    pl_pen_cost_words(&pen, &scene->scale, "  self", box->self);
}

static void draw(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    struct flame flame = flame_of(viewer);
    struct pl_scroll *scroll = &viewer->flame.scroll;
    size_t count = count_rows(&flame, body->columns), zoom_depth = flame.items[flame.zoom].depth;
    scroll->at = flame.items[flame.cursor].depth;
    if (!viewer->flame.has_cursor) /* What is under the trunk says more than the trunk. */
        scroll->top = scroll->at < (size_t)body->rows / 2 ? 0 : scroll->at - (size_t)body->rows / 2;
    size_t end = pl_scroll_fit(scroll, count, body->rows);
    viewer->flame.rows_below = count - end;
    viewer->flame.kinds_shown = 0;
    for (size_t depth = scroll->top; depth < PL_MIN(zoom_depth, end); depth++)
        draw_box(&flame, body, (int)(depth - scroll->top), ancestor_at(&flame, flame.zoom, depth));
    struct row row = {flame.zoom, flame.zoom + 1};
    for (size_t depth = zoom_depth; depth < end && row.first < row.end; depth++, row = row_below(&flame, row)) {
        for (uint32_t id = row.first; id < row.end && depth >= scroll->top; id++)
            draw_box(&flame, body, (int)(depth - scroll->top), id);
    }
    draw_box(&flame, body, (int)(scroll->at - scroll->top), flame.cursor);
    draw_details(&flame, details);
}

static uint32_t descend(const struct flame *flame, uint32_t box, size_t steps)
{
    size_t zoom_depth = flame->items[flame->zoom].depth, depth = flame->items[box].depth;
    if (depth < zoom_depth) {
        box = ancestor_at(flame, flame->zoom, depth + PL_MIN(steps, zoom_depth - depth));
        steps -= flame->items[box].depth - depth;
    }
    for (uint32_t child; steps && (child = pl_boxes_widest_child(flame->boxes, box)); steps--)
        box = child;
    return box;
}

static uint32_t neighbour(const struct flame *flame, int step)
{
    uint32_t id = flame->cursor + (uint32_t)step;
    bool is_beside = id < flame->boxes->count && flame->items[id].depth == flame->items[flame->cursor].depth;
    return is_beside && pl_boxes_is_within(flame->boxes, id, flame->zoom) ? id : flame->cursor;
}

static void zoom_to(struct flame *flame, uint32_t box)
{
    flame->zoom = box;
    flame->viewer->flame.scroll.top = flame->items[box].depth;
}

/* To the nearest caller that is wider: zooming to the others would change nothing. */
static void zoom_out(struct flame *flame)
{
    uint32_t box = flame->zoom;
    while (box && flame->items[box].width <= flame->items[flame->zoom].width)
        box = flame->items[box].parent;
    zoom_to(flame, box);
}

static bool press(struct pl_viewer *viewer, int key)
{
    struct flame flame = flame_of(viewer);
    struct pl_scroll rows = viewer->flame.scroll;
    size_t depth = rows.at = flame.items[flame.cursor].depth;
    uint32_t box = flame.cursor;
    if (pl_scroll_press(&rows, key, flame.boxes->count))
        box = rows.at < depth ? ancestor_at(&flame, box, rows.at) : descend(&flame, box, rows.at - depth);
    else if (key == PL_KEY_LEFT || key == PL_KEY_RIGHT)
        box = neighbour(&flame, key == PL_KEY_LEFT ? -1 : 1);
    else if (key == PL_KEY_ENTER)
        zoom_to(&flame, box);
    else if (key == PL_KEY_BACKSPACE)
        zoom_out(&flame);
    else if (key == PL_KEY_ESCAPE)
        zoom_to(&flame, 0);
    else if (key == 's')
        viewer->flame.by_name = !viewer->flame.by_name;
    else
        return false;
    move_to(&flame, box);
    return true;
}

static uint64_t function_at_cursor(struct pl_viewer *viewer)
{
    struct flame flame = flame_of(viewer);
    return pl_scene_key(viewer->scene, flame.items[flame.cursor].function);
}

static void open_at(struct pl_viewer *viewer, uint64_t function)
{
    if (!function || function == function_at_cursor(viewer))
        return;
    struct flame flame = flame_of(viewer);
    uint32_t widest = 0;
    for (uint32_t id = 1; id < flame.boxes->count; id++) {
        if (pl_scene_key(viewer->scene, flame.items[id].function) == function &&
            (!widest || flame.items[id].width > flame.items[widest].width))
            widest = id;
    }
    if (widest)
        move_to(&flame, widest);
}

static int widest_first(const void *left, const void *right, void *context)
{
    const struct pl_box *items = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return items[a].width > items[b].width ? -1 : items[a].width < items[b].width ? 1 : PL_ORDER(a, b);
}

static void seek(struct pl_viewer *viewer, int step)
{
    struct flame flame = flame_of(viewer);
    PL_AUTO_IDS matches = {0};
    for (uint32_t id = 1; id < flame.boxes->count; id++) {
        if (pl_scene_matches(viewer->scene, flame.items[id].function))
            PL_VEC_PUSH(&matches, id);
    }
    if (!matches.count)
        return;
    qsort_r(matches.items, matches.count, sizeof(*matches.items), widest_first, (void *)flame.items);
    size_t next = 0;
    for (size_t i = 0; step && i < matches.count; i++)
        next = matches.items[i] == flame.cursor ? (i + matches.count + (size_t)step) % matches.count : next;
    move_to(&flame, matches.items[next]);
}

const struct pl_viewer_page pl_flame_page = {
    .name = "Flame",
    .hints = "←↓↑→ move  Enter zoom  Esc unzoom",
    .draw = draw,
    .annotate = annotate,
    .press = press,
    .open = open_at,
    .function = function_at_cursor,
    .seek = seek,
};
