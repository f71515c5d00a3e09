#include "tui/layout.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/estimate.h"
#include "model/amount.h"
#include "report/info.h"

enum {
    NOTABLE_ONE_IN = 100,
    TAB_NAMES_FROM = 60, /* Columns. */
    /* Each part takes a row only while the page is left with so many. */
    ROWS_BESIDE_TABS = 1,
    ROWS_BESIDE_DETAILS = 3,
    ROWS_BESIDE_REST = 5,
};

static void draw_tabs(struct pl_viewer *viewer, const struct pl_area *area, const struct pl_viewer_page *const *pages)
{
    struct pl_pen pen = pl_pen_at(area, 0, PL_STYLE_PLAIN);
    for (size_t i = 0; pages[i]; i++) {
        bool is_open = pages[i] == viewer->page;
        pen.style = is_open ? PL_STYLE_REVERSE | PL_STYLE_BOLD : PL_STYLE_PLAIN;
        if (is_open || area->columns >= TAB_NAMES_FROM)
            pl_pen_printf(&pen, " %zu %s ", i + 1, pages[i]->name);
    }
    if (!viewer->scene)
        return;
    const struct pl_scale *scale = &viewer->scene->scale;
    PL_AUTO_BUFFER text = {0};
    pl_buffer_printf(&text, "  %s ", pl_profile_text(scale->profile, scale->metric->name));
    pl_amount_add_readable(&text, scale->profile, scale->metric, scale->total);
    if (viewer->thread || (scale->profile->threads.count > 1 && area->columns >= TAB_NAMES_FROM))
        pl_buffer_printf(&text, " · %s", viewer->thread ? pl_buffer_text(&viewer->thread_name) : "all threads");
    PL_AUTO_BUFFER spelt = {0};
    pen.style = PL_STYLE_PLAIN;
    pl_pen_pad(&pen, pen.end - pl_screen_spell(area->screen, &spelt, pl_buffer_bytes(&text)));
    pl_pen_write_as(&pen, PL_STYLE_BOLD, pl_buffer_bytes(&text));
}

static void draw_headline(struct pl_viewer *viewer, const struct pl_area *area)
{
    struct pl_pen pen = pl_pen_at(area, 0, PL_STYLE_HEAT | PL_STYLE_BOLD);
    if (viewer->activity)
        pl_pen_printf(&pen, "● %s%s  ", viewer->activity, viewer->is_paused ? ", view paused" : "");
    PL_AUTO_BUFFER text = {0};
    if (viewer->scene)
        pl_info_headline(&text, &viewer->scene->summary, &viewer->scene->whole->run);
    pl_pen_write_as(&pen, PL_STYLE_DIM, pl_buffer_bytes(&text));
}

/* What would mislead if it went unsaid. */
static void add_caveats(struct pl_buffer *out, const struct pl_viewer *viewer)
{
    const struct pl_scene *scene = viewer->scene;
    const struct pl_scale *scale = &scene->scale;
    if (pl_estimate_was_made(scene->whole))
        pl_buffer_add_text(out, "The profile holds no stacks, so paths are estimates. ");
    if (scene->whole->run.cut && !viewer->activity)
        pl_buffer_add_text(out, "The file ends early. ");
    /* The headline has these too, but at its end, where a narrow screen cuts it. */
    if (scene->summary.truncated > scene->summary.samples / NOTABLE_ONE_IN)
        pl_buffer_printf(out, "Truncated stacks: %" PRId64 ". ", scene->summary.truncated);
    if (scene->whole->run.lost > (uint64_t)scene->summary.samples / NOTABLE_ONE_IN)
        pl_buffer_printf(out, "Lost samples: %" PRIu64 ". ", scene->whole->run.lost);
    if (!isnan(pl_scale_kept(scale)))
        pl_buffer_printf(out, "The filters keep %.1f%%, and shares are of that. ", 100 * pl_scale_kept(scale));
    if (pl_scale_is_vague(scale))
        pl_buffer_add_text(out, "Few samples: mind the margins (±).");
}

static void draw_search(struct pl_viewer *viewer, const struct pl_area *area)
{
    const struct pl_scene *scene = viewer->scene;
    struct pl_pen pen = pl_pen_at(area, 0, PL_STYLE_BOLD);
    pl_pen_printf(&pen, "/");
    pl_pen_name(&pen, pl_buffer_bytes(&viewer->pattern), area->columns / 2);
    pl_pen_write_as(&pen, viewer->is_typing ? PL_STYLE_REVERSE : PL_STYLE_PLAIN, PL_LITERAL(" "));
    pen.style = viewer->pattern_error ? PL_STYLE_WARNING : PL_STYLE_PLAIN;
    if (viewer->pattern_error) {
        const char *message = viewer->pattern_error->message, *reason = strstr(message, "\" is no ");
        pl_pen_printf(&pen, " %s", reason ? reason + strlen("\" is ") : message);
    } else if (scene->matches && !scene->match_count) {
        pl_pen_printf(&pen, " no match");
    } else if (scene->matches) {
        pl_pen_printf(&pen, " %zu function%s, ", scene->match_count, scene->match_count == 1 ? "" : "s");
        pl_pen_cost_words(&pen, &scene->scale, "total", scene->matched);
    }
}

