/* Positions in the code of language runtimes, which are named as they are met: a script's or a JIT's code may be gone
 * a moment later. One thread adds to the catalogue. A site never changes or moves, so any thread may read one. */
#pragma once

#include "base/string_pool.h"
#include "unwind/unwind.h"

/* Each is a module in the profile. */
enum pl_language {
    PL_LANGUAGE_PYTHON,
    PL_LANGUAGE_JAVA,
    PL_LANGUAGE_JAVASCRIPT,
    PL_LANGUAGE_JIT,
    PL_LANGUAGES,
};

/* In an unwound frame, this module means that `elf_addr` is the id of a site. */
#define PL_SITE_MODULE_ID UINT32_MAX

struct pl_runtime_site {
    const char *name, *file; /* The file may be empty. */
    const struct pl_runtime_site *inlined_into;
    uint32_t declared_line, line; /* 0 if unknown. */
    enum pl_language language;
    uint32_t host;     /* The runtime's own module, through whose root folder the file is found. */
    uint32_t replaces; /* The id of a provisional site, or 0. */
    uint32_t is_bare;
};

/* A zeroed catalogue is empty. */
struct pl_runtime_sites {
    struct pl_strings strings;
    PL_VEC(struct pl_runtime_site *) sites; /* An id is an index plus one. */
    struct pl_index index;
};

void pl_runtime_sites_fini(struct pl_runtime_sites *sites);
void pl_runtime_sites_free(struct pl_runtime_sites *sites); /* Accepts NULL. */

struct pl_site_description {
    enum pl_language language;
    struct pl_bytes name, file; /* UTF-8. They are copied. */
    uint32_t declared_line, line;
    uint32_t inlined_into; /* A site's id, or 0. */
    bool is_bare;          /* A Python name without the classes and functions around it, which the file can supply. */
};

/* The id of an equal site, which is added if there is none. It hashes the names, so keep the id. */
uint32_t pl_runtime_sites_add(struct pl_runtime_sites *sites, uint32_t host, struct pl_site_description description);

/* Always a new site, whose frames can be given another, once. */
uint32_t pl_runtime_sites_add_provisional(struct pl_runtime_sites *sites, uint32_t host,
                                          struct pl_site_description description);
void pl_runtime_sites_replace(struct pl_runtime_sites *sites, uint32_t provisional,
                              struct pl_site_description description);

/* The id in `to` of a site that is `id` in `from`. */
uint32_t pl_runtime_sites_copy(struct pl_runtime_sites *to, const struct pl_runtime_sites *from, uint32_t id);

static inline struct pl_unwound_frame pl_site_frame(uint32_t site)
{
    return (struct pl_unwound_frame){site, PL_SITE_MODULE_ID};
}
