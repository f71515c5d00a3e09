/* Reading a profile with the help of the programs' own files. */
#pragma once

#include "format/format.h"

extern const struct pl_format pl_format_perf_data, pl_format_gmon;

/* With these, pl_profile_read_with() knows every format, and names the frames that a file leaves as addresses. It
 * borrows the arguments, any of which may be NULL. */
struct pl_read_options pl_import_options(const struct pl_log *log, const char *exe, const char *const *debug_folders);
