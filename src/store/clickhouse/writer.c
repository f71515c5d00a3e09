#include "store/clickhouse/writer.h"

#include "store/clickhouse/rows.h"
#include "store/clickhouse/shards.h"

#define TIMEOUT_NS (20 * PL_SECOND)
#define CHECK_EVERY_NS (3600 * PL_SECOND)
#define SENT_LIMIT 100000 /* About 3 MB. Past it, symbols are sent again, which is harmless. */

struct pl_ch_writer {
    const struct pl_ch_location *location;
    const struct pl_store_options *options;
    pl_ch_shards shards;
    uint64_t next_check_ns; /* Of the list of shards, and of the server's tables. */

    /* Of the last flush. */
    struct pl_ch_server *server;
    uint64_t flush_id, mark;
    struct pl_ch_place place;
    pl_ch_sent sent;
};

struct pl_ch_writer *pl_ch_writer_new(const struct pl_ch_location *location, const struct pl_store_options *options)
{
    struct pl_ch_writer *writer = PL_NEW(struct pl_ch_writer);
    *writer = (struct pl_ch_writer){location, options};
    return writer;
}

void pl_ch_writer_free(struct pl_ch_writer *writer)
{
    if (!writer)
        return;
    pl_ch_shards_fini(&writer->shards);
    pl_ch_server_close(writer->server);
    PL_TABLE_FINI(&writer->sent);
    free(writer);
}

/* A flush that is tried again must go where it went before, even if shards have been added: only there can it be told
 * from its twin. */
static struct pl_error *choose_server(struct pl_ch_writer *writer, uint64_t flush_id, uint64_t series)
{
    if (writer->server && flush_id == writer->flush_id) {
        const struct pl_ch_shard *same = pl_ch_shards_get(&writer->shards, writer->server->address);
        if (same && same->takes_flushes)
            return NULL;
    }
    writer->flush_id = flush_id;
    const char *address = pl_ch_shards_choose(&writer->shards, series);
    if (writer->server && !strcmp(address, writer->server->address))
        return NULL;
    pl_ch_server_close(PL_MOVE(writer->server));
    PL_TABLE_CLEAR(&writer->sent);
    writer->next_check_ns = 0;
    return pl_ch_server_open(writer->location, address, TIMEOUT_NS, &writer->server);
}

static struct pl_error *prepare(struct pl_ch_writer *writer, uint64_t flush_id, uint64_t series)
{
    if (pl_now_ns() >= writer->next_check_ns) {
        PL_AUTO(pl_error) err = pl_ch_shards_find(&writer->shards, writer->location);
        if (err && !writer->shards.count) /* Otherwise the old list will do: our own shard may be up. */
            return PL_MOVE(err);
    }
    PL_TRY(choose_server(writer, flush_id, series));
    if (pl_now_ns() < writer->next_check_ns)
        return NULL;

    struct pl_ch_schema schema;
    writer->server->settings = NULL;
    PL_TRY(pl_ch_check_shard(writer->server));
    PL_TRY(pl_ch_schema_ensure(writer->server, &schema));
    if (schema.mark != writer->mark)
        PL_TABLE_CLEAR(&writer->sent);
    writer->mark = schema.mark;
    /* The server then makes one part of many agents' rows, and answers once it is written. */
    writer->server->settings = schema.has_async_insert ? "&async_insert=1&wait_for_async_insert=1" : NULL;
    writer->next_check_ns = pl_now_ns() + CHECK_EVERY_NS;
    return NULL;
}

static bool can_trust_sent(const struct pl_ch_writer *writer, const struct pl_ch_place *place)
{
    bool may_be_dropped = place->expiry <= (pl_clock_ns(CLOCK_REALTIME) + PL_CH_DAY / 24) / PL_CH_DAY;
    return !may_be_dropped && place->day == writer->place.day && place->service == writer->place.service &&
           writer->sent.count < SENT_LIMIT;
}

/* Symbols go first, so that no query finds a flush without them. */
static struct pl_error *send_flush(struct pl_ch_writer *writer, const struct pl_flush *flush)
{
    struct pl_ch_place place = pl_ch_place_of(flush, writer->options->keep_ns);
    PL_TRY(prepare(writer, flush->id, place.series));
    if (!can_trust_sent(writer, &place))
        PL_TABLE_CLEAR(&writer->sent);
    writer->place = place;

    PL_AUTO(pl_parts) parts = pl_parts_of(flush->profile);
    PL_AUTO_BUFFER rows = {0};
    pl_ch_add_symbols(&rows, &place, parts, &writer->sent);
    if (rows.size)
        PL_TRY(pl_ch_insert(writer->server, "symbols", pl_buffer_bytes(&rows)));
    rows.size = 0;
    pl_ch_add_flush(&rows, &place, parts, flush);
    return pl_ch_insert(writer->server, "flushes", pl_buffer_bytes(&rows));
}

struct pl_error *pl_ch_writer_write(struct pl_ch_writer *writer, const struct pl_flush *flush,
                                    struct pl_delivery *delivery)
{
    if (writer->server)
        writer->server->answer.retry_after_ns = writer->server->answer.status = 0;
    struct pl_error *err = send_flush(writer, flush);
    if (!err) {
        pl_ch_shards_visit(&writer->shards, writer->location, writer->options->log);
        return NULL;
    }
    /* Nothing is known now of what the server has: it may come back with an empty disk. */
    PL_TABLE_CLEAR(&writer->sent);
    writer->next_check_ns = 0;
    if (writer->server) {
        delivery->retry_after_ns = writer->server->answer.retry_after_ns;
        delivery->is_refused = writer->server->answer.status == 413; /* Too large for a proxy. */
    }
    return err;
}
