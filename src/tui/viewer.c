#include "tui/viewer.h"

#include "tui/layout.h"

static const struct pl_viewer_page *const pages[] = {&pl_flame_page, &pl_table_page, &pl_calls_page, &pl_source_page,
                                                     NULL};
enum {
    PAGE_COUNT = PL_COUNT(pages) - 1
};

struct pl_viewer *pl_viewer_new(struct pl_screen *screen, const char *own, const char *const *source_folders)
{
    struct pl_viewer *viewer = PL_NEW(struct pl_viewer);
    *viewer = (struct pl_viewer){.screen = screen, .own = own, .source_folders = source_folders, .page = pages[0]};
    return viewer;
}

void pl_viewer_free(struct pl_viewer *viewer)
{
    if (!viewer)
        return;
    pl_scene_free(viewer->scene);
    pl_buffer_fini(&viewer->thread_name);
    pl_buffer_fini(&viewer->pattern);
    pl_error_free(viewer->pattern_error);
    free(viewer->metric);
    free(viewer->activity);
    free(viewer->remark);
    free(viewer->flame.cursor.items);
    free(viewer->flame.zoom.items);
    free(viewer->calls.trail.items);
    free(viewer->source.trail.items);
    free(viewer);
}

static void search(struct pl_viewer *viewer)
{
    pl_error_free(viewer->pattern_error);
    viewer->pattern_error = pl_scene_search(viewer->scene, pl_buffer_text(&viewer->pattern));
}

static void choose(struct pl_viewer *viewer, const struct pl_metric *fallback)
{
    const struct pl_metric *metric =
        viewer->metric ? pl_profile_find_metric(viewer->scene->whole, viewer->metric) : NULL;
    pl_scene_choose(viewer->scene, metric ? metric : fallback, viewer->thread);
    search(viewer);
}

void pl_viewer_choose(struct pl_viewer *viewer)
{
    choose(viewer, viewer->scene->chosen);
}

struct pl_error *pl_viewer_show(struct pl_viewer *viewer, struct pl_profile *profile, const struct pl_metric *metric)
{
    struct pl_scene *scene;
    PL_TRY(pl_scene_new(profile, viewer->own, viewer->source_folders, &scene));
    pl_scene_free(viewer->scene);
    viewer->scene = scene;
    choose(viewer, metric);
    return NULL;
}

void pl_viewer_set_live(struct pl_viewer *viewer, const char *activity, const char *remark)
{
    free(viewer->activity);
    free(viewer->remark);
    viewer->activity = pl_strdup(activity);
    viewer->remark = pl_strdup(remark);
}

bool pl_viewer_is_paused(const struct pl_viewer *viewer)
{
    return viewer->is_paused;
}

bool pl_viewer_draw(struct pl_viewer *viewer)
{
    if (!pl_screen_begin(viewer->screen))
        return false;
    pl_layout_draw(viewer, pages);
    pl_screen_finish(viewer->screen);
    return true;
}

void pl_viewer_turn_to(struct pl_viewer *viewer, const struct pl_viewer_page *page)
{
    viewer->has_moved |= page == &pl_calls_page || page == &pl_source_page;
    if (page != viewer->page)
        page->open(viewer, viewer->has_moved ? viewer->page->function(viewer) : 0);
    viewer->page = page;
}

const struct pl_graph_node *pl_viewer_subject(struct pl_viewer *viewer, const pl_keys *trail,
                                              const struct pl_area *body)
{
    const struct pl_call_graph *graph = pl_scene_graph(viewer->scene);
    uint64_t key = trail->items[trail->count - 1];
    const struct pl_graph_node *node = key ? pl_scene_node(viewer->scene, key) : graph->nodes.items;
    if (!node && body) {
        struct pl_pen pen = pl_pen_at(body, body->rows > 1, PL_STYLE_PLAIN);
        pl_pen_printf(&pen, "The function has no cost under this metric and thread.");
    }
    return node;
}

void pl_viewer_describe(struct pl_viewer *viewer, const struct pl_area *details, const struct pl_graph_node *node)
{
    struct pl_pen pen = pl_pen_at(details, 0, PL_STYLE_BOLD);
    pl_scene_write_function(viewer->scene, &pen, node->function, node->inlined, 0);
    pen = pl_pen_at(details, 1, PL_STYLE_PLAIN);
    pl_pen_cost_words(&pen, &viewer->scene->scale, node->at_most ? "total at most" : "total", node->total);
    pl_pen_cost_words(&pen, &viewer->scene->scale, "  self", node->self);
}

