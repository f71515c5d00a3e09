/* Regular expressions (PCRE2) that come from untrusted files. One thread at a time may use each. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct pl_regex;

/* It must match the whole of a text. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_regex_compile_whole(struct pl_bytes pattern, struct pl_regex **out);
void pl_regex_free(struct pl_regex *regex); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_regex, pl_regex_free)

bool pl_regex_matches(struct pl_regex *regex, struct pl_bytes text);

/* Whether a match was given up for backtracking too much. Nothing matches after that. */
bool pl_regex_gave_up(const struct pl_regex *regex);
