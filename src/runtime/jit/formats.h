/* The two files in which JITs describe their code, as tools/perf/Documentation in Linux specifies them. Both grow while
 * they are read, so each function takes what is whole, and returns how many bytes that was. */
#pragma once

#include <sys/types.h>

#include "os/remote_files.h"
#include "runtime/jit/code_log.h"

/* The map of the process that knows itself as `pid`, in a view as for pl_remote_open_file(). Any user can
 * make a file of that name, so it must be root's or this user's. Returns -1 on failure. */
int pl_perf_map_open(const struct pl_remote_view *view, pid_t pid, uid_t user);
/* Lines of "START SIZE NAME", with the numbers in hexadecimal. Any other line is passed over. */
size_t pl_perf_map_parse(struct pl_jit_log *log, struct pl_bytes text);

/* A zeroed one is at the start of the file. */
struct pl_jitdump {
    bool has_header, has_our_clock;
    bool is_unreadable;        /* Nothing after this point can be trusted. */
    struct pl_jit_piece lined; /* The lines that await their code. */
};

/* A time later than `now_ns` is on some other clock than ours, and counts as unknown. */
size_t pl_jitdump_parse(struct pl_jitdump *dump, struct pl_jit_log *log, struct pl_bytes bytes, uint64_t now_ns);
