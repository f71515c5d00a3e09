/* Standing between a shell and a command without being noticed.
 *
 * The command shares our process group, so signals to the job reach it directly, and those sent to us alone must be
 * passed on. Nothing in a signal says which it was. So a small helper process in the group keeps its own copies,
 * and is asked. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "os/launch.h"

struct pl_job {
    int signal_fd; /* Readable when pl_job_next_signal() has something. */
    struct pl_inherited inherited;
    pid_t command, witness;
    int witness_fd;
    int stop_signal; /* The job was told to stop with this, and we haven't yet. */
    uint64_t stop_until_ns;
};

/* Takes over this process's signals, and blocks SIGCHLD. Call before any thread starts. With `has_command`, those
 * of job control too. */
PL_MUST_USE struct pl_error *pl_job_init(struct pl_job *job, bool has_command);
/* Call before any thread starts, and again for each command that follows the first. */
void pl_job_adopt(struct pl_job *job, pid_t command);
void pl_job_fini(struct pl_job *job);

/* Whether we were started with this signal ignored, as nohup does. */
bool pl_job_ignores(int signal);

/* The next signal that we got, or 0. If there is a command, it has been passed on where needed. */
int pl_job_next_signal(struct pl_job *job);

/* Call often while `stop_signal` is set. Once the command has stopped, this process does too, so that the shell
 * sees it; a traced command couldn't run its handler if we went first. */
void pl_job_follow_stop(struct pl_job *job);
