/* What a ClickHouse store's URL says: http(s)://HOST:PORT/[PATH][?database=NAME&cluster=NAME&shards=HOST:PORT,...]. */
#pragma once

#include "base/error.h"
#include "base/string_pool.h"

struct pl_ch_location {
    char *scheme, *address, *path; /* "http://", "host:8123" and "/". */
    char *database, *cluster;      /* Either can stand between quotes in SQL as it is. The second may be empty. */
    struct pl_strings shards;      /* Their addresses, from id 1, if the URL lists them. */
};

/* Fills a zeroed `out`, which needs pl_ch_location_fini() after an error too. */
PL_MUST_USE struct pl_error *pl_ch_location_parse(const char *url, struct pl_ch_location *out);
void pl_ch_location_fini(struct pl_ch_location *location);

/* Adds the address of `host`, with the URL's own port. False if it is no host's name. */
bool pl_ch_location_add_host(const struct pl_ch_location *location, struct pl_bytes host, struct pl_strings *addresses);
