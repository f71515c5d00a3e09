/* Whose code each function is. */
#pragma once

#include "model/profile.h"

enum pl_origin {
    PL_ORIGIN_NONE, /* No function at all, such as [unknown]. */
    PL_ORIGIN_OWN,
    PL_ORIGIN_LIBRARY, /* The system's, or a package. */
    PL_ORIGIN_RUNTIME, /* A language's runtime or standard library. */
    PL_ORIGIN_KERNEL,
};

struct pl_origins {
    uint8_t *of_function;
};

/* If `own` isn't NULL, just the functions whose name, file or module it matches are the user's. The caller owns *out,
 * which covers the functions that the profile has now. */
PL_MUST_USE struct pl_error *pl_origins_find(const struct pl_profile *profile, const char *own,
                                             struct pl_origins **out);
void pl_origins_free(struct pl_origins *origins); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_origins, pl_origins_free)

/* A stack in brief: the user's innermost call, and what that called. Either is 0 if there is none; without a caller,
 * the callee is the innermost function. */
struct pl_own_call {
    uint32_t caller; /* A site. */
    uint32_t callee; /* A function. */
};

struct pl_own_call pl_origins_own_call(const struct pl_origins *origins, const struct pl_profile *profile,
                                       uint32_t stack);
