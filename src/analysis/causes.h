/* Kinds of cost that are known by the functions that they go through, or by a wait's reason, and what tends to help. */
#pragma once

#include "model/profile.h"

struct pl_cause {
    const char *key;     /* For JSON. */
    const char *pattern; /* For names of functions that aren't the user's. NULL for a wait, whose reason is the key. */
    const char *doing;   /* Completes "the time goes to ...". */
    const char *advice;
    bool is_set_up; /* Its result can usually be kept. */
};

/* For each function, the index of its cause plus one, or 0. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_causes_of_functions(const struct pl_profile *profile, uint8_t **out);
/* Likewise, for a reason. */
uint8_t pl_cause_of_wait(const char *reason);
/* NULL for 0. */
const struct pl_cause *pl_cause_at(uint8_t index);
