/* The native file's constants, shared by its reader and writer. docs/file-format.md is the specification. */
#pragma once

#include "format/format.h"

#define PL_NATIVE_MAGIC "\x89PLATEAU\r\n\x1a\n"

enum {
    PL_NATIVE_VERSION = 1,
    PL_NATIVE_HEADER_SIZE = 16,
    PL_NATIVE_CHUNK_HEADER_SIZE = 16,
    PL_NATIVE_CHUNK_LIMIT = 64 << 20,
    PL_NATIVE_ROW_LIMIT = 4096,
    PL_NATIVE_COLUMN_LIMIT = 1024,
};

enum pl_native_section {
    PL_SECTION_STRINGS = 1,
    PL_SECTION_MODULES,
    PL_SECTION_FUNCTIONS,
    PL_SECTION_SITES,
    PL_SECTION_FRAMES,
    PL_SECTION_FRAME_SITES,
    PL_SECTION_STACK_RESET,
    PL_SECTION_STACKS,
    PL_SECTION_THREADS,
    PL_SECTION_LABELS,
    PL_SECTION_METRICS,
    PL_SECTION_SAMPLES,
    PL_SECTION_EDGES,
    PL_SECTION_RUN,
    PL_SECTION_SOURCES,
    PL_SECTION_KINDS,
};

/* In these two, a column for each metric follows the fixed ones. */
enum {
    PL_NATIVE_SAMPLE_COLUMNS = 5,
    PL_NATIVE_EDGE_COLUMNS = 3
};

/* Tells a damaged size from a cut file. */
static inline uint32_t pl_native_header_check(struct pl_bytes chunk_header)
{
    return (uint32_t)pl_hash_bytes(pl_bytes_take(chunk_header, 12));
}

PL_MUST_USE struct pl_error *pl_native_write(const struct pl_write *write);
