/* A function's source lines with their costs. */
#include "base/text.h"
#include "model/call_tree.h"
#include "source/listing.h"
#include "tui/page.h"

enum {
    CONTEXT = 30,
    TAB_WIDTH = 4,
    SHIFT_STEP = 8,
    SHIFT_LIMIT = 4096,
    TEXT_WIDTH_LEAST = 64,
    LINE_WIDTH = 5,
    NOTABLE_PARTS = 20, /* A line is hot from one part in this many of its function's cost. */
};

/* A line, or what stands before it. */
struct row {
    const struct pl_listed_line *line;
    enum {
        LINE,
        FILE_NAME,
        GAP
    } kind;
};

struct sheet {
    const struct pl_graph_node *subject;
    struct pl_listing *listing;
    PL_VEC(struct row) rows;
};

static void sheet_fini(struct sheet *sheet)
{
    free(sheet->rows.items);
    pl_listing_free(sheet->listing);
}

static const struct pl_line_cost *cost_of(const struct row *row)
{
    return row->kind == LINE ? row->line->cost : NULL;
}

static void list_rows(struct sheet *sheet)
{
    const struct pl_listed_line *lines = sheet->listing->lines.items;
    for (size_t i = 0; i < sheet->listing->lines.count; i++) {
        if (lines[i].source && (!i || lines[i].source != lines[i - 1].source))
            PL_VEC_PUSH(&sheet->rows, (struct row){&lines[i], FILE_NAME});
        else if (lines[i].source && lines[i].line != lines[i - 1].line + 1)
            PL_VEC_PUSH(&sheet->rows, (struct row){&lines[i], GAP});
        PL_VEC_PUSH(&sheet->rows, (struct row){&lines[i], LINE});
    }
}

/* Returns the row at the cursor, which starts on the costliest line; NULL if there are no rows. */
static const struct row *build_sheet(struct pl_viewer *viewer, struct sheet *sheet, const struct pl_area *body)
{
    struct pl_scene *scene = viewer->scene;
    sheet->subject = pl_viewer_subject(viewer, &viewer->source.trail, body);
    uint32_t function = sheet->subject ? sheet->subject->function : PL_CALL_UNKNOWN;
    const struct pl_function_cost *costs = pl_call_tree_is_function(function) ? pl_scene_lines(scene, function) : NULL;
    if (!costs)
        return NULL;
    sheet->listing = pl_listing_build(scene->whole, scene->finder, costs, CONTEXT);
    list_rows(sheet);
    if (!sheet->rows.count || !sheet->rows.items[0].line->source)
        return NULL;
    size_t *at = &viewer->source.scroll.at;
    int64_t most = INT64_MIN;
    for (size_t i = 0; !viewer->source.has_cursor && i < sheet->rows.count; i++) {
        const struct pl_line_cost *cost = cost_of(&sheet->rows.items[i]);
        if (cost && cost->total > most) {
            most = cost->total;
            *at = i;
        }
    }
    *at = PL_MIN(*at, sheet->rows.count - 1);
    return &sheet->rows.items[*at];
}

static void draw_file_name(const struct pl_scene *scene, struct pl_pen *pen, const struct pl_source_file *source)
{
    static const char *const warnings[] = {
        [PL_SOURCE_MISSING] = "not found; try --source-path: ",
        [PL_SOURCE_SAME] = "",
        [PL_SOURCE_UNCHECKED] = "",
        [PL_SOURCE_NEWER_THAN_PROGRAM] = "newer than the program, so lines may be off: ",
        [PL_SOURCE_NEWER_THAN_PROFILE] = "newer than the profile, so lines may be off: ",
        [PL_SOURCE_CHANGED] = "changed since the recording, so lines may be off: ",
    };
    pl_pen_write_as(pen, PL_STYLE_WARNING | PL_STYLE_BOLD, pl_bytes_text(warnings[source->state]));
    pen->style |= pen->style ? 0 : PL_STYLE_DIM;
    pl_pen_name(pen, source->path ? pl_bytes_text(source->path) : pl_profile_bytes(scene->whole, source->file),
                pen->end);
}

