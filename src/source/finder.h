/* Finding a profile's source files on this machine, and judging whether each is still the text that ran.
 *
 * A profile can name any file that the user can read: mind that before putting the text where others see it. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

enum pl_source_state {
    PL_SOURCE_MISSING,
    PL_SOURCE_SAME,               /* It has the recorded digest. */
    PL_SOURCE_UNCHECKED,          /* There is no digest, and no sign of a change. */
    PL_SOURCE_NEWER_THAN_PROGRAM, /* It has the recorded digest, but may have been edited between build and run. */
    PL_SOURCE_NEWER_THAN_PROFILE, /* There is no digest, and it was written after the recording began. */
    PL_SOURCE_CHANGED,            /* It has another digest, or lacks a line that ran. */
};

struct pl_source_file {
    uint32_t file; /* The recorded path, as a string of the profile. */
    enum pl_source_state state;
    char *path; /* Where it was found, or NULL. */
    struct pl_buffer text;
    pl_ids line_starts;
};

struct pl_source_finder;

/* `folders` ends with NULL, and is searched first: for /a/b/c.c, at a/b/c.c, b/c.c and c.c in each. Borrows both. */
struct pl_source_finder *pl_source_finder_new(const struct pl_profile *profile, const char *const *folders);
void pl_source_finder_free(struct pl_source_finder *finder); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_source_finder, pl_source_finder_free)

/* Never NULL, and valid as long as the finder is. Each file is looked for once. */
const struct pl_source_file *pl_source_find(struct pl_source_finder *finder, uint32_t file);
/* The files asked for so far, in that order. NULL past the last. */
const struct pl_source_file *pl_source_finder_at(const struct pl_source_finder *finder, size_t index);

/* Lines count from 1. The text has no line end, and is empty if there is no such line. */
struct pl_bytes pl_source_line(const struct pl_source_file *source, uint32_t line);
