/* A ProfilesDictionary, taken into the model, and the fields of the messages that refer to it.
 *
 * Damage doesn't stop a function here: it yields zeros, and leaves the first error in `error`. */
#pragma once

#include "codec/protobuf.h"
#include "format/format.h"
#include "format/pprof/mapping.h"

typedef PL_VEC(uint64_t) pl_otlp_numbers;

struct pl_otlp_function {
    uint32_t name, line, declared_in, file;
};

struct pl_otlp_mapping {
    struct pl_module module;
    uint64_t start, limit, file_offset;
};

struct pl_otlp_stack {
    uint32_t stack;
    bool truncated;
};

/* Rows are by the message's indexes, and hold the profile's ids. A zeroed one is ready, once `read` is set. */
struct pl_otlp_dictionary {
    const struct pl_read *read;
    struct pl_error *error;
    pl_ids strings, frames;
    PL_VEC(struct pl_label) attributes;
    PL_VEC(struct pl_otlp_mapping) mappings;
    PL_VEC(struct pl_otlp_function) functions;
    PL_VEC(struct pl_otlp_stack) stacks;
    pl_otlp_numbers indexes;
};

void pl_otlp_dictionary_fini(struct pl_otlp_dictionary *dictionary);

/* Call it once. */
void pl_otlp_dictionary_read(struct pl_otlp_dictionary *dictionary, struct pl_bytes message);

/* Notes that `what`, such as "a sample", breaks the rules. */
void pl_otlp_refuse(struct pl_otlp_dictionary *dictionary, const char *what);

/* Whether a table of `count` rows has this one. Row 0 may be absent, and that is no damage. */
bool pl_otlp_has_row(struct pl_otlp_dictionary *dictionary, const char *table, uint64_t index, size_t count);
#define PL_OTLP_ROW(dictionary, table, index) \
    (pl_otlp_has_row(dictionary, #table, index, (dictionary)->table.count) \
         ? (dictionary)->table.items[index] \
         : (__typeof__(*(dictionary)->table.items)){0})

/* The next message or string that is field `number`. */
bool pl_otlp_next(struct pl_otlp_dictionary *dictionary, struct pl_cursor *in, uint32_t number, struct pl_bytes *out);

/* Sets `out` to a repeated field's numbers, packed or not. `wire` is that of one of them. */
void pl_otlp_list(struct pl_otlp_dictionary *dictionary, struct pl_bytes message, uint32_t number,
                  enum pl_proto_wire wire, pl_otlp_numbers *out);

/* An AnyValue, as a string of the profile. It is 0 for a list, a map or bytes. */
uint32_t pl_otlp_value(struct pl_otlp_dictionary *dictionary, struct pl_bytes message, uint32_t unit);
