/* ClickHouse as a store. docs/clickhouse.md gives the schema, and the reasons for it. */
#include "base/clock.h"
#include "store/clickhouse/query.h"
#include "store/clickhouse/writer.h"

#define QUERY_TIMEOUT_NS (600 * PL_SECOND)

struct store {
    const struct pl_store_options *options;
    struct pl_ch_location location;
    struct pl_ch_server *server; /* The URL's, which answers queries. */
    struct pl_ch_writer *writer;
};

static void close_store(void *self)
{
    struct store *store = self;
    if (!store)
        return;
    pl_ch_writer_free(store->writer);
    pl_ch_server_close(store->server);
    pl_ch_location_fini(&store->location);
    free(store);
}
PL_DEFINE_AUTO(store, close_store)

static struct pl_error *open_store(const char *url, const struct pl_store_options *options, void **out)
{
    PL_AUTO(store) store = PL_NEW(struct store);
    store->options = options;
    PL_TRY(pl_ch_location_parse(url, &store->location));
    PL_TRY(pl_ch_server_open(&store->location, store->location.address, QUERY_TIMEOUT_NS, &store->server));
    store->writer = pl_ch_writer_new(&store->location, options);
    *out = PL_MOVE(store);
    return NULL;
}

static struct pl_error *write_flush(void *self, const struct pl_flush *flush, struct pl_delivery *delivery)
{
    const struct store *store = self;
    return pl_ch_writer_write(store->writer, flush, delivery);
}

static struct pl_error *read_profile(void *self, const struct pl_selection *selection, struct pl_profile *profile,
                                     pl_periods *periods)
{
    const struct store *store = self;
    return pl_ch_query_profile(store->server, selection, store->options->log, profile, periods);
}

static struct pl_error *read_costs(void *self, const struct pl_selection *selection, const char *function,
                                   const char *metric, pl_periods *periods)
{
    const struct store *store = self;
    return pl_ch_query_costs(store->server, selection, function, metric, periods);
}

static struct pl_error *read_tags(void *self, const struct pl_selection *selection,
                                  void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context)
{
    const struct store *store = self;
    return pl_ch_query_tags(store->server, selection, each, context);
}

static struct pl_error *read_periods(void *self, const struct pl_selection *selection, pl_periods *periods)
{
    const struct store *store = self;
    return pl_ch_query_periods(store->server, selection, periods);
}

const struct pl_store_type pl_store_clickhouse = {
    .name = "ClickHouse",
    .open = open_store,
    .close = close_store,
    .write = write_flush,
    .read = read_profile,
    .costs = read_costs,
    .tags = read_tags,
    .periods = read_periods,
};
