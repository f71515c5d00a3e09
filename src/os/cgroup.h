/* Control groups, of version 1 or 2, as folders. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* The caller owns the descriptor `*out`. Fails for a folder that is no cgroup, or whose threads we may not list. */
PL_MUST_USE struct pl_error *pl_cgroup_open(const char *path, int *out);
bool pl_cgroup_is_removed(int folder);

/* Appends the threads in the cgroup and its descendants, apart from those that our PID namespace has no id for.
 * Returns how many cgroups couldn't be read. */
size_t pl_cgroup_threads(int folder, pl_ids *tids);

bool pl_cgroup_is_mounted(void);
/* Where the tree that perf events go by is mounted, or NULL. The caller owns the result. */
char *pl_cgroup_find_root(void);
