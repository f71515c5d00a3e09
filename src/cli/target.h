/* The process that a command watches: one that it starts, or one that is running already; or a group of them. */
#pragma once

#include <sys/resource.h>

#include "os/job.h"

struct pl_target {
    char *const *argv; /* NULL when attached. */
    pid_t pid;         /* 0 for a group with no command. */
    int cgroup;        /* Its open folder, or -1. */
    char *description;
    struct pl_job job;

    struct pl_launch launch;
    int end_fd;
    bool reaped;
    int wait_status;
    uint64_t cpu_ns;   /* Once reaped: its own, and that of the children that it waited for. */
    int ending_signal; /* The last that asked us to end, or 0. */

    /* As the command first found them. */
    struct rlimit file_limit;
    off_t input_offset; /* Negative unless standard input can be rewound. */
};

/* Each of these takes over this process's signals, and so must come before any thread starts. Call pl_target_fini()
 * also after a failure. A command waits for pl_target_release(). */
PL_MUST_USE struct pl_error *pl_target_prepare(struct pl_target *target, char *const *argv);
PL_MUST_USE struct pl_error *pl_target_attach(struct pl_target *target, pid_t pid);
/* A cgroup, or the whole machine if that is NULL; for as long as a command runs, unless `argv` is NULL. */
PL_MUST_USE struct pl_error *pl_target_group(struct pl_target *target, const char *cgroup, char *const *argv);
/* Another run of a command that has been reaped, started as the first was. Every other thread must have ended. */
PL_MUST_USE struct pl_error *pl_target_prepare_again(struct pl_target *target);
/* The first run or another, of `wrapped`, which runs the command `argv`. It is borrowed until the release. `target`
 * must start as zeros. */
PL_MUST_USE struct pl_error *pl_target_prepare_under(struct pl_target *target, char *const *argv, char *const *wrapped);
PL_MUST_USE struct pl_error *pl_target_release(struct pl_target *target);
void pl_target_fini(struct pl_target *target);

enum pl_target_news {
    PL_TARGET_RUNS,
    PL_TARGET_ENDED,
    PL_TARGET_REMOVED,     /* The cgroup is gone. */
    PL_TARGET_INTERRUPTED, /* We were asked to end. A command has been asked too. */
};

/* Waits for news, at most this long. Meanwhile passes on signals, and stops when the job does. */
enum pl_target_news pl_target_watch(struct pl_target *target, uint64_t timeout_ns);

/* Waits until a command has ended, and returns the status to exit with. Nothing may be tracing it. */
int pl_target_reap(struct pl_target *target);
