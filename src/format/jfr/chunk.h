/* One chunk of a Java Flight Recorder file. It describes its own types, and holds all the constants that its events
 * refer to. The layout is that of OpenJDK's reader, jdk.jfr.internal.consumer. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/string_pool.h"

#define PL_JFR_MAGIC "FLR\0"
enum {
    PL_JFR_HEADER_SIZE = 68
};

enum pl_jfr_kind {
    PL_JFR_STRUCT,
    PL_JFR_STRING,
    PL_JFR_BYTE,
    PL_JFR_SHORT,
    PL_JFR_INT,
    PL_JFR_LONG,
    PL_JFR_FLOAT,
    PL_JFR_DOUBLE,
};

struct pl_jfr_field {
    uint64_t type_id;
    uint32_t name;
    uint32_t unit; /* What a span of time is counted in: "TICKS", "NANOSECONDS" and so on. */
    bool is_pooled, is_array;
};

struct pl_jfr_type {
    uint64_t id;
    uint32_t name, first_field, field_count;
    enum pl_jfr_kind kind;
};

struct pl_jfr_constant {
    uint64_t type_id, key;
    size_t offset;
};

struct pl_jfr_chunk {
    struct pl_bytes bytes; /* Borrowed. It may be cut short. */
    uint64_t size, start_unix_ns, duration_ns, start_ticks, ticks_per_second;
    bool has_varints;

    struct pl_strings names;
    PL_TABLE(struct pl_jfr_type) types;
    PL_VEC(struct pl_jfr_field) fields;
    PL_TABLE(struct pl_jfr_constant) constants;
};

/* Something in the chunk. `type` is NULL if it is absent. */
struct pl_jfr_value {
    const struct pl_jfr_type *type;
    size_t offset;
    const struct pl_jfr_field *field; /* That it came from, if any. */
};

/* Reads just the header. */
PL_MUST_USE struct pl_error *pl_jfr_chunk_init(struct pl_jfr_chunk *chunk, struct pl_bytes header);
/* Reads the types and finds the constants. */
PL_MUST_USE struct pl_error *pl_jfr_chunk_index(struct pl_jfr_chunk *chunk, struct pl_bytes bytes);
void pl_jfr_chunk_fini(struct pl_jfr_chunk *chunk);

/* `*offset` starts as PL_JFR_HEADER_SIZE. Returns false at the end, or at an event that isn't whole. */
bool pl_jfr_next_event(const struct pl_jfr_chunk *chunk, size_t *offset, uint64_t *type_id, struct pl_jfr_value *event);

/* These take absent and damaged values too, and then yield nothing. References to constants are followed. */
struct pl_jfr_value pl_jfr_get(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value, const char *field);
int64_t pl_jfr_integer(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value);
int64_t pl_jfr_duration_ns(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value);
/* Replaces the contents of `out`. For a structure, such as a symbol or a class, it is its first field or its name. */
void pl_jfr_text(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value, struct pl_buffer *out);

typedef PL_VEC(struct pl_jfr_value) pl_jfr_values;
/* Replaces the contents of `out` with the elements of an array. */
void pl_jfr_elements(const struct pl_jfr_chunk *chunk, struct pl_jfr_value array, pl_jfr_values *out);

/* ---- For this folder's files ---- */

uint64_t pl_jfr_read_integer(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, size_t width);
/* Appends to `out`, unless that is NULL. Returns true, with `*key`, if the string is in the pool instead. */
bool pl_jfr_read_string(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, struct pl_buffer *out, uint64_t *key);
void pl_jfr_skip(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, const struct pl_jfr_type *type);
const struct pl_jfr_type *pl_jfr_type(const struct pl_jfr_chunk *chunk, uint64_t id); /* Or NULL. */
