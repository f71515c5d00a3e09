/* The viewer's pages, and the state that they share. For src/tui alone. */
#pragma once

#include "tui/scene.h"

typedef PL_VEC(uint64_t) pl_keys;

struct pl_viewer {
    struct pl_screen *screen;
    const char *own;
    const char *const *source_folders;
    struct pl_scene *scene; /* NULL until there is a profile. No page is called without one. */
    const struct pl_viewer_page *page;
    const struct pl_viewer_page *overlay; /* Over the page, or NULL. */
    bool has_moved;                       /* The user has chosen a function, so it stays chosen from page to page. */

    char *metric;    /* The name of the one that the user chose, or NULL. */
    uint64_t thread; /* Or 0 for all. */
    struct pl_buffer thread_name;
    struct pl_buffer pattern;
    struct pl_error *pattern_error;
    bool is_typing;

    char *activity, *remark; /* NULL unless the view is live. */
    bool is_paused;

    struct {
        pl_keys cursor, zoom; /* Paths from the root. */
        bool has_cursor, by_name;
        struct pl_scroll scroll;
        size_t rows_below; /* These two are of the last picture. */
        unsigned kinds_shown;
    } flame;
    struct {
        uint64_t function; /* Or 0 for the first row. */
        size_t order;
        struct pl_scroll scroll;
    } table;
    struct {
        pl_keys trail; /* The last is the subject. */
        uint64_t function;
        bool is_caller;
        struct pl_scroll scroll;
    } calls;
    struct {
        pl_keys trail;
        bool has_cursor;
        int shift; /* Columns hidden on the left. */
        struct pl_scroll scroll;
    } source;
    struct {
        uint64_t choice;
        struct pl_scroll scroll;
    } menu;
};

struct pl_viewer_page {
    const char *name;
    const char *hints; /* For the last row: "KEY words", with two spaces between, the most needed first. */
    /* `details` is two rows about what the cursor is on, or fewer on a small screen. */
    void (*draw)(struct pl_viewer *viewer, const struct pl_area *body, const struct pl_area *details);
    void (*annotate)(struct pl_viewer *viewer, struct pl_pen *rule); /* On the line between those two; or NULL. */
    bool (*press)(struct pl_viewer *viewer, int key);                /* Whether the key is one of the page's. */
    void (*open)(struct pl_viewer *viewer, uint64_t function);
    /* Overlays have neither. The first gives the key of the function at the cursor, or 0. Without the second, which
     * moves by -1 or 1 matches or with 0 to the first, the page is opened at each matching function. */
    uint64_t (*function)(struct pl_viewer *viewer);
    void (*seek)(struct pl_viewer *viewer, int step);
};

extern const struct pl_viewer_page pl_flame_page, pl_table_page, pl_calls_page, pl_source_page, pl_metrics_page,
    pl_threads_page, pl_help_page;

/* After a change of `metric` or `thread`. */
void pl_viewer_choose(struct pl_viewer *viewer);
void pl_viewer_turn_to(struct pl_viewer *viewer, const struct pl_viewer_page *page);

/* The function that a trail has led to. If it has no cost, this is NULL, and `body` says so, unless that is NULL. */
const struct pl_graph_node *pl_viewer_subject(struct pl_viewer *viewer, const pl_keys *trail,
                                              const struct pl_area *body);
/* A function's name, place and costs, as a page's details. */
void pl_viewer_describe(struct pl_viewer *viewer, const struct pl_area *details, const struct pl_graph_node *node);
