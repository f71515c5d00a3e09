/* Choosing functions by a regular expression (PCRE2), which may match anywhere in a name. A name also matches itself,
 * whatever characters it holds. After "file=" or "module=", it is matched against that path instead. */
#pragma once

#include "model/profile.h"

struct pl_pattern;

/* `text` needn't be a valid expression if it is the name of a function or a thread. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_pattern_compile(const struct pl_profile *profile, const char *text,
                                                struct pl_pattern **out);
void pl_pattern_free(struct pl_pattern *pattern); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_pattern, pl_pattern_free)

bool pl_pattern_matches(struct pl_pattern *pattern, struct pl_bytes text);
bool pl_pattern_matches_function(struct pl_pattern *pattern, const struct pl_profile *profile, uint32_t function);
/* The same, but a plain pattern may match its file or module too. */
bool pl_pattern_matches_anything_of(struct pl_pattern *pattern, const struct pl_profile *profile, uint32_t function);

/* Appends the functions that are called exactly `text`; or if there are none, those that it matches. If there are none
 * either, the error suggests similar names. */
PL_MUST_USE struct pl_error *pl_pattern_find_functions(const struct pl_profile *profile, const char *text, pl_ids *out);
