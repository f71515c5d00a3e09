/* Names the frames of one process that lie in code with no file, from what its JIT has written for profilers. */
#pragma once

#include "record/space.h"
#include "runtime/jit/jit_files.h"

struct pl_unnamed_code {
    uint64_t proc_addr, time_ns;
    uint32_t site;
};

/* A zeroed one is ready. */
struct pl_process_jit {
    struct pl_jit_files *files; /* NULL until a frame needs them. */
    uint64_t space_version;
    bool has_code;
    uint32_t host;
    /* Some JITs write late, or only as they exit. Until then each address has a site of its own. */
    PL_TABLE(struct pl_unnamed_code) unnamed;
    size_t settled; /* So many of them are no longer looked for until the close. */
};

struct pl_jit_naming {
    struct pl_runtime_sites *sites;
    const struct pl_modules *modules;
    const struct pl_space *space;
    pid_t pid, tid;
    uint64_t time_ns;
};

/* Returns whether a fresh list of mappings might help: a dump is announced by one that no stack ever passes through. */
bool pl_process_jit_name(struct pl_process_jit *jit, const struct pl_jit_naming *naming, pl_unwound_frames *frames);
/* Looks again for the names of the sites that are unnamed, and were first met after `since_ns`. */
void pl_process_jit_retry(struct pl_process_jit *jit, struct pl_runtime_sites *sites, uint64_t since_ns);
/* Drops the ids of sites that it holds. */
void pl_process_jit_forget_sites(struct pl_process_jit *jit);
/* Reads the files once more, for the sites that are still unnamed. */
void pl_process_jit_close(struct pl_process_jit *jit, struct pl_runtime_sites *sites);
