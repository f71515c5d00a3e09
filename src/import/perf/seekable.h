/* A look at any part of an input, before it is read from its start. */
#pragma once

#include "codec/input.h"

struct pl_seekable {
    int fd; /* Has the input's bytes, decompressed. */
    /* A long input that is no plain file has to be copied to a temporary one. This then stands for it. */
    struct pl_input *copy;
};

/* Nothing may have been consumed yet. `file->fd` must be negative. */
PL_MUST_USE struct pl_error *pl_seekable_init(struct pl_seekable *file, struct pl_input *input);
void pl_seekable_fini(struct pl_seekable *file);