/* Through the matching functions, from the largest total down. */
static void seek_function(struct pl_viewer *viewer, int step)
{
    struct pl_scene *scene = viewer->scene;
    const struct pl_call_graph *graph = pl_scene_graph(scene);
    const struct pl_graph_node *from = step ? pl_scene_node(scene, viewer->page->function(viewer)) : NULL;
    size_t count = graph->nodes.count, at = from ? (size_t)(from - graph->nodes.items) : count - 1;
    for (size_t tries = 0; tries < count; tries++) {
        at = (at + (step < 0 ? count - 1 : 1)) % count;
        if (pl_scene_matches(scene, graph->nodes.items[at].function)) {
            viewer->page->open(viewer, pl_scene_key(scene, graph->nodes.items[at].function));
            return;
        }
    }
}

static void seek(struct pl_viewer *viewer, int step)
{
    if (!viewer->scene->matches)
        return;
    viewer->has_moved = true;
    (viewer->page->seek ? viewer->page->seek : seek_function)(viewer, step);
}

static void type(struct pl_viewer *viewer, int key)
{
    struct pl_buffer *pattern = &viewer->pattern;
    if (key == PL_KEY_ENTER) {
        viewer->is_typing = viewer->pattern_error;
        seek(viewer, 0);
        return;
    }
    viewer->is_typing = key != PL_KEY_ESCAPE && (key != PL_KEY_BACKSPACE || pattern->size);
    if (key == PL_KEY_ESCAPE || key == PL_KEY_ERASE_ALL) {
        pattern->size = 0;
    } else if (key == PL_KEY_BACKSPACE) {
        while (pattern->size && (pattern->data[--pattern->size] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= UINT8_MAX) {
        pl_buffer_add_byte(pattern, (uint8_t)key);
    }
    search(viewer);
}

static int without_aliases(int key)
{
    static const char letters[] = "kjhl gG";
    static const int keys[] = {PL_KEY_UP,        PL_KEY_DOWN, PL_KEY_LEFT, PL_KEY_RIGHT,
                               PL_KEY_PAGE_DOWN, PL_KEY_HOME, PL_KEY_END};
    const char *letter = key > 0 && key <= INT8_MAX ? strchr(letters, key) : NULL;
    return letter ? keys[letter - letters] : key;
}

static const struct pl_viewer_page *page_for(const struct pl_viewer *viewer, int key)
{
    size_t now = 0;
    while (pages[now] != viewer->page)
        now++;
    if (key == PL_KEY_TAB || key == PL_KEY_BACK_TAB)
        return pages[(now + (key == PL_KEY_TAB ? 1 : PAGE_COUNT - 1)) % PAGE_COUNT];
    return key >= '1' && key < '1' + PAGE_COUNT ? pages[key - '1'] : NULL;
}

static void press(struct pl_viewer *viewer, int key)
{
    const struct pl_viewer_page *page = page_for(viewer, key);
    const struct pl_viewer_page *overlay = key == '?'   ? &pl_help_page
                                           : key == 'm' ? &pl_metrics_page
                                           : key == 't' ? &pl_threads_page
                                                        : NULL;
    if (overlay && overlay != viewer->overlay) {
        viewer->overlay = overlay;
        overlay->open(viewer, 0);
    } else if (page) {
        viewer->overlay = NULL;
        pl_viewer_turn_to(viewer, page);
    } else if (key == '/' || (key == PL_KEY_ESCAPE && viewer->pattern.size && !viewer->overlay)) {
        type(viewer, PL_KEY_ESCAPE);
        viewer->overlay = NULL;
        viewer->is_typing = key == '/';
    } else if (viewer->overlay) {
        if (!viewer->overlay->press(viewer, key))
            viewer->overlay = NULL;
    } else if (key == 'n' || key == 'N') {
        seek(viewer, key == 'n' ? 1 : -1);
    } else if (viewer->page->press(viewer, key)) {
        viewer->has_moved = true;
    }
}

enum pl_viewer_wish pl_viewer_take_keys(struct pl_viewer *viewer)
{
    for (int key; (key = pl_screen_next_key(viewer->screen)) != PL_KEY_NONE;) {
        if (key == PL_KEY_REDRAW || key == PL_KEY_OTHER)
            continue;
        if (viewer->is_typing)
            type(viewer, key);
        else if (key == 'q' && !viewer->overlay)
            return PL_VIEWER_QUIT;
        else if (key == 'o' && viewer->activity)
            return PL_VIEWER_OUTPUT;
        else if (key == 'p' && viewer->activity)
            viewer->is_paused = !viewer->is_paused;
        else if (viewer->scene)
            press(viewer, without_aliases(key));
    }
    return PL_VIEWER_STAY;
}
