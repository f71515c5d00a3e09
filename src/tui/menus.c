/* What lies over a page: the lists of metrics and of threads, and the help. */
#include "analysis/metric.h"
#include "model/amount.h"
#include "tui/page.h"

enum {
    METRIC_WIDTH = 16,
    AMOUNT_WIDTH = 14,
    NAME_WIDTH_LEAST = 30,
    KEYS_WIDTH = 22
};

static size_t begin_list(struct pl_viewer *viewer, const struct pl_area *body, const char *title, size_t count)
{
    struct pl_pen pen = pl_pen_at(body, body->rows > 1 ? 0 : -1, PL_STYLE_BOLD);
    pl_pen_printf(&pen, " %s", title);
    return pl_scroll_fit(&viewer->menu.scroll, count, body->rows - 1);
}

static struct pl_pen pen_for(const struct pl_viewer *viewer, const struct pl_area *body, size_t row)
{
    return pl_pen_at(body, (int)(row - viewer->menu.scroll.top) + (body->rows > 1),
                     row == viewer->menu.scroll.at ? PL_STYLE_CURSOR : PL_STYLE_PLAIN);
}

static const char *meaning_of(const struct pl_profile *profile, const struct pl_metric *metric)
{
    static const char *const meanings[][2] = {
        {PL_METRIC_CPU, "time on a CPU"},
        {PL_METRIC_WAIT, "time blocked, or queued for a CPU"},
        {PL_METRIC_WALL, "running and waiting together"},
        {PL_METRIC_HELD, "waits for a lock, under its holder's stack"},
        {PL_METRIC_IDLE, "threads that had no work"},
    };
    for (size_t i = 0; i < PL_COUNT(meanings) && pl_profile_has_waits(profile); i++) {
        if (!strcmp(pl_profile_text(profile, metric->name), meanings[i][0]))
            return meanings[i][1];
    }
    return "";
}

static void draw_metrics(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    (void)details;
    const struct pl_profile *profile = viewer->scene->whole;
    size_t end = begin_list(viewer, body, "Choose a metric", profile->metrics.count);
    for (size_t i = viewer->menu.scroll.top; i < end; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        PL_AUTO_BUFFER amount = {0};
        pl_amount_add_readable(&amount, profile, metric, pl_metric_total(profile, metric));
        struct pl_pen pen = pen_for(viewer, body, i);
        pl_pen_printf(&pen, " %s %s", metric == viewer->scene->chosen ? "●" : " ",
                      pl_profile_text(profile, metric->name));
        pl_pen_pad(&pen, METRIC_WIDTH);
        pl_pen_printf(&pen, " %*s   ", AMOUNT_WIDTH, pl_buffer_text(&amount));
        pl_pen_write_as(&pen, PL_STYLE_DIM, pl_bytes_text(meaning_of(profile, metric)));
        pl_pen_pad(&pen, pen.end);
    }
}

static bool press_in_metrics(struct pl_viewer *viewer, int key)
{
    const struct pl_profile *profile = viewer->scene->whole;
    if (key != PL_KEY_ENTER)
        return pl_scroll_press(&viewer->menu.scroll, key, profile->metrics.count);
    size_t at = PL_MIN(viewer->menu.scroll.at, profile->metrics.count - 1);
    free(viewer->metric);
    viewer->metric = pl_strdup(pl_profile_text(profile, profile->metrics.items[at].name));
    viewer->overlay = NULL;
    pl_viewer_choose(viewer);
    return true;
}

static void open_metrics(struct pl_viewer *viewer, uint64_t function)
{
    (void)function;
    viewer->menu.scroll.at = (size_t)(viewer->scene->chosen - viewer->scene->whole->metrics.items);
}

const struct pl_viewer_page pl_metrics_page = {
    .hints = "↓↑ move  Enter choose  Esc cancel",
    .draw = draw_metrics,
    .press = press_in_metrics,
    .open = open_metrics,
};

/* Row 0 is all of them. In a live view the order changes under the cursor. */
static void find_thread(struct pl_viewer *viewer)
{
    viewer->menu.scroll.at = 0;
    for (size_t i = 0; i < viewer->scene->threads.count; i++) {
        if (viewer->scene->threads.items[i].key == viewer->menu.choice)
            viewer->menu.scroll.at = i + 1;
    }
}

