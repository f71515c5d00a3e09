/* What the commands that read profiles have in common. */
#pragma once

#include "cli/command.h"
#include "codec/output.h"
#include "model/profile.h"

#define PL_DEFAULT_PROFILE "profile.plateau"

#define PL_OPTION_METRIC \
    { \
        "metric", 0, "NAME", "what to add up: cpu, samples, ... (`plateau info` lists them)" \
    }
#define PL_OPTION_JSON \
    { \
        "json", 0, NULL, "print one JSON object" \
    }

/* Merges the files that the operands name, or reads the default one; and picks the metric that was asked for. The
 * caller owns *out. */
PL_MUST_USE struct pl_error *pl_files_load(const struct pl_arguments *arguments, struct pl_profile **out,
                                           const struct pl_metric **metric);

/* Opens `path` for a result, unless it is one of the files that the operands name. */
PL_MUST_USE struct pl_error *pl_files_open_result(const struct pl_arguments *arguments, const char *path,
                                                  struct pl_output **out);

/* Writes to standard output. */
PL_MUST_USE struct pl_error *pl_files_print(const struct pl_buffer *text);
