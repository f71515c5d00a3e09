/* What `view` and `live` have in common. */
#pragma once

#include "cli/command.h"
#include "tui/viewer.h"

/* clang-format off */
#define PL_OPTIONS_VIEWING \
    {"source-path", 0, "DIR[:DIR]", "look here for source files, before their recorded paths"}, \
    PL_OPTION_OWN, \
    PL_OPTIONS_READING
/* clang-format on */

struct pl_view {
    struct pl_terminal terminal;
    struct pl_screen *screen;
    struct pl_viewer *viewer;
    const char **source_folders;
};

/* `fd` leads to the terminal, which isn't touched yet. Call pl_view_fini() also after a failure. */
PL_MUST_USE struct pl_error *pl_view_init(struct pl_view *view, const struct pl_arguments *arguments, int fd);
void pl_view_fini(struct pl_view *view);
