/* Guessing which name a mistyped word was meant to be. */
#pragma once

#include "base/error.h"

struct pl_suggestion {
    const char *typed;
    const char *best; /* NULL while no name has come close. */
    size_t distance;
};

/* Borrows `name`. Of names that are equally close, the first stays. */
void pl_suggestion_weigh(struct pl_suggestion *suggestion, const char *name);

/* Adds the best name, if there is one, to the message, with `prefix` in front of it. Returns `err`. */
PL_MUST_USE PL_RETURNS_NONNULL struct pl_error *pl_suggestion_advise(const struct pl_suggestion *suggestion,
                                                                     const char *prefix, struct pl_error *err);
