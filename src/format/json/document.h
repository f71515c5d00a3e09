/* What the formats that are JSON share: telling them apart, and turning their numbers into the model's.
 *
 * Keys come in any order, and the first that tells the format may lie anywhere in the file. So one loop reads the
 * outer object, and hands its members to the dialect that the first telling key belongs to. */
#pragma once

#include "codec/column.h"
#include "codec/json_reader.h"
#include "format/format.h"
#include "format/tally.h"

/* Our addition to formats that have no place for it: the name of the metric that the weights came from. */
#define PL_JSON_METRIC_KEY "plateauMetric"
/* Likewise, where they are estimates: the weight of one sample, from which the margins follow. */
#define PL_JSON_GRAIN_KEY "plateauGrain"

struct pl_json_sign {
    const char *key;
    enum pl_json_kind kind;
    bool shared; /* It is in the outer object's "shared". */
};

struct pl_json_dialect {
    const struct pl_json_sign *signs; /* Ends with a NULL key. Every member that matters must be here. */
    void *(*begin)(struct pl_read *read, struct pl_spill *spill); /* For what there is one of for each sample. */
    void (*read_member)(void *self, struct pl_json_reader *json, bool shared); /* Only those in `signs`. */
    struct pl_error *(*finish)(void *self); /* Adds to the profile. `run.cut` is set by then. */
    void (*end)(void *self);
};

extern const struct pl_json_dialect pl_dialect_v8, pl_dialect_speedscope, pl_dialect_firefox;

/* Whether `head` starts a JSON document whose first telling key is this dialect's; for NULL, one that has none yet. */
bool pl_document_matches(struct pl_bytes head, const struct pl_json_dialect *dialect);

/* Reads any dialect. */
PL_MUST_USE struct pl_error *pl_document_read(struct pl_read *read);

/* The error for a file without a part that it needs. */
PL_MUST_USE struct pl_error *pl_document_lacks(const struct pl_read *read, const char *part);

/* Appends the whole items of an array. */
void pl_document_read_numbers(struct pl_json_reader *json, struct pl_column *numbers);

/* An id or a line's number; 0 if it is null, negative or too large. */
static inline uint32_t pl_document_uint(double number)
{
    return number > 0 && number < UINT32_MAX ? (uint32_t)number : 0;
}

/* Rounded, and held between 0 and 2^62 so that two can be added. */
static inline uint64_t pl_document_ns(double ns)
{
    return ns > 0 ? (uint64_t)(int64_t)PL_MIN(__builtin_rint(ns), 0x1p62) : 0;
}

/* Call before adding a thread's first. With millions of samples, a tally left to find its slots' width takes most of
 * the time. */
static inline void pl_document_expect(struct pl_tally *tally, size_t samples, uint64_t span_ns)
{
    if (samples > 2000000)
        tally->slot_ns = PL_MAX(tally->slot_ns, span_ns / 256);
}

/* Adds to a row's value, keeping up to PL_DECIMALS_LIMIT decimals. Null counts as 0. */
PL_MUST_USE struct pl_error *pl_document_add_value(struct pl_profile *profile, size_t row, uint32_t metric,
                                                   double value);

static inline bool pl_document_is_anonymous(struct pl_bytes name)
{
    return !name.size || pl_bytes_equal(name, PL_LITERAL("(anonymous)")) ||
           pl_bytes_equal(name, PL_LITERAL("(anonymous function)"));
}

/* "(anonymous) FILE:LINE:COLUMN", so that such functions stay apart even where only names are shown. */
uint32_t pl_document_anonymous_name(struct pl_profile *profile, uint32_t file, uint32_t line, uint32_t column);

/* A script's URL as a string; a file: URL becomes a path, so that the source can be opened. */
uint32_t pl_document_add_script(struct pl_profile *profile, struct pl_bytes url);