static void draw_code(struct pl_pen *pen, struct pl_bytes text, int shift)
{
    PL_AUTO_BUFFER shown = {0};
    for (int column = 0; text.size && column <= shift + pen->end;) {
        uint32_t character = pl_text_next(&text);
        for (int end = column + (character == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1); column < end; column++) {
            if (column >= shift)
                pl_text_add_character(&shown, character == '\t' ? ' ' : character);
        }
    }
    pl_pen_write(pen, pl_buffer_bytes(&shown));
}

static void draw_line(struct pl_viewer *viewer, struct pl_pen *pen, const struct sheet *sheet, const struct row *row,
                      enum pl_cost_form form)
{
    const struct pl_scale *scale = &viewer->scene->scale;
    const struct pl_line_cost *cost = cost_of(row);
    int width = pl_cost_form_width(scale, form);
    bool is_hot = cost && cost->total > 0 && cost->total >= sheet->subject->total / NOTABLE_PARTS;
    pen->style |= is_hot ? PL_STYLE_BOLD : 0;
    if (cost && cost->self)
        pl_pen_cost(pen, scale, form, cost->self);
    pl_pen_pad(pen, width);
    if (cost && cost->total)
        pl_pen_cost(pen, scale, form, cost->total);
    pl_pen_pad(pen, 2 * width + 1);
    pl_pen_write_as(pen, PL_STYLE_HEAT, is_hot ? PL_LITERAL("█") : PL_LITERAL(" "));
    if (row->kind == GAP || !row->line->source) {
        pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_text(row->kind == GAP ? "    …" : "      (no line is known)"));
        return;
    }
    PL_AUTO_FREE char *number = pl_sprintf("%*u ", LINE_WIDTH, row->line->line);
    pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_text(number));
    draw_code(pen, pl_source_line(row->line->source, row->line->line), viewer->source.shift);
}

static void draw_details(struct pl_viewer *viewer, const struct pl_area *details, const struct sheet *sheet,
                         const struct pl_line_cost *cost)
{
    const struct pl_scene *scene = viewer->scene;
    if (!cost) {
        pl_viewer_describe(viewer, details, sheet->subject);
        return;
    }
    struct pl_pen pen = pl_pen_at(details, 0, PL_STYLE_BOLD);
    pl_pen_printf(&pen, "line %u", cost->line);
    pen.style = PL_STYLE_PLAIN;
    for (size_t i = 0; i < cost->calls.count && pl_pen_room(&pen); i++) {
        pl_pen_printf(&pen, i ? ", " : " calls ");
        pl_pen_name(&pen, pl_call_tree_function_name(scene->whole, cost->calls.items[i].function), pen.end / 2);
        pl_pen_printf(&pen, " %.1f%%", 100 * pl_scale_share(&scene->scale, cost->calls.items[i].total));
    }
    pen = pl_pen_at(details, 1, PL_STYLE_PLAIN);
    pl_pen_cost_words(&pen, &scene->scale, "total", cost->total);
    pl_pen_cost_words(&pen, &scene->scale, "  self", cost->self);
}

static void explain_absence(struct pl_viewer *viewer, const struct pl_area *body, uint32_t function)
{
    const struct pl_profile *profile = viewer->scene->whole;
    bool is_real = pl_call_tree_is_function(function);
    const char *module =
        is_real ? pl_profile_text(profile, profile->modules.items[profile->functions.items[function].module].path) : "";
    struct pl_pen pen = pl_pen_at(body, 1, PL_STYLE_PLAIN);
    pl_pen_printf(&pen, "The profile has no source lines for this function.");
    if (!*module || *module == '[' || pl_profile_is_kernel(profile, function))
        return;
    pen = pl_pen_at(body, 2, PL_STYLE_PLAIN);
    pl_pen_printf(&pen, "Build it with -g, or install its debug information, and record again:");
    pen = pl_pen_at(body, 3, PL_STYLE_DIM);
    pl_pen_name(&pen, pl_bytes_text(module), pen.end);
}

