/* Finding the debug information that was moved out of a binary. Each result is checked against the binary,
 * is NULL if there is none, and belongs to the caller. */
#pragma once

#include "base/bytes.h"

struct pl_elf;

/* Calls `work`, or doesn't, with no more right to files than the binary's target has. A zeroed one leaves ours. */
struct pl_debug_guard {
    void (*run)(const void *self, void (*work)(void *argument), void *argument);
    const void *self;
};

struct pl_debug_search {
    const char *path;           /* Of the binary. */
    const char *const *folders; /* Such as /usr/lib/debug. Ends with NULL. */
    unsigned views;             /* In how many file systems to look: the target's, ours. */
    int (*open)(void *self, unsigned view, const char *path); /* A descriptor, or -1. */
    int (*download)(void *self, struct pl_bytes build_id);    /* The same. */
    void *self;
    struct pl_debug_guard guard; /* For the .dwo files, which libdw opens by itself, and later. */
};

/* By build id, then by .gnu_debuglink, then by download. */
struct pl_elf *pl_debug_file_find(const struct pl_elf *elf, const struct pl_debug_search *search);
/* The file of parts shared with other binaries, which `debug` names in .gnu_debugaltlink. */
struct pl_elf *pl_debug_file_find_shared(const struct pl_elf *debug, const struct pl_debug_search *search);
/* MiniDebugInfo: the compressed symbols in .gnu_debugdata. */
struct pl_elf *pl_debug_file_unpack_mini(const struct pl_elf *elf);
