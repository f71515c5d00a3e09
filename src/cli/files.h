/* What the commands that read profiles have in common. */
#pragma once

#include "cli/command.h"
#include "codec/output.h"
#include "model/profile.h"

#define PL_DEFAULT_PROFILE "profile.plateau"

/* clang-format off */
#define PL_OPTIONS_READING \
    {"metric", 0, "NAME", "what to add up: cpu, wait, wall, samples, ... (`plateau info` lists them)"}, \
    {"idle", 0, NULL, "count idle threads' time as waiting"}, \
    {"reasons", 0, NULL, "end each wait's stack with its reason, as in [lock: futex]"}
/* clang-format on */
#define PL_OPTION_JSON \
    { \
        "json", 0, NULL, "print one JSON object" \
    }

/* Merges the files that the operands name, or reads the default one. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_files_read(const struct pl_arguments *arguments, struct pl_profile **out);
/* The same, and then applies PL_OPTIONS_READING. */
PL_MUST_USE struct pl_error *pl_files_load(const struct pl_arguments *arguments, struct pl_profile **out,
                                           const struct pl_metric **metric);

/* Opens `path` for a result, unless it is one of the files that the operands name. */
PL_MUST_USE struct pl_error *pl_files_open_result(const struct pl_arguments *arguments, const char *path,
                                                  struct pl_output **out);

/* Writes to standard output. */
PL_MUST_USE struct pl_error *pl_files_print(const struct pl_buffer *text);