static void draw(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    __attribute__((cleanup(sheet_fini))) struct sheet sheet = {0};
    const struct row *cursor = build_sheet(viewer, &sheet, body);
    if (!cursor && sheet.subject) {
        explain_absence(viewer, body, sheet.subject->function);
        pl_viewer_describe(viewer, details, sheet.subject);
    }
    if (!cursor)
        return;
    const struct pl_scale *scale = &viewer->scene->scale;
    struct pl_scroll *scroll = &viewer->source.scroll;
    enum pl_cost_form form = pl_cost_form_for(scale, PL_COST_AMOUNT, 2, body->columns - TEXT_WIDTH_LEAST);
    int headings = body->rows > 1;
    struct pl_pen pen = pl_pen_at(body, headings - 1, PL_STYLE_BOLD);
    pl_pen_cost_heading(&pen, scale, form, "self");
    pl_pen_cost_heading(&pen, scale, form, "total");
    pl_pen_pad(&pen, pen.column + 3);
    /* The file's own row may have scrolled away, and its warning must not. */
    const struct pl_source_file *source = cursor->line->source;
    if (source && source->state > PL_SOURCE_UNCHECKED)
        pl_pen_write_right(&pen, PL_STYLE_WARNING | PL_STYLE_BOLD, PL_LITERAL(" lines may be off"));
    pl_scene_write_function(viewer->scene, &pen, sheet.subject->function, sheet.subject->inlined, 0);

    if (!viewer->source.has_cursor)
        scroll->top = scroll->at - PL_MIN(scroll->at, (size_t)body->rows / 2);
    size_t end = pl_scroll_fit(scroll, sheet.rows.count, body->rows - headings);
    for (size_t i = scroll->top; i < end; i++) {
        const struct row *row = &sheet.rows.items[i];
        pen = pl_pen_at(body, (int)(i - scroll->top) + headings, row == cursor ? PL_STYLE_CURSOR : PL_STYLE_PLAIN);
        if (row->kind == FILE_NAME)
            draw_file_name(viewer->scene, &pen, row->line->source);
        else
            draw_line(viewer, &pen, &sheet, row, form);
        pl_pen_pad(&pen, pen.end);
    }
    draw_details(viewer, details, &sheet, cost_of(cursor));
}

static uint64_t function_at_cursor(struct pl_viewer *viewer)
{
    return viewer->source.trail.items[viewer->source.trail.count - 1];
}

static void start_afresh(struct pl_viewer *viewer)
{
    viewer->source.has_cursor = false;
    viewer->source.shift = 0;
}

static void open_at(struct pl_viewer *viewer, uint64_t function)
{
    viewer->source.trail.count = 0;
    PL_VEC_PUSH(&viewer->source.trail, function);
    start_afresh(viewer);
}

static bool press(struct pl_viewer *viewer, int key)
{
    __attribute__((cleanup(sheet_fini))) struct sheet sheet = {0};
    const struct row *row = build_sheet(viewer, &sheet, NULL);
    const struct pl_line_cost *cost = row ? cost_of(row) : NULL;
    if (key == PL_KEY_BACKSPACE || key == PL_KEY_ESCAPE) {
        start_afresh(viewer);
        if (viewer->source.trail.count > 1)
            viewer->source.trail.count--;
        else
            pl_viewer_turn_to(viewer, &pl_calls_page);
    } else if (key == PL_KEY_ENTER && cost && cost->calls.count) {
        PL_VEC_PUSH(&viewer->source.trail, pl_scene_key(viewer->scene, cost->calls.items[0].function));
        start_afresh(viewer);
    } else if (key == PL_KEY_LEFT) {
        viewer->source.shift = PL_MAX(viewer->source.shift - SHIFT_STEP, 0);
    } else if (key == PL_KEY_RIGHT) {
        viewer->source.shift = PL_MIN(viewer->source.shift + SHIFT_STEP, SHIFT_LIMIT);
    } else if (row && pl_scroll_press(&viewer->source.scroll, key, sheet.rows.count)) {
        viewer->source.has_cursor = true;
    } else {
        return false;
    }
    return true;
}

const struct pl_viewer_page pl_source_page = {
    .name = "Source",
    .hints = "←↓↑→ move  Enter callee  Esc back",
    .draw = draw,
    .press = press,
    .open = open_at,
    .function = function_at_cursor,
};
