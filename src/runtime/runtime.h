/* What plateau must know of a language runtime, to show its functions among the machine's frames.
 *
 * Every call comes from the capturing thread, which targets may be waiting for. All that is read from a target is
 * untrusted, and may change while it is read: check it, bound every walk, and never guess. */
#pragma once

#include <sys/types.h>

#include "binary/elf.h"
#include "runtime/sites.h"

/* What a thread was doing, as bits. Each becomes a label of the sample. */
enum pl_runtime_mark {
    PL_MARK_HOLDS_GIL = 1,
    PL_MARK_AWAITS_GIL = 2,
    PL_MARK_COLLECTS = 4,
    PL_MARK_HANDLES_EXCEPTION = 8,
    PL_MARK_UNREAD = 16, /* Set for a sample with `trouble`. */
};

/* One process that has a runtime's file mapped. It outlives the runtime's state. */
struct pl_runtime_host {
    pid_t pid;
    struct pl_memory memory; /* As it is now, which may be later than the sample. */
    const struct pl_elf *elf;
    uint64_t bias; /* Add it to the file's addresses. */
    uint32_t module;
    struct pl_runtime_sites *sites;
    bool may_write; /* To its memory, to make it keep better notes. */
};

static inline uint32_t pl_runtime_site(const struct pl_runtime_host *host, struct pl_site_description description)
{
    return pl_runtime_sites_add(host->sites, host->module, description);
}

/* The tasks that a blocked thread waits for, which share its wait equally. Each branch continues the stack from its
 * innermost site. */
struct pl_runtime_branches {
    pl_ids sites; /* Of one branch after another, innermost first. */
    pl_ids ends;  /* Of each branch, in `sites`. */
};

/* One walk of one thread's stack. A sample may be walked twice, if the process's mappings had changed. */
struct pl_runtime_sample {
    pid_t tid;
    uint64_t time_ns;
    const struct pl_unwind_input *input;
    pl_unwound_frames *frames; /* So far, innermost first. */
    bool is_still;             /* The thread is stopped or blocked. Otherwise its stack is a copy, and it has run on. */

    /* For the runtime to set. */
    enum pl_walk_result result; /* From `end` on. */
    uint32_t marks;
    struct pl_runtime_branches *branches; /* Empty at first; NULL unless the thread is blocked. */
    bool needs_stop;     /* A copy of the stack won't do: if the engine can, it is to sample this thread stopped. */
    bool prefers_copy;   /* Its frames are slow to read, and the thread need not stand still for that. */
    const char *trouble; /* Why frames are missing, for the one warning. It is copied. */
    const char *caveat;  /* A constant: how the frames given fall short. It is shown if that is so of many stacks. */
};

struct pl_runtime_type {
    const char *name;     /* Of its language, as in "Python". */
    bool is_mapped_again; /* It maps parts of its file in other places too: open it once, with any of their biases. */
    bool has_frames_on_heap; /* Every sample of its code `needs_stop`, so its threads are stopped from their start. */

    /* Called once for each ELF file that a target maps, so it must say no quickly, with NULL. For this runtime's file
     * it returns what processes may share, such as layouts; also for an unknown version, to report that as trouble. */
    void *(*recognize)(const struct pl_elf *elf, const char *path);
    void (*forget)(void *facts);

    /* At a process's first sample with the file mapped, when the runtime may not have started yet. After a fork the
     * child is opened anew. */
    void *(*open)(void *facts, const struct pl_runtime_host *host);
    void (*close)(void *self);

    /* Around and within each walk; any may be NULL. `visit` is as in pl_unwind_hook. `end` may rewrite the frames. */
    void (*begin)(void *self, struct pl_runtime_sample *sample);
    bool (*visit)(void *self, struct pl_runtime_sample *sample, struct pl_walk *walk, enum pl_walk_result *result);
    void (*end)(void *self, struct pl_runtime_sample *sample);
    void (*thread_ends)(void *self, pid_t tid);
};

const struct pl_runtime_type *pl_runtime_at(size_t index); /* NULL past the last. */
