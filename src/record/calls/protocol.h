/* The memory in which targets count their calls. The recorder makes it, as a System V segment, and reads it at the end,
 * so the counts outlive any process. A target needs no descriptor or path to reach it.
 *
 * The library is built with this too. The recorder trusts nothing in it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PL_COUNTS_VARIABLE "PLATEAU_CALLS" /* The segment's id and its token, in hexadecimal, with a colon between. */

enum {
    PL_COUNTS_FILE_LIMIT = 1 << 14,
    PL_COUNTS_LANE_LIMIT = 1 << 15,
    PL_COUNTS_ROW_LIMIT = 1 << 24,
    PL_COUNTS_PATH_SIZE = 1024,
    PL_COUNTS_TABLES = 18,
    /* A place is the same in every process: a file's index plus one, above an offset into its mapping. 0 is unknown. */
    PL_COUNTS_OFFSET_BITS = 48,
};

/* An executable mapping, as the first process that had it saw it. */
struct pl_counts_file {
    atomic_uint is_ready;
    int32_t pid;
    uint64_t pid_namespace;
    uint64_t start, size, file_offset;
    uint64_t device, inode;
    uint64_t written_unix_ns; /* 0 if the path no longer led to it. */
    char path[PL_COUNTS_PATH_SIZE];
};

/* Three places. */
struct pl_counts_key {
    uint64_t from;     /* Where the function that called the hook will return to. */
    uint64_t hook;     /* Where the hook will return to. */
    uint64_t function; /* What -finstrument-functions says is being entered; 0 with -pg. */
};

/* A key may have many rows, which add up. */
struct pl_counts_row {
    struct pl_counts_key key;
    _Atomic uint64_t calls; /* The key is whole once this isn't 0. */
};

/* Rows that one thread at a time counts in, so that it needs no lock. They are hash tables, each twice the last. */
struct pl_counts_lane {
    _Atomic uint64_t owner; /* A PID namespace above a thread id; or 0, if it is never to be taken over. */
    uint32_t table_count, in_last;
    uint32_t first_rows[PL_COUNTS_TABLES];
};

/* A count may pass its limit. */
struct pl_counts_area {
    uint64_t token; /* Ids are used again, so a process that outlives the recorder may meet a stranger's segment. */
    _Atomic uint64_t file_count, lane_count, row_count, next_lane;
    _Atomic uint64_t missed; /* Calls for which there was no room. */
    struct pl_counts_file files[PL_COUNTS_FILE_LIMIT];
    struct pl_counts_lane lanes[PL_COUNTS_LANE_LIMIT];
    _Alignas(128) struct pl_counts_row rows[PL_COUNTS_ROW_LIMIT];
};

static inline uint64_t pl_counts_in_use(const _Atomic uint64_t *count, uint64_t limit)
{
    uint64_t claimed = *count;
    return claimed < limit ? claimed : limit;
}
