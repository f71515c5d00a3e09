#include "import/import.h"

#include "import/name_frames.h"
#include "symbol/demangle.h"

static const struct pl_format *const formats[] = {&pl_format_perf_data, &pl_format_gmon, NULL};

struct pl_read_options pl_import_options(const struct pl_log *log, const char *exe, const char *const *debug_folders)
{
    return (struct pl_read_options){log, exe, debug_folders, formats, pl_name_frames, pl_demangle};
}
