/* The tables on one server: what they hold, making them, and dropping what has expired. See docs/clickhouse.md. */
#pragma once

#include "base/clock.h"
#include "store/clickhouse/server.h"
#include "store/store.h"

#define PL_CH_DAY (86400 * PL_SECOND)
#define PL_CH_NEVER UINT32_MAX                       /* As a day of expiry. */
#define PL_CH_HOUR "intDiv(start_ns, 3600000000000)" /* A part of the key of flushes. */

/* What a row of `symbols` is. The numbers are stored. */
enum pl_ch_kind {
    PL_CH_LAYOUT,
    PL_CH_CONTEXT,
    PL_CH_STACK,
    PL_CH_FRAME,
    PL_CH_KINDS,
};

/* A flush's first entry has context 0, and these values. So one query sums samples and counts the same flushes. */
enum {
    PL_CH_FLUSHES,
    PL_CH_RECORDED_NS,
    PL_CH_LOST,
    PL_CH_MAGNITUDE, /* A bound on any of its sums, in units of PL_CH_MAGNITUDE_UNIT: the server's overflow silently. */
    PL_CH_FIGURES,
};
#define PL_CH_MAGNITUDE_UNIT (INT64_C(1) << 24)

/* The `service` column: 0 if there is no such tag. */
uint64_t pl_ch_service_of(struct pl_tags tags);

struct pl_ch_schema {
    bool exists;
    bool is_distributed;
    bool has_async_insert; /* The server can gather inserts. */
    uint64_t mark;         /* It changes if the tables are made anew. */
};

/* It is an error if the tables are of a later version, or of another cluster than the URL names. */
PL_MUST_USE struct pl_error *pl_ch_schema_read(struct pl_ch_server *server, struct pl_ch_schema *out);
/* The same, after making what is missing. Any number of agents may do so at once, or die at it. */
PL_MUST_USE struct pl_error *pl_ch_schema_ensure(struct pl_ch_server *server, struct pl_ch_schema *out);

PL_MUST_USE struct pl_error *pl_ch_schema_expire(struct pl_ch_server *server);
