/* Whether a program will load the preloaded library.
 *
 * The library is built with this too, and calls it after vfork(), so it neither allocates nor locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum pl_obstacle {
    PL_OBSTACLE_NONE, /* Or none that we can see. */
    PL_OBSTACLE_STATIC,
    PL_OBSTACLE_PRIVILEGED,
    PL_OBSTACLE_FOREIGN,
    PL_OBSTACLE_NO_LIBRARY,
    PL_OBSTACLE_NO_RECORDER,
    PL_OBSTACLE_OWN_MALLOC,
    PL_OBSTACLE_COUNT,
};

enum {
    PL_PROGRAM_PATH_SIZE = 1024
};

/* The file that exec would run for `name`, searching PATH if `search` is set. False if there is none. */
bool pl_program_find(const char *name, bool search, char path[PL_PROGRAM_PATH_SIZE]);
/* For a script, replaces `path` with its interpreter's. */
enum pl_obstacle pl_program_obstacle(char path[PL_PROGRAM_PATH_SIZE]);

/* What follows the program's name in a sentence. */
const char *pl_obstacle_text(enum pl_obstacle obstacle);
