/* Starting a command, with a pause before it runs so that an engine can get ready. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct pl_launch {
    pid_t pid;
    int channel;                /* The go-ahead goes out, and a failure to run comes back. */
    struct pl_buffer variables; /* To go with it: NAME=VALUE, each ending in a NUL. */
};

/* What this process was started with, and the command must be too. */
struct pl_inherited {
    sigset_t mask;
    bool ignores_children;
};

/* Searches PATH as execvp() will, to fail early. The error's number is ENOENT or EACCES. */
PL_MUST_USE struct pl_error *pl_launch_check(const char *command);

/* Forks a child that waits. It gives up if this process ends, or pl_launch_abandon() is called. */
PL_MUST_USE struct pl_error *pl_launch_prepare(char *const argv[], const struct pl_inherited *inherited,
                                               struct pl_launch *out);

/* Adds to the environment that the command will have. Call before the release. */
void pl_launch_set_variable(struct pl_launch *launch, const char *name, const char *value);

/* What the command will find in that variable, or NULL. Valid until one is set. */
const char *pl_launch_variable(const struct pl_launch *launch, const char *name);

/* Lets the child go on, and returns once it has run the command or failed to. */
PL_MUST_USE struct pl_error *pl_launch_release(struct pl_launch *launch, const char *command);

/* Frees what it holds. After a release, the command goes on. */
void pl_launch_abandon(struct pl_launch *launch);
