/* An HTTP client. libcurl is loaded on first use. TLS is always verified, and redirects aren't followed.
 *
 * One thread at a time may use a client. No error or log line shows credentials. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A connection to one server, kept between requests. */
struct pl_http;

/* Credentials come from the environment: PREFIX_USER and PREFIX_PASSWORD for Basic authentication, or PREFIX_TOKEN for
 * a bearer token; each also as a file, named by the same variable with _FILE. A URL that holds any is refused.
 * Files are read again for each request. PLATEAU_CA_FILE names other certificates to trust. The usual variables name a
 * proxy, which is never used for loopback. Nothing is sent yet. */
PL_MUST_USE struct pl_error *pl_http_open(const char *url, const char *variable_prefix, struct pl_http **out);
void pl_http_close(struct pl_http *http); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_http, pl_http_close)

struct pl_http_request {
    const char *url;            /* With the scheme, host and port that the client was opened with. */
    const char *const *headers; /* Each "Name: value", and NULL at the end; or NULL. Control characters are refused. */
    struct pl_bytes body;
    uint64_t timeout_ns;
    size_t answer_limit; /* A longer answer is an error. */
};

struct pl_http_answer {
    int status;
    uint64_t retry_after_ns; /* Or 0. At most a day. */
    struct pl_buffer body;   /* The caller's, to free. It is emptied first. */
};

/* An error means that no whole answer came. Any status is a success. Unless it is 2xx, credentials that the body
 * quotes are replaced with "***". */
PL_MUST_USE struct pl_error *pl_http_post(struct pl_http *http, const struct pl_http_request *request,
                                          struct pl_http_answer *answer);

/* Appends `text` as a part of a URL's query. */
void pl_http_add_escaped(struct pl_buffer *out, struct pl_bytes text);
