/* A Firefox profile as the file has it, before its indexes are followed: tables refer to others that may come later.
 *
 * The Gecko form keeps a table as a schema and rows, and the processed form as columns. Both are held as columns. The
 * formats are described in docs-developer/ and src/types/ of github.com/firefox-devtools/profiler. */
#pragma once

#include <math.h>

#include "format/json/document.h"

enum pl_fx_column {
    PL_FX_SAMPLE_STACK,
    PL_FX_SAMPLE_TIME,
    PL_FX_SAMPLE_TIME_DELTA,
    PL_FX_SAMPLE_WEIGHT,
    PL_FX_SAMPLE_CPU,
    PL_FX_SAMPLE_COLUMNS,
    PL_FX_STACK_FRAME = PL_FX_SAMPLE_COLUMNS,
    PL_FX_STACK_PREFIX,
    PL_FX_STACK_PREFIX_OFFSET, /* From version 66. */
    PL_FX_FRAME_LOCATION,      /* Gecko's. */
    PL_FX_FRAME_FUNC,
    PL_FX_FRAME_LINE,
    PL_FX_FRAME_CATEGORY,
    PL_FX_FRAME_ADDRESS,
    PL_FX_FRAME_INLINE_DEPTH,
    PL_FX_FRAME_LIB,   /* From version 70. */
    PL_FX_FRAME_FLAGS, /* From version 71. */
    PL_FX_FUNC_NAME,
    PL_FX_FUNC_RESOURCE,
    PL_FX_FUNC_FILE,
    PL_FX_FUNC_SOURCE, /* From version 58. */
    PL_FX_FUNC_LINE,
    PL_FX_FUNC_COLUMN,
    PL_FX_FUNC_FLAGS, /* From version 75. */
    PL_FX_RESOURCE_LIB,
    PL_FX_RESOURCE_NAME,
    PL_FX_RESOURCE_TYPE,
    PL_FX_SOURCE_FILE,
    PL_FX_COLUMNS,
};

enum {
    PL_FX_RESOURCE_IS_LIBRARY = 1
};

struct pl_fx_lib {
    uint64_t start, end, offset; /* Gecko's. */
    uint32_t path, build_id;
};

typedef PL_VEC(struct pl_fx_lib) pl_fx_libs;

typedef PL_VEC(double) pl_numbers;

/* A thread's tables, or those that threads share. Strings are ids in the file's own pool. */
struct pl_fx_tables {
    pl_numbers *columns; /* PL_FX_COLUMNS of them, or NULL if there are none. The samples' are empty. */
    pl_ids strings;
    pl_fx_libs libs;
};

struct pl_fx_thread {
    struct pl_fx_tables tables;
    struct pl_column samples[PL_FX_SAMPLE_COLUMNS];
    struct pl_thread identity;
    uint32_t process, weight_type;
};

/* The outer object, or one of Gecko's subprocesses. */
struct pl_fx_process {
    struct pl_fx_tables shared;
    pl_ids categories;
    double start_ms, interval_ms, version, grain;
    uint32_t product, cpu_unit, metric_name;
};

struct pl_fx_file {
    struct pl_spill *spill;
    struct pl_strings strings; /* Most belong to markers, and never reach the profile. */
    PL_VEC(struct pl_fx_process) processes;
    PL_VEC(struct pl_fx_thread) threads;
};

void pl_fx_file_init(struct pl_fx_file *file, struct pl_spill *spill);
void pl_fx_file_fini(struct pl_fx_file *file);
void pl_fx_file_read_member(struct pl_fx_file *file, struct pl_json_reader *json, bool shared);

static inline size_t pl_fx_count(const struct pl_fx_tables *tables, enum pl_fx_column column)
{
    return tables->columns ? tables->columns[column].count : 0;
}

/* NaN where the file has null or nothing. A row is itself a cell as a rule, so it may be NaN too. */
static inline double pl_fx_cell(const struct pl_fx_tables *tables, enum pl_fx_column column, double row)
{
    return row >= 0 && row < (double)pl_fx_count(tables, column) ? tables->columns[column].items[(size_t)row] : NAN;
}

/* The same for a list of strings, with 0 for none. */
static inline uint32_t pl_fx_string(const pl_ids *strings, double index)
{
    return index >= 0 && index < (double)strings->count ? strings->items[(size_t)index] : 0;
}
