/* One process's perf map and jitdump, followed as they grow, and after it has ended. */
#pragma once

#include <sys/types.h>

#include "runtime/sites.h"

struct pl_jit_files;

/* `tid` is any thread of the process. */
struct pl_jit_files *pl_jit_files_new(pid_t pid, pid_t tid);
void pl_jit_files_free(struct pl_jit_files *files); /* Accepts NULL. */

/* A JIT announces its dump by mapping it. Only the first counts, and `fd` stays the caller's. */
void pl_jit_files_add_dump(struct pl_jit_files *files, int fd);

/* Reads some of what was written before `time_ns`. With PL_NEVER it reads all that there is. */
void pl_jit_files_catch_up(struct pl_jit_files *files, uint64_t time_ns);

/* What ran there then; no name if the files don't say. Its strings last as long as `files`. */
struct pl_site_description pl_jit_files_find(const struct pl_jit_files *files, uint64_t proc_addr, uint64_t time_ns);
