/* A server that takes flushes by HTTP: its URL, the headers for it, and what its answers mean. */
#pragma once

#include "net/http.h"
#include "store/store.h"

struct pl_push_protocol {
    const char *name;            /* Of the server, in messages. */
    const char *scheme, *path;   /* A URL either starts with the one, or has the other at the end of its path. */
    const char *variable_prefix; /* See pl_http_open(). */
    bool (*may_retry)(int status);
    struct pl_bytes (*reason_in)(struct pl_bytes answer); /* The part of a refusal that is for people. */
};

struct pl_endpoint {
    const struct pl_push_protocol *protocol;
    const struct pl_log *log;
    struct pl_http *http;
    char *url;
    PL_VEC(char *) headers; /* Ends with NULL. */
    PL_VEC(char *) secrets;
    struct pl_http_answer answer; /* The last. */
};

/* Fills in a zeroed one, which must be finished even after an error. */
PL_MUST_USE struct pl_error *pl_endpoint_init(struct pl_endpoint *endpoint, const struct pl_push_protocol *protocol,
                                              const char *url, const struct pl_log *log);
void pl_endpoint_fini(struct pl_endpoint *endpoint);

/* For every request. A header of the same name that was added before stays instead. */
void pl_endpoint_add_header(struct pl_endpoint *endpoint, const char *name, const char *value);
void pl_endpoint_add_secret(struct pl_endpoint *endpoint, const char *secret);

/* What the server said, fit for a log: short, printable and without secrets. The caller frees it. */
char *pl_endpoint_quote(const struct pl_endpoint *endpoint, struct pl_bytes text);

/* Any status but 2xx is an error, of which `delivery` tells more. */
PL_MUST_USE struct pl_error *pl_endpoint_post(struct pl_endpoint *endpoint, struct pl_bytes body,
                                              struct pl_delivery *delivery);
