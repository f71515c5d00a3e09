/* Reading JSON (RFC 8259) as a stream: the caller asks for each value in turn, and nothing is kept.
 *
 *     for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
 *         if (PL_JSON_KEY_IS(json, "size"))
 *             size = pl_json_read_number(json);
 *         else
 *             pl_json_skip(json);
 *     }
 *
 * The first error, or an early end, stops the reader: from then on every loop ends and every value is null. So check
 * `stopped` before using what was read, and `error` at the end. Null is accepted in place of any value. */
#pragma once

#include "base/buffer.h"
#include "codec/input.h"

enum {
    PL_JSON_DEPTH_LIMIT = 1000000, /* A call tree takes two levels for each frame. */
    PL_JSON_STRING_LIMIT = 256 << 20,
    PL_JSON_NUMBER_LIMIT = 400, /* Characters. */
};

enum pl_json_kind {
    PL_JSON_NOTHING, /* The reader has stopped. */
    PL_JSON_NULL,
    PL_JSON_BOOL,
    PL_JSON_NUMBER,
    PL_JSON_STRING,
    PL_JSON_ARRAY,
    PL_JSON_OBJECT,
};

struct pl_json_reader {
    bool stopped;           /* With no `error`, the input ended too soon. */
    struct pl_error *error; /* Starts with the line and the column, which counts bytes. The caller may take it. */
    struct pl_buffer key;   /* The last one read. */
    uint64_t line;

    struct pl_input *input;
    const uint8_t *window, *at, *end;
    uint64_t line_offset;
    size_t depth;
    bool at_first, in_null;
    struct pl_buffer text, skipping;
};

/* Borrows `input`, which nothing else may read meanwhile. */
struct pl_json_reader pl_json_reader_of(struct pl_input *input);
void pl_json_reader_fini(struct pl_json_reader *json);
#define PL_AUTO_JSON_READER __attribute__((cleanup(pl_json_reader_fini))) struct pl_json_reader

enum pl_json_kind pl_json_peek(struct pl_json_reader *json);

/* `bracket` is { or [. Call the matching function below until it returns false, and take one value each time. */
void pl_json_enter(struct pl_json_reader *json, char bracket);
bool pl_json_next_key(struct pl_json_reader *json);
bool pl_json_next_item(struct pl_json_reader *json);

#define PL_JSON_KEY_IS(json, literal) pl_bytes_equal(pl_buffer_bytes(&(json)->key), PL_LITERAL(literal))

/* Empty for null. Valid until the next call. Half a surrogate pair becomes U+FFFD; other bytes aren't checked. */
struct pl_bytes pl_json_read_string(struct pl_json_reader *json);
double pl_json_read_number(struct pl_json_reader *json); /* NaN for null. */
void pl_json_skip(struct pl_json_reader *json);

/* For text around a document: what is left of the line from its next visible character, or its start if it is long.
 * Empty at the end. Valid until the next call. */
struct pl_bytes pl_json_peek_line(struct pl_json_reader *json);
void pl_json_skip_line(struct pl_json_reader *json);

/* Stops the reader with an error at its position, unless it has stopped already. */
PL_PRINTF(2, 3) void pl_json_fail(struct pl_json_reader *json, const char *format, ...);
