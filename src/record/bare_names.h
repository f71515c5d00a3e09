/* Qualifies the names of sites that are `is_bare`, from their source files. For the naming thread. */
#pragma once

#include "os/remote_files.h"
#include "runtime/python/scopes.h"
#include "runtime/sites.h"

struct pl_outlined_file {
    const char *path; /* A site's, so equal paths are one pointer. */
    uint64_t host;
    struct pl_py_scopes scopes;
};

/* A zeroed one is ready. */
struct pl_bare_names {
    PL_TABLE(struct pl_outlined_file) files;
    struct pl_buffer name;
};

void pl_bare_names_fini(struct pl_bare_names *names);

/* Valid until the next call. `view` is as for pl_remote_open_file(). */
const char *pl_bare_names_qualify(struct pl_bare_names *names, const struct pl_remote_view *view,
                                  const struct pl_runtime_site *site);
