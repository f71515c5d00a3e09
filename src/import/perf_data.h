/* The files and pipes that `perf record` writes. */
#pragma once

#include "format/format.h"

extern const struct pl_format pl_format_perf_data;
