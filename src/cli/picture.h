/* What `flame` and `diff -o` have in common: the file that they draw in, and showing it. */
#pragma once

#include "cli/command.h"

#define PL_OPTION_OPEN \
    { \
        "open", 0, NULL, "then show it in a browser: $BROWSER, or else xdg-open" \
    }

bool pl_picture_is_svg(const char *path);

/* Finds what is wrong with --open before the work is done. `path` may be NULL. */
PL_MUST_USE struct pl_error *pl_picture_check(const struct pl_arguments *arguments, const char *path);
/* Starts the browser if --open was given, and leaves it running. */
PL_MUST_USE struct pl_error *pl_picture_show(const struct pl_arguments *arguments, const char *path);
