/* Opening the files that another process sees, with no more rights than it has. */
#pragma once

#include <sys/types.h>

#include "os/maps.h"
#include "os/user.h"

/* The files that a target sees, and may read. docs/security.md has the rules. */
struct pl_remote_view {
    int root_fd; /* Negative if its root folder is ours too, or can't be reached. */
    struct pl_user user;
};

/* Close `root_fd` afterwards. If the thread is gone, it returns false, and the view is a stranger's. */
bool pl_remote_view_open(pid_t tid, struct pl_remote_view *out);
/* Whether the thread, as it is now, has this root and this user. */
bool pl_remote_view_is_of(const struct pl_remote_view *view, pid_t tid);
/* The same target's view of our own root folder. */
struct pl_remote_view pl_remote_view_outside(const struct pl_remote_view *view);

/* Opens `path` as that target would. A path that comes from no target needs no view: pass NULL. Anything but a
 * regular file is refused before it is opened, and so are the kernel's own files. Returns -1 on failure. */
int pl_remote_open_file(const struct pl_remote_view *view, const char *path);

/* The places where a mapping's file may be found, best first. What they yield may be some other file. */
enum pl_file_route {
    PL_ROUTE_MAPPING, /* Always the right file, but it takes a privilege. */
    PL_ROUTE_THEIR_PATH,
    PL_ROUTE_PROGRAM,
    PL_ROUTE_OUR_PATH,
    PL_ROUTE_COUNT,
};

int pl_remote_open_mapped(pid_t tid, const struct pl_remote_view *view, const struct pl_mapping *mapping,
                          enum pl_file_route route);

/* A file in memory with these contents, or -1. */
int pl_file_from_bytes(struct pl_bytes contents);
