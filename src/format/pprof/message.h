/* A Profile message as the file has it. Its parts come in any order, so references are followed only at the end. */
#pragma once

#include "format/format.h"
#include "format/pprof/held.h"
#include "format/pprof/schema.h"

/* Each is indexed by field number. No field has the number 0, so a row's id is there too, as its key. */
struct pl_pprof_type {
    uint64_t fields[TYPE_FIELDS];
};
struct pl_pprof_mapping_row {
    uint64_t fields[MAPPING_BUILD_ID + 1];
};
struct pl_pprof_function {
    uint64_t fields[FUNCTION_FIELDS];
};

struct pl_pprof_line {
    uint64_t function, number;
};

struct pl_pprof_location {
    uint64_t id, mapping, address;
    uint32_t first_line, line_count; /* The innermost comes first. */
};

struct pl_pprof_message {
    struct pl_read *read;
    pl_ids strings; /* As the profile knows them. */
    PL_VEC(struct pl_pprof_type) types;
    PL_TABLE(struct pl_pprof_mapping_row) mappings;
    PL_TABLE(struct pl_pprof_function) functions;
    PL_TABLE(struct pl_pprof_location) locations;
    PL_VEC(struct pl_pprof_line) lines;
    struct pl_held samples;       /* A sample's tag is its label set. */
    struct pl_strings label_sets; /* Each is a Sample message with only its labels. */
    struct pl_buffer labels;      /* Those of the sample being read. */
    bool has_negatives;
    struct pl_pprof_type period_type;
    uint64_t numbers[PROFILE_FIELDS]; /* The fields that are plain numbers; and the first comment. */

    struct pl_error *dangling; /* The first reference to something that isn't there. */
};

bool pl_pprof_matches(struct pl_bytes head);

/* `message` starts zeroed, but for `read`. */
PL_MUST_USE struct pl_error *pl_pprof_message_read(struct pl_pprof_message *message);
void pl_pprof_message_fini(struct pl_pprof_message *message);

/* Most producers number a table's rows from 1, in order. A row that is in its place is left out of the index. */
static inline uint32_t pl_pprof_find_row(const struct pl_index *index, const void *rows, size_t count, size_t row_size,
                                         uint64_t id)
{
    if (id - 1 < count && !memcmp((const char *)rows + (id - 1) * row_size, &id, sizeof(id)))
        return (uint32_t)(id - 1);
    return pl_index_find(index, rows, row_size, &id, sizeof(id));
}

/* The row of the mapping, function or location with this id, or PL_NO_ID. */
#define PL_PPROF_FIND(table, id) \
    pl_pprof_find_row(&(table)->index, (table)->items, (table)->count, sizeof(*(table)->items), id)

/* Sets `dangling`, unless the file was cut, which explains it. */
void pl_pprof_message_lacks(struct pl_pprof_message *message, const char *what, uint64_t id);

/* The profile's id for an entry of the string table; 0 if it is lacking. */
uint32_t pl_pprof_message_string(struct pl_pprof_message *message, uint64_t index);
