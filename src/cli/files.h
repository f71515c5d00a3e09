/* How commands read the profiles that they are given, and the options for that. */
#pragma once

#include "cli/command.h"
#include "model/profile.h"

#define PL_DEFAULT_PROFILE "profile.plateau"
#define PL_SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define PL_ARGUMENT_FILES "FILE..." /* Of an option that names inputs. */

/* clang-format off */
#define PL_OPTIONS_READING \
    {"metric", 0, "NAME", "what to add up: cpu, wait, wall, samples, ... (`plateau info` lists them)"}, \
    {"idle", 0, NULL, "count idle threads' time as waiting"}, \
    {"reasons", 0, NULL, "end each wait's stack with its reason, as in [lock: futex]"}, \
    {"focus", 0, "PATTERN", "only samples with such a function on their stack"}, \
    {"ignore", 0, "PATTERN", "only samples without"}, \
    {"hide", 0, "PATTERN", "take such frames out, and give their cost to the caller"}, \
    {"thread", 0, "PATTERN|ID", "only these threads"}, \
    {"label", 0, "KEY[=VALUE]", "only samples with this label, as in reason=lock"}, \
    {"since", 0, "TIME", "only from this long after the start, as in 1.5s or 200ms"}, \
    {"until", 0, "TIME", "only up to then"}, \
    {"plumbing", 0, NULL, "show the frames of an interpreter or a virtual machine that only carry calls"}, \
    {"fold-recursion", 0, NULL, "show a recursive function once in each stack"}, \
    {"exe", 0, "FILE", "the program that was profiled, for gmon.out and other files that hold only addresses"}, \
    PL_OPTION_DEBUG_DIR
#define PL_OPTION_DEBUG_DIR {"debug-dir", 0, "DIR[:DIR]", "look here for debug files, before " PL_SYSTEM_DEBUG_FOLDER}
#define PL_OPTION_OWN {"own", 0, "PATTERN", "your code is just what has such a name, file or module"}
/* clang-format on */
#define PL_OPTION_JSON \
    { \
        "json", 0, NULL, "print one JSON object" \
    }

/* Merges the files that the operands name, or reads the default one; applies PL_OPTIONS_READING; and picks the metric.
 * The caller owns *out. With a NULL `metric` the profile is to be written whole, and idle time stays as recorded. */
PL_MUST_USE struct pl_error *pl_files_load(const struct pl_arguments *arguments, struct pl_profile **out,
                                           const struct pl_metric **metric);
/* That gives estimated stacks to a source that holds none, and says so on standard error (analysis/estimate.h). This
 * does so only if a filter needs them. It is for commands that work from the edges. */
PL_MUST_USE struct pl_error *pl_files_load_as_recorded(const struct pl_arguments *arguments, struct pl_profile **out,
                                                       const struct pl_metric **metric);
/* The same as the last, for these files in place of the operands. `paths` ends with NULL. */
PL_MUST_USE struct pl_error *pl_files_load_these(const struct pl_arguments *arguments, const char *const *paths,
                                                 struct pl_profile **out, const struct pl_metric **metric);
/* Likewise for one run of a diff. Events count as sampled even if none was missed, since their numbers differ by chance
 * from run to run. */
PL_MUST_USE struct pl_error *pl_files_load_to_compare(const struct pl_arguments *arguments, const char *path,
                                                      struct pl_profile **out, const struct pl_metric **metric);
/* As pl_files_load(), for one file, and with no notes or warnings. */
PL_MUST_USE struct pl_error *pl_files_load_quietly(const struct pl_arguments *arguments, const char *path,
                                                   struct pl_profile **out, const struct pl_metric **metric);
/* What loading does once the files are read, for a profile from elsewhere. Messages call it `name`. */
PL_MUST_USE struct pl_error *pl_files_prepare(const struct pl_arguments *arguments, const char *name,
                                              struct pl_profile *profile, const struct pl_metric **metric);
/* Finds what can be found wrong with the filters before there is a profile. */
PL_MUST_USE struct pl_error *pl_files_check_filters(const struct pl_arguments *arguments);

/* Those of --source-path, then NULL. One free() releases it all. */
const char **pl_files_source_folders(const struct pl_arguments *arguments);
/* Likewise, those of PL_OPTION_DEBUG_DIR, then the system's. */
const char **pl_files_debug_folders(const struct pl_arguments *arguments);
