/* What debug information says about an address. */
#pragma once

#include "base/vec.h"

/* Strings belong to whatever answered, and are NULL where it doesn't know. */
struct pl_source_frame {
    const char *name; /* Perhaps mangled. */
    const char *file, *declared_file;
    uint32_t line, declared_line;
};

/* Innermost first: each but the last was inlined into the next. */
typedef PL_VEC(struct pl_source_frame) pl_source_frames;

enum {
    PL_INLINE_DEPTH_LIMIT = 256
};
