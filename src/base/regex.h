/* Regular expressions (PCRE2), with a bound on the work of a match. One thread at a time may use each. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct pl_regex;

/* The first may match anywhere in a text, and the second must match the whole. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_regex_compile(struct pl_bytes pattern, struct pl_regex **out);
PL_MUST_USE struct pl_error *pl_regex_compile_whole(struct pl_bytes pattern, struct pl_regex **out);
void pl_regex_free(struct pl_regex *regex); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_regex, pl_regex_free)

bool pl_regex_matches(struct pl_regex *regex, struct pl_bytes text);

/* Whether a match was given up for backtracking too much. */
bool pl_regex_gave_up(const struct pl_regex *regex);
