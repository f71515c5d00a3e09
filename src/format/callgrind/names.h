/* The names in a callgrind file, and which of them mean the same function.
 *
 * A call may name its target before the target is described, and without the right file: Xdebug 2 gives none, and a
 * call from inlined code inherits the header's. So the reader collects mentions, and they become functions at the end.
 */
#pragma once

#include "model/profile.h"

enum pl_callgrind_space {
    PL_CALLGRIND_OBJECTS,
    PL_CALLGRIND_FILES,
    PL_CALLGRIND_FUNCTIONS,
    PL_CALLGRIND_SPACES
};

/* What follows "fn=" and its kin. */
struct pl_callgrind_name {
    uint32_t number;  /* In "(NUMBER) NAME", plus one; 0 if the name isn't compressed. */
    uint32_t string;  /* 0 for "???". */
    uint32_t mention; /* The last one made under this number, plus one. */
};

struct pl_callgrind_mention {
    uint32_t name, object;
    uint32_t number, plain_file; /* A function goes by its number, as in KCachegrind; without one, by its file. */

    uint32_t file;
    uint32_t function; /* Once resolved. */
    bool described;    /* On an "fn=" line, rather than only called. */
    bool object_stated;
    uint64_t weight; /* Of its cost lines. */
};

/* A zeroed one is ready, once `profile` is set. */
struct pl_callgrind_names {
    struct pl_profile *profile;
    PL_TABLE(struct pl_callgrind_name) numbered[PL_CALLGRIND_SPACES];
    PL_TABLE(struct pl_callgrind_mention) mentions;
    struct pl_callgrind_name plain;
};

void pl_callgrind_names_fini(struct pl_callgrind_names *names);

/* Either `number` or `text` may be absent. NULL for a number that has no name. Valid until the next call. */
struct pl_callgrind_name *pl_callgrind_names_read(struct pl_callgrind_names *names, enum pl_callgrind_space space,
                                                  uint32_t number, struct pl_bytes text);

/* The index of the mention of this function. */
uint32_t pl_callgrind_names_mention(struct pl_callgrind_names *names, struct pl_callgrind_name name, uint32_t object,
                                    uint32_t file);

/* Gives each mention its function. Cachegrind lists a function again under each file that was inlined into it: for such
 * input, pass `ignore_files`. */
void pl_callgrind_names_resolve(struct pl_callgrind_names *names, bool ignore_files);