/* Leaves out those that don't fit whole. */
static void write_hints(struct pl_pen *pen, const char *hints)
{
    while (*hints) {
        const char *gap = strstr(hints, "  ");
        struct pl_bytes hint = pl_bytes_of(hints, gap ? (size_t)(gap - hints) : strlen(hints));
        size_t key_size = strcspn(hints, " ");
        PL_AUTO_BUFFER spelt = {0};
        if (pl_screen_spell(pen->screen, &spelt, hint) > pl_pen_room(pen))
            return;
        pl_pen_write_as(pen, PL_STYLE_BOLD, pl_bytes_take(hint, key_size));
        pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_skip(hint, key_size));
        pl_pen_pad(pen, pen->column + 2);
        hints = gap ? gap + 2 : "";
    }
}

static void draw_hints(const struct pl_viewer *viewer, const struct pl_area *area)
{
    struct pl_pen pen = pl_pen_at(area, 0, PL_STYLE_PLAIN);
    if (viewer->is_typing || viewer->overlay) {
        write_hints(&pen, viewer->is_typing ? "Enter go to the first match  Esc cancel" : viewer->overlay->hints);
        return;
    }
    write_hints(&pen, "? help  q quit");
    write_hints(&pen, viewer->pattern.size ? "n next match  N previous  Esc end the search" : viewer->page->hints);
    write_hints(&pen, "/ search  m metric  t thread");
}

/* Takes up to `wanted` rows from the top or the bottom of `body`, as long as `least` remain. */
static struct pl_area carve(struct pl_area *body, bool from_top, int wanted, int least)
{
    struct pl_area part = *body;
    part.rows = PL_MAX(PL_MIN(wanted, body->rows - least), 0);
    body->rows -= part.rows;
    if (from_top)
        body->top += part.rows;
    else
        part.top += body->rows;
    return part;
}

static void draw_rule(struct pl_viewer *viewer, const struct pl_area *area)
{
    struct pl_pen pen = pl_pen_at(area, 0, PL_STYLE_DIM);
    if (viewer->page->annotate)
        viewer->page->annotate(viewer, &pen);
    while (pl_pen_room(&pen))
        pl_pen_printf(&pen, "─");
}

static void draw_page(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *rule,
                      const struct pl_area *details)
{
    struct pl_scene *scene = viewer->scene;
    if (!scene)
        return;
    bool is_empty = !scene->scale.total && !pl_scene_graph(scene)->nodes.count;
    struct pl_pen pen = pl_pen_at(body, body->rows > 1, PL_STYLE_PLAIN);
    if (viewer->overlay) {
        viewer->overlay->draw(viewer, body, details);
    } else if (!is_empty) {
        viewer->page->draw(viewer, body, details);
        draw_rule(viewer, rule);
    } else if (viewer->activity && scene->whole->run.cut && !scene->whole->samples.count) {
        pl_pen_printf(&pen, "No samples yet.");
    } else {
        pl_pen_printf(&pen, "Nothing was sampled under this metric%s.", viewer->thread ? " in this thread" : "");
    }
}

void pl_layout_draw(struct pl_viewer *viewer, const struct pl_viewer_page *const *pages)
{
    struct pl_area body = {viewer->screen, 0, pl_screen_rows(viewer->screen), pl_screen_columns(viewer->screen)};
    PL_AUTO_BUFFER caveats = {0};
    if (viewer->scene)
        add_caveats(&caveats, viewer);
    bool is_roomy = body.rows > 2 * ROWS_BESIDE_REST, is_searching = viewer->is_typing || viewer->pattern.size;
    struct pl_area hints = carve(&body, false, 1, ROWS_BESIDE_DETAILS);
    struct pl_area search = carve(&body, false, is_searching, !viewer->is_typing);
    struct pl_area tabs = carve(&body, true, 1, ROWS_BESIDE_TABS);
    struct pl_area remark = carve(&body, false, viewer->remark && *viewer->remark, ROWS_BESIDE_REST);
    struct pl_area details = carve(&body, false, viewer->overlay ? 0 : 2, ROWS_BESIDE_DETAILS);
    struct pl_area headline = carve(&body, true, 1, ROWS_BESIDE_REST);
    struct pl_area warning = carve(&body, true, caveats.size > 0, ROWS_BESIDE_REST);
    struct pl_area rule = carve(&body, false, is_roomy && !viewer->overlay, ROWS_BESIDE_REST);

    draw_tabs(viewer, &tabs, pages);
    draw_headline(viewer, &headline);
    struct pl_pen pen = pl_pen_at(&warning, 0, PL_STYLE_WARNING);
    pl_pen_write(&pen, pl_buffer_bytes(&caveats));
    draw_page(viewer, &body, &rule, &details);
    pen = pl_pen_at(&remark, 0, PL_STYLE_WARNING);
    pl_pen_printf(&pen, "%s", viewer->remark ? viewer->remark : "");
    if (is_searching && viewer->scene)
        draw_search(viewer, &search);
    draw_hints(viewer, &hints);
}
