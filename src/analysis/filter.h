/* Narrowing a profile to the samples and frames of interest. */
#pragma once

#include "model/profile.h"

typedef PL_VEC(const char *) pl_texts;

/* A zeroed filter keeps everything. Patterns are as in pattern.h, and any one of a list may match. */
struct pl_filter {
    pl_texts focus, ignore; /* Keep only, or drop, the samples that have such a function on their stack. */
    pl_texts hide;          /* Take such frames out, so that their cost is their caller's. */
    pl_texts threads;       /* A pattern for a thread's name, or its id. */
    pl_texts labels;        /* "KEY=PATTERN" for the whole value, or "KEY". Every key must match. */
    uint64_t since_ns, until_ns;
    bool fold_recursion; /* Cut each cycle out of the stacks. */
};

void pl_filter_fini(struct pl_filter *filter);

PL_MUST_USE struct pl_error *pl_filter_apply(const struct pl_filter *filter, struct pl_profile *profile);
