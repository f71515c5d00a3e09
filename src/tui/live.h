/* Sharing the user's terminal between the view of a recording and the command that is recorded. */
#pragma once

#include "tui/follower.h"
#include "tui/keeper.h"
#include "tui/viewer.h"

struct pl_live {
    struct pl_terminal *terminal;
    struct pl_screen *screen;
    struct pl_viewer *viewer;
    struct pl_keeper *keeper; /* Its job is the recorder, which announces that `path` can be read. */
    bool has_command;

    const char *path;
    pl_follower_load *load;
    const void *loader;
};

/* Until the recorder has ended, and the user has seen enough. Afterwards the terminal has been given back, and the
 * keeper is still to be finished. */
PL_MUST_USE struct pl_error *pl_live_run(const struct pl_live *live);
