/* Reaching into another process: its memory, and the files that it sees. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"
#include "os/maps.h"

/* The memory that thread `*tid` sees. Borrows `tid`. */
struct pl_memory pl_remote_memory(const pid_t *tid);

/* A process's first thread may end before it does, and any other at any moment. */
struct pl_remote_process {
    pid_t pid, other_tid;
};

/* Its memory, through whichever of the two lives. Borrows `process`. */
struct pl_memory pl_remote_process_memory(const struct pl_remote_process *process);

/* Changes writable memory of the thread's, and returns whether it could. */
bool pl_remote_write(pid_t tid, uint64_t proc_addr, struct pl_bytes bytes);

/* The thread's root folder, or -1 if it is ours too, or can't be reached. */
int pl_remote_open_root(pid_t tid);

/* Opens `path` as a process with that root would, or as we would if `root` is negative. Anything but a
 * regular file is refused before it is opened. Returns -1 on failure. */
int pl_remote_open_file(int root, const char *path);

/* The places where a mapping's file may be found, best first. What they yield may be some other file. */
enum pl_file_route {
    PL_ROUTE_MAPPING, /* Always the right file, but it takes a privilege. */
    PL_ROUTE_THEIR_PATH,
    PL_ROUTE_PROGRAM,
    PL_ROUTE_OUR_PATH,
    PL_ROUTE_COUNT,
};

int pl_remote_open_mapped(pid_t tid, const struct pl_mapping *mapping, enum pl_file_route route);

/* Where the start of the mapping's file lies in the process, or 0. */
uint64_t pl_remote_file_base(pid_t tid, const struct pl_mapping *mapping);

/* A file in memory with these contents, or -1. */
int pl_file_from_bytes(struct pl_bytes contents);
