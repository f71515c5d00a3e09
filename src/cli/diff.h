/* Comparing runs and reporting on them, for `diff` and `query --diff`. */
#pragma once

#include "cli/picture.h"
#include "report/diff.h"

/* clang-format off */
#define PL_OPTIONS_DIFF \
    {"fail-above", 0, "PERCENT", "exit with 3 on a significant regression of more than this much of the whole"}, \
    {"rows", 'n', "N", "how many rows to show; 0 is all (default 20, and all in JSON)"}, \
    {"markdown", 0, NULL, "print Markdown, for a pull request"}, \
    {"title", 0, "TEXT", "the flame graph's heading"}
/* clang-format on */

extern const char *const pl_diff_bases[]; /* The choices of --basis. */

/* What those ask for, with "basis", "output", "open" and "json". */
struct pl_diff_request {
    const struct pl_arguments *arguments;
    struct pl_diff_style style;
    enum pl_basis basis; /* If the style says that it was chosen. */
    double limit;        /* Or negative. */
};

PL_MUST_USE struct pl_error *pl_diff_request_read(const struct pl_arguments *arguments, struct pl_diff_request *out);

/* The runs must agree in their metric. `prepare_picture` may add frames to their profiles. */
PL_MUST_USE struct pl_error *pl_diff_request_answer(const struct pl_diff_request *request,
                                                    const struct pl_diff_runs *runs,
                                                    void (*prepare_picture)(void *context), void *context, int *status);
