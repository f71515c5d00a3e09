/* The terminal viewer: what it shows, and what keys do to that. One thread uses it. */
#pragma once

#include "model/profile.h"
#include "tui/screen.h"

struct pl_viewer;

/* Borrows all three. `own` is as for pl_origins_find(), and `source_folders` as for pl_source_finder_new(). */
struct pl_viewer *pl_viewer_new(struct pl_screen *screen, const char *own, const char *const *source_folders);
void pl_viewer_free(struct pl_viewer *viewer); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_viewer, pl_viewer_free)

/* Takes over `profile`, also on failure, in place of the last. The user's place in it is kept, and so is a metric that
 * they chose; otherwise `metric` is shown. */
PL_MUST_USE struct pl_error *pl_viewer_show(struct pl_viewer *viewer, struct pl_profile *profile,
                                            const struct pl_metric *metric);

/* Makes it a live view, with a word or two on the recording, and a line on the command. */
void pl_viewer_set_live(struct pl_viewer *viewer, const char *activity, const char *remark);
bool pl_viewer_is_paused(const struct pl_viewer *viewer);

/* False if the terminal isn't ours to draw on. */
bool pl_viewer_draw(struct pl_viewer *viewer);

enum pl_viewer_wish {
    PL_VIEWER_STAY,
    PL_VIEWER_QUIT,
    PL_VIEWER_OUTPUT, /* Only from a live view. */
};

/* Acts on the keys that have been pressed, up to one that the caller must act on. */
enum pl_viewer_wish pl_viewer_take_keys(struct pl_viewer *viewer);
