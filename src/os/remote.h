/* Reaching into another process's memory. */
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

/* A descriptor for reading and writing the memory of the program that the process runs now. After an exec it leads
 * nowhere. Returns -1 on failure, and for a program that gained privileges by being started. */
int pl_remote_open_memory(pid_t pid);

/* Where the start of the mapping's file lies in the process, or 0. */
uint64_t pl_remote_file_base(pid_t tid, const struct pl_mapping *mapping);
