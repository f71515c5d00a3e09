/* Whether a process that has just run a program got what that program's file grants: a user, a group or capabilities.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum pl_privileges {
    PL_PRIVILEGES_AS_USUAL, /* It has them, or wouldn't have had them without a tracer either. */
    PL_PRIVILEGES_WITHHELD,
    PL_PRIVILEGES_HIDDEN, /* We may not read the file, and so can't look into the process. */
};

enum pl_privileges pl_privileges_of(pid_t pid);

/* Whether `path`, as the process would take it, leads to the file that it runs. */
bool pl_privileges_is_program(pid_t pid, const char *path);
