/* A server's credentials, from the variables that net/http.h names. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed one is none. */
struct pl_credentials {
    struct pl_buffer header; /* "Authorization: ...", or empty. */
    struct pl_buffer secret; /* The password or the token, as it was given. */
};

void pl_credentials_fini(struct pl_credentials *credentials);
#define PL_AUTO_CREDENTIALS __attribute__((cleanup(pl_credentials_fini))) struct pl_credentials

/* Fills a zeroed `out`. An error names variables, and never shows their values. */
PL_MUST_USE struct pl_error *pl_credentials_read(const char *variable_prefix, struct pl_credentials *out);

/* Fills an empty `out` with the line that PREFIX_NAME holds, or the file that PREFIX_NAME_FILE names; or with nothing.
 */
PL_MUST_USE struct pl_error *pl_credentials_read_value(const char *prefix, const char *name, struct pl_buffer *out);

/* Replaces them with "***" in `text`: some servers quote what they refuse. */
void pl_credentials_hide(const struct pl_credentials *credentials, struct pl_buffer *text);

/* Whether it could be part of a header: it holds no control character. */
bool pl_is_header_text(struct pl_bytes text);