static void draw_threads(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    (void)details;
    const struct pl_scene *scene = viewer->scene;
    struct pl_scale scale = pl_scale_of(scene->whole, scene->chosen);
    enum pl_cost_form form = pl_cost_form_for(&scale, PL_COST_MARGIN, 1, body->columns - NAME_WIDTH_LEAST);
    find_thread(viewer);
    const char *title = scene->whole->threads.count > 1 ? "Choose a thread" : "The profile doesn't tell threads apart";
    size_t end = begin_list(viewer, body, title, scene->threads.count + 1);
    for (size_t i = viewer->menu.scroll.top; i < end; i++) {
        struct pl_scene_thread thread = i ? scene->threads.items[i - 1] : (struct pl_scene_thread){.cost = scale.total};
        const struct pl_thread *row = &scene->whole->threads.items[thread.row];
        struct pl_pen pen = pen_for(viewer, body, i);
        pl_pen_printf(&pen, thread.key == viewer->thread ? " ●" : "  ");
        pl_pen_cost(&pen, &scale, form, thread.cost);
        PL_AUTO_BUFFER text = {0};
        pl_buffer_add_text(&text, i ? "  " : "  all threads");
        if (i)
            pl_scene_add_thread_name(scene, &text, thread.row);
        pl_pen_write(&pen, pl_buffer_bytes(&text));
        if (row->pid && row->pid != row->tid) {
            PL_AUTO_FREE char *process =
                pl_sprintf("  of %s %u", pl_profile_text(scene->whole, row->process_name), row->pid);
            pl_pen_write_as(&pen, PL_STYLE_DIM, pl_bytes_text(process));
        }
        pl_pen_pad(&pen, pen.end);
    }
}

static bool press_in_threads(struct pl_viewer *viewer, int key)
{
    const struct pl_scene *scene = viewer->scene;
    find_thread(viewer);
    if (key != PL_KEY_ENTER && !pl_scroll_press(&viewer->menu.scroll, key, scene->threads.count + 1))
        return false;
    size_t at = viewer->menu.scroll.at;
    viewer->menu.choice = at ? scene->threads.items[at - 1].key : 0;
    if (key != PL_KEY_ENTER)
        return true;
    viewer->thread = viewer->menu.choice;
    viewer->thread_name.size = 0;
    if (at)
        pl_scene_add_thread_name(scene, &viewer->thread_name, scene->threads.items[at - 1].row);
    viewer->overlay = NULL;
    pl_viewer_choose(viewer);
    return true;
}

static void open_threads(struct pl_viewer *viewer, uint64_t function)
{
    (void)function;
    viewer->menu.choice = viewer->thread;
}

const struct pl_viewer_page pl_threads_page = {
    .hints = "↓↑ move  Enter choose  Esc cancel",
    .draw = draw_threads,
    .press = press_in_threads,
    .open = open_threads,
};

static const struct {
    const char *keys, *words;
    bool is_live;
} help[] = {
    {"1 2 3 4, Tab", "flame graph, table, callers and callees, source"},
    {"arrows, h j k l", "move; also PgUp, PgDn, Home or g, End or G"},
    {"Enter", "zoom in on a box; elsewhere, follow a function"},
    {"Backspace, Esc", "go back a step; Esc ends a search, or all zoom"},
    {"/", "search by regular expression, file=... or module=..."},
    {"n N", "next and previous match"},
    {"s", "sort the flame graph or the table another way"},
    {"m", "choose the metric, such as cpu or wait"},
    {"t", "choose a thread"},
    {"p", "pause the view; the recording goes on", true},
    {"o", "see the command's output, and type; Ctrl-] returns", true},
    {"Ctrl-C", "interrupt the command, or end the recording", true},
    {"q", "quit"},
    {"", ""},
    {"self", "the cost of a function's own code"},
    {"total", "that, and all that it calls"},
    {"±", "the margin of a share, at 95% confidence"},
    {"a box", "one call path: as wide as its total, under its caller"},
};

static size_t count_help(const struct pl_viewer *viewer)
{
    size_t count = 0;
    for (size_t i = 0; i < PL_COUNT(help); i++)
        count += !help[i].is_live || viewer->activity;
    return count;
}

static void draw_help(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details)
{
    (void)details;
    struct pl_scroll *scroll = &viewer->menu.scroll;
    size_t count = count_help(viewer);
    scroll->page = (size_t)body->rows;
    scroll->at = PL_MIN(scroll->at, count - PL_MIN(count, scroll->page));
    for (size_t i = 0, row = 0; i < PL_COUNT(help); i++) {
        if (help[i].is_live && !viewer->activity)
            continue;
        struct pl_pen pen = pl_pen_at(body, (int)row++ - (int)scroll->at, PL_STYLE_BOLD);
        pl_pen_printf(&pen, " %s ", help[i].keys);
        pl_pen_pad(&pen, PL_MIN(KEYS_WIDTH, body->columns / 4));
        pl_pen_write_as(&pen, PL_STYLE_PLAIN, pl_bytes_text(help[i].words));
    }
}

static bool press_in_help(struct pl_viewer *viewer, int key)
{
    return pl_scroll_press(&viewer->menu.scroll, key, count_help(viewer));
}

static void open_help(struct pl_viewer *viewer, uint64_t function)
{
    (void)function;
    viewer->menu.scroll.at = 0;
}

const struct pl_viewer_page pl_help_page = {
    .hints = "Esc close  ↓↑ scroll",
    .draw = draw_help,
    .press = press_in_help,
    .open = open_help,
};
