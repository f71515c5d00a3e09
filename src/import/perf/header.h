/* What a perf.data file says about its recording: the events, the machine, the build ids.
 *
 * The layout is that of tools/perf/Documentation/perf.data-file-format.txt in Linux. A file has all this in sections
 * around its records, and a pipe in records of perf's own. Numbers have the byte order of the machine that wrote. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/string_pool.h"

struct pl_perf_event {
    uint32_t type;
    uint64_t config, period; /* The second is in hertz if `by_frequency`. */
    uint64_t sample_type, read_format, branch_type, user_registers;
    uint32_t chain_limit;
    bool by_frequency, is_inherited;
    bool stamps_all; /* Records other than samples end with some of a sample's fields. */
    uint32_t name;   /* In the header's strings; 0 if the file gives none. */
};

/* One instance of an event, on one CPU or thread. */
struct pl_perf_counter {
    uint64_t id;
    uint32_t event;
};

struct pl_perf_build_id {
    uint32_t path, build_id;
};

/* A zeroed one is empty. Strings are 0 where the file is silent. */
struct pl_perf_header {
    bool is_swapped;
    struct pl_strings strings;
    PL_VEC(struct pl_perf_event) events;
    PL_TABLE(struct pl_perf_counter) counters;
    PL_TABLE(struct pl_perf_build_id) build_ids;
    uint32_t host, release, arch, command, kernel_build_id;
    uint64_t clock_unix_ns, clock_ns; /* One moment, by the calendar and by the samples' clock. */
    time_t written;                   /* When the file was last changed. */
    bool is_in_folder;                /* Its samples are in other files. */
    bool lacks_sections;
};

/* Where the records are. */
struct pl_perf_span {
    uint64_t offset, size; /* The size is 0 if perf never finished. */
};

enum {
    PL_PERF_PIPE_HEADER_SIZE = 16
};

void pl_perf_header_fini(struct pl_perf_header *header);

static inline uint64_t pl_perf_uint(const struct pl_perf_header *header, struct pl_cursor *in, size_t width)
{
    uint64_t value = pl_cursor_uint(in, width);
    return header->is_swapped ? __builtin_bswap64(value) >> (64 - 8 * width) : value;
}

/* Reads the sections of the file form. */
PL_MUST_USE struct pl_error *pl_perf_header_read(struct pl_perf_header *header, int fd, struct pl_perf_span *records);
/* Takes what a record of perf's own says, if it is one of those that stand for a section. */
PL_MUST_USE struct pl_error *pl_perf_header_take(struct pl_perf_header *header, struct pl_bytes record);

const struct pl_perf_counter *pl_perf_header_counter(const struct pl_perf_header *header, uint64_t id); /* Or NULL. */
/* The build id of the file with this path, or 0. */
uint32_t pl_perf_header_build_id(const struct pl_perf_header *header, uint32_t path);
void pl_perf_event_add_name(const struct pl_perf_header *header, const struct pl_perf_event *event,
                            struct pl_buffer *out);
