#include "store/clickhouse/schema.h"

#include <inttypes.h>

#define VERSION 1

/* A flush is one row, so it arrives whole or not at all, and FINAL counts it once however often it arrives. Rows are
 * large, and old servers size their granules by rows alone. */
#define FLUSHES \
    "(day UInt32, expiry UInt32, service UInt64, series UInt64, start_ns UInt64, end_ns UInt64, id UInt64, " \
    "tag_keys Array(String), tag_values Array(String), layout UInt64, " \
    "stacks Array(UInt64), contexts Array(UInt64), amounts Array(Array(Int64))) " \
    "ENGINE = ReplacingMergeTree PARTITION BY (day, expiry) " \
    "ORDER BY (service, " PL_CH_HOUR ", series, start_ns, id) SETTINGS index_granularity = 32"

/* Each partition has all that the flushes of the same partition need, so the two expire together. */
#define SYMBOLS \
    "(day UInt32, expiry UInt32, service UInt64, kind UInt8, hash UInt64, " \
    "record String, frames Array(UInt64), functions Array(String)) " \
    "ENGINE = ReplacingMergeTree PARTITION BY (day, expiry) " \
    "ORDER BY (kind, service, hash) SETTINGS index_granularity = 1024"

static const char *const partitioned[] = {"flushes", "symbols"}; /* Those that refer to others first. */

uint64_t pl_ch_service_of(struct pl_tags tags)
{
    for (size_t i = 0; i < tags.count; i++) {
        if (!strcmp(tags.items[i].key, PL_TAG_SERVICE))
            return pl_hash_bytes(pl_bytes_text(tags.items[i].value)) | 1;
    }
    return 0;
}

static struct pl_error *read_versions(struct pl_ch_server *server, struct pl_ch_schema *out)
{
    const struct pl_ch_location *location = server->location;
    struct pl_cursor rows;
    PL_TRY(pl_ch_select(server, &rows, "SELECT max(version), sum(mark), max(cluster) FROM $.versions"));
    uint64_t version = pl_cursor_uint(&rows, sizeof(uint32_t));
    out->mark = pl_ch_get_u64(&rows);
    struct pl_bytes cluster = pl_ch_get_string(&rows);
    if (rows.offset) /* Some settings make the sum of nothing no row at all. */
        PL_TRY(pl_ch_check_rows(server, &rows));
    if (version > VERSION)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "%s: the database %s has version %" PRIu64 " of the schema, and this plateau knows only up "
                            "to %d; use a newer plateau",
                            server->address, location->database, version, VERSION);
    if (cluster.size && *location->cluster && !pl_bytes_equal(cluster, pl_bytes_text(location->cluster)))
        return pl_error_new(PL_ERR_USAGE, "%s: the database %s belongs to the cluster %.*s; name that in the URL",
                            server->address, location->database, (int)PL_MIN(cluster.size, (size_t)100),
                            (const char *)cluster.data);
    out->exists = version;
    out->is_distributed = cluster.size;
    return NULL;
}

struct pl_error *pl_ch_schema_read(struct pl_ch_server *server, struct pl_ch_schema *out)
{
    struct pl_cursor rows;
    PL_TRY(pl_ch_select(server, &rows,
                        "SELECT name FROM system.tables WHERE database = '%s' AND name = 'versions' UNION ALL "
                        "SELECT name FROM system.settings WHERE name = 'async_insert'",
                        server->location->database));
    *out = (struct pl_ch_schema){0};
    bool has_versions = false;
    while (pl_ch_has_row(&rows)) {
        struct pl_bytes name = pl_ch_get_string(&rows);
        if (pl_bytes_equal(name, PL_LITERAL("versions")))
            has_versions = true;
        else if (pl_bytes_equal(name, PL_LITERAL("async_insert")))
            out->has_async_insert = true;
        else
            rows.failed = true;
    }
    PL_TRY(pl_ch_check_rows(server, &rows));
    return has_versions ? read_versions(server, out) : NULL;
}

/* The row in `versions` comes last, and says that the rest is there. */
static struct pl_error *create(struct pl_ch_server *server)
{
    const char *database = server->location->database, *cluster = server->location->cluster;
    PL_TRY(pl_ch_run(server, "CREATE DATABASE IF NOT EXISTS `%s`", database));
    PL_TRY(pl_ch_run(server, "CREATE TABLE IF NOT EXISTS $.flushes " FLUSHES));
    PL_TRY(pl_ch_run(server, "CREATE TABLE IF NOT EXISTS $.symbols " SYMBOLS));
    for (size_t i = 0; *cluster && i < PL_COUNT(partitioned); i++)
        PL_TRY(pl_ch_run(server, "CREATE TABLE IF NOT EXISTS $.all_%s AS $.%s ENGINE = Distributed('%s', '%s', '%s')",
                         partitioned[i], partitioned[i], cluster, database, partitioned[i]));
    PL_TRY(pl_ch_run(server, "CREATE TABLE IF NOT EXISTS $.versions (version UInt32, cluster String, mark UInt64) "
                             "ENGINE = MergeTree ORDER BY version"));
    return pl_ch_run(server, "INSERT INTO $.versions SELECT toUInt32(%d), '%s', rand64()", VERSION, cluster);
}

struct pl_error *pl_ch_schema_ensure(struct pl_ch_server *server, struct pl_ch_schema *out)
{
    bool wants_cluster = *server->location->cluster;
    PL_TRY(pl_ch_schema_read(server, out));
    if (!out->exists || (wants_cluster && !out->is_distributed)) {
        PL_TRY(create(server));
        PL_TRY(pl_ch_schema_read(server, out));
    }
    if (!out->exists)
        return pl_error_new(PL_ERR_CORRUPT,
                            "%s: the tables that were just made aren't there; give the URL of one ClickHouse server",
                            server->address);
    /* This server may be none of its shards, and then no query would see the flushes. */
    if (out->is_distributed && !wants_cluster)
        return pl_error_new(PL_ERR_USAGE, "%s: the database %s belongs to a cluster; add cluster=NAME to the URL",
                            server->address, server->location->database);
    return NULL;
}

static struct pl_error *expire(struct pl_ch_server *server, const char *table)
{
    struct pl_cursor rows;
    /* By the server's clock, so that one agent's wrong clock can't empty the store. */
    PL_TRY(pl_ch_select(server, &rows,
                        "SELECT DISTINCT day, expiry FROM $.%s WHERE expiry <= intDiv(toUInt32(now()), 86400) "
                        "ORDER BY day, expiry",
                        table));
    PL_AUTO_BUFFER drops = {0};
    while (pl_ch_has_row(&rows)) {
        uint64_t day = pl_cursor_uint(&rows, sizeof(uint32_t)), expiry = pl_cursor_uint(&rows, sizeof(uint32_t));
        pl_buffer_printf(&drops, "%s DROP PARTITION (%" PRIu64 ", %" PRIu64 ")", drops.size ? "," : "", day, expiry);
    }
    PL_TRY(pl_ch_check_rows(server, &rows));
    return drops.size ? pl_ch_run(server, "ALTER TABLE $.%s%s", table, pl_buffer_text(&drops)) : NULL;
}

struct pl_error *pl_ch_schema_expire(struct pl_ch_server *server)
{
    for (size_t i = 0; i < PL_COUNT(partitioned); i++)
        PL_TRY(expire(server, partitioned[i]));
    return NULL;
}
