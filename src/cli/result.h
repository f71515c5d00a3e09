/* Where commands put their results. */
#pragma once

#include "cli/command.h"
#include "codec/output.h"

/* Whether a result at `path` would take the place of the file `other`. */
bool pl_result_would_replace(const char *path, const char *other);

/* Opens `path` for a result, unless it is one of the files that the operands name. */
PL_MUST_USE struct pl_error *pl_result_open(const struct pl_arguments *arguments, const char *path,
                                            struct pl_output **out);

/* Writes to standard output. */
PL_MUST_USE struct pl_error *pl_result_print(const struct pl_buffer *text);
