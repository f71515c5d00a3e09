/* The ways to sample a process, behind one interface.
 *
 * One thread must make all the calls on an engine, with SIGCHLD blocked in the whole process, and should end
 * soon after closing it: only then is the last traced thread let go. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "capture/watch/watch.h"
#include "os/launch.h"

enum {
    PL_RATE_LIMIT_HZ = 20000,
    PL_STACK_COPY_LIMIT = 65528 /* The most that the kernel copies for a sample. */
};

struct pl_engine_options {
    /* What to record: a process with its descendants, or else one of the other two. */
    pid_t pid;
    const char *cgroup;
    bool whole_machine;

    /* The process is our child, and has yet to run its program: start at the exec, and never reap it. Otherwise take it
     * as it runs. */
    bool launched;
    /* That child, and what it will run; or NULL. Beside a cgroup or the machine it is recorded only if it is in there,
     * and `launched` is false, but it is never reaped either. */
    struct pl_launch *launch;
    const char *program;

    uint32_t rate_hz;
    bool with_waits;
    const char *event;      /* NULL, or what to sample on in place of CPU time; samples then weigh so many of it. */
    uint64_t heap_interval; /* 0, or the mean bytes between samples of allocations, in place of time. */
    bool read_only;         /* No flag of a language runtime is to be set. */
    /* 0; or for a recording without end, the time between its flushes. It then forgets what is no longer in use, and
     * wakes less often. */
    uint64_t flush_ns;
    const struct pl_log *log;

    /* With an event. */
    uint64_t event_period;    /* So many to a sample; 0 to keep to `rate_hz`. */
    uint32_t stack_copy_size; /* 0 leaves it to the engine. */

    /* Set by whoever runs the engine. */
    bool has_priority; /* The calling thread gets the CPU ahead of the targets. */
    int stop_fd;       /* Becomes readable when the recording is to end. */
    const struct pl_sink *sink;
    struct pl_stop_advisor advisor;
    const struct pl_heap_sink *heap; /* With a `heap_interval`. */
    struct pl_watch *watch;          /* The engine must give it its turns. */
};

struct pl_engine_type {
    const char *name;
    /* Borrows `options`. After a failure the target is as it was, so another engine can try. */
    struct pl_error *(*open)(const struct pl_engine_options *options, void **out);
    /* Reports to the sink until `until_ns`, and then charges all its samples. Returns false, perhaps early, when
     * the recording has ended. `*cpu_ns` is the CPU time that samples should have stood for by now, or less. */
    bool (*run)(void *engine, uint64_t until_ns, uint64_t *cpu_ns);
    void (*close)(void *engine);
    uint32_t (*rate_limit_hz)(void); /* NULL if it keeps to any rate that is asked. */
};

extern const struct pl_engine_type pl_engine_perf, pl_engine_ptrace;

const struct pl_engine_type *pl_engine_at(size_t index); /* Best first; NULL past the last. */

struct pl_engine {
    const struct pl_engine_type *type;
    void *self;
};

/* With a NULL `type`, opens the best that works, and logs why any better one didn't. */
PL_MUST_USE struct pl_error *pl_engine_open(const struct pl_engine_type *type, const struct pl_engine_options *options,
                                            struct pl_engine *out);
