/* Writing JSON. The text is valid UTF-8 whatever the strings hold, and is safe inside an HTML script element
 * and on a terminal. */
#pragma once

#include "base/buffer.h"

struct pl_json {
    struct pl_buffer *out;
    bool needs_comma;
};

/* Each `key` is a plain ASCII name inside an object, and NULL elsewhere. `bracket` is one of {}[]. */
void pl_json_open(struct pl_json *json, const char *key, char bracket);
void pl_json_close(struct pl_json *json, char bracket);
void pl_json_string(struct pl_json *json, const char *key, struct pl_bytes text);
void pl_json_text(struct pl_json *json, const char *key, const char *text);
void pl_json_int(struct pl_json *json, const char *key, int64_t value);
void pl_json_double(struct pl_json *json, const char *key, double value); /* Must be finite. */
void pl_json_bool(struct pl_json *json, const char *key, bool value);
void pl_json_null(struct pl_json *json, const char *key);

/* Starts a value that the caller then writes to the buffer returned. */
struct pl_buffer *pl_json_raw(struct pl_json *json, const char *key);
