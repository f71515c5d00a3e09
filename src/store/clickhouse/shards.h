/* The servers that hold a database: finding them, choosing one for a series, and keeping all their tables in order. */
#pragma once

#include "base/log.h"
#include "store/clickhouse/server.h"

struct pl_ch_shard {
    char *address;
    bool takes_flushes;     /* The URL's own server may be there only to answer queries. */
    uint64_t next_visit_ns; /* On the clock of pl_now_ns(). */
};

/* A zeroed list is empty. */
typedef PL_VEC(struct pl_ch_shard) pl_ch_shards;

void pl_ch_shards_fini(pl_ch_shards *shards);

/* Brings the list up to date. It asks the URL's server, unless the URL is enough. An error changes nothing. */
PL_MUST_USE struct pl_error *pl_ch_shards_find(pl_ch_shards *shards, const struct pl_ch_location *location);

/* Of a list that has been found. Another shard more or less changes the choice for few series. */
const char *pl_ch_shards_choose(const pl_ch_shards *shards, uint64_t series);
/* NULL if it isn't in the list. */
struct pl_ch_shard *pl_ch_shards_get(const pl_ch_shards *shards, const char *address);

/* An error unless queries on the cluster will see what is written to this server, and see it once. */
PL_MUST_USE struct pl_error *pl_ch_check_shard(struct pl_ch_server *server);

/* On the servers whose turn has come, makes the tables and drops what has expired. It takes a few seconds at most.
 * Failures are logged, and tried again in a while. */
void pl_ch_shards_visit(pl_ch_shards *shards, const struct pl_ch_location *location, const struct pl_log *log);
