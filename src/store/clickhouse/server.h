/* One ClickHouse server, through its HTTP interface. Rows go both ways in the RowBinary format. */
#pragma once

#include "base/cursor.h"
#include "net/http.h"
#include "store/clickhouse/location.h"

struct pl_ch_server {
    const struct pl_ch_location *location;
    char *address;
    uint64_t timeout_ns;          /* Of each request. */
    size_t answer_limit;          /* Small at first, so that a wrong URL can't fill an agent's memory. */
    const char *settings;         /* For each request, as "&name=value"...; or NULL. */
    struct pl_http_answer answer; /* The last. */
    struct pl_http *http;
};

/* Borrows `location`. Nothing is sent yet. Errors from a server name it. */
PL_MUST_USE struct pl_error *pl_ch_server_open(const struct pl_ch_location *location, const char *address,
                                               uint64_t timeout_ns, struct pl_ch_server **out);
void pl_ch_server_close(struct pl_ch_server *server); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_ch_server, pl_ch_server_close)

/* In the SQL given to these, "$." stands for the database's name and a dot. */

PL_MUST_USE PL_PRINTF(2, 3) struct pl_error *pl_ch_run(struct pl_ch_server *server, const char *format, ...);
PL_MUST_USE struct pl_error *pl_ch_insert(struct pl_ch_server *server, const char *table, struct pl_bytes rows);

/* `rows` is valid until the next request. */
PL_MUST_USE PL_PRINTF(3, 4) struct pl_error *pl_ch_select(struct pl_ch_server *server, struct pl_cursor *rows,
                                                          const char *format, ...);
/* The query, which must be short, can read `hashes` as the table `wanted`. */
PL_MUST_USE PL_PRINTF(4, 5) struct pl_error *pl_ch_select_among(struct pl_ch_server *server, struct pl_bytes hashes,
                                                                struct pl_cursor *rows, const char *format, ...);

/* An error unless the rows were read exactly to their end. */
PL_MUST_USE struct pl_error *pl_ch_check_rows(const struct pl_ch_server *server, const struct pl_cursor *rows);

/* Appends any bytes as an SQL string. */
void pl_ch_add_literal(struct pl_buffer *sql, struct pl_bytes text);

static inline bool pl_ch_has_row(const struct pl_cursor *rows)
{
    return !rows->failed && pl_cursor_left(rows);
}

static inline uint64_t pl_ch_get_u64(struct pl_cursor *rows)
{
    return pl_cursor_uint(rows, sizeof(uint64_t));
}

static inline struct pl_bytes pl_ch_get_string(struct pl_cursor *rows)
{
    return pl_cursor_bytes(rows, pl_cursor_varint(rows));
}
