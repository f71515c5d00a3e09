#include "store/clickhouse/shards.h"

#include "store/clickhouse/schema.h"

#define TIMEOUT_NS (10 * PL_SECOND)
#define VISITS_NS (10 * PL_SECOND) /* No further visit starts after this long. */
#define HOUR_NS (3600 * PL_SECOND)
#define SHARD_LIMIT 4096

void pl_ch_shards_fini(pl_ch_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        free(shards->items[i].address);
    free(shards->items);
}

struct pl_ch_shard *pl_ch_shards_get(const pl_ch_shards *shards, const char *address)
{
    for (size_t i = 0; i < shards->count; i++) {
        if (!strcmp(shards->items[i].address, address))
            return &shards->items[i];
    }
    return NULL;
}

/* What one server knows of the cluster. */
struct cluster {
    struct pl_strings addresses; /* Guessed, as it knows only the ports of its own protocol. */
    size_t count;
    bool has_this_server;
};

static void cluster_fini(struct cluster *cluster)
{
    pl_strings_fini(&cluster->addresses);
}
#define AUTO_CLUSTER __attribute__((cleanup(cluster_fini))) struct cluster

static struct pl_error *read_cluster(struct pl_ch_server *server, struct cluster *out)
{
    const char *name = server->location->cluster;
    struct pl_cursor rows;
    PL_TRY(pl_ch_select(server, &rows,
                        "SELECT host_name, toUInt8(is_local), toUInt8(replica_num > 1) FROM system.clusters "
                        "WHERE cluster = '%s'",
                        name));
    bool has_replicas = false;
    for (; pl_ch_has_row(&rows); out->count++) {
        bool is_host = pl_ch_location_add_host(server->location, pl_ch_get_string(&rows), &out->addresses);
        rows.failed |= !is_host || out->count == SHARD_LIMIT;
        out->has_this_server |= pl_cursor_uint(&rows, 1) != 0;
        has_replicas |= pl_cursor_uint(&rows, 1) != 0;
    }
    PL_TRY(pl_ch_check_rows(server, &rows));
    if (!out->count)
        return pl_error_new(PL_ERR_USAGE, "%s has no cluster %s; add it to <remote_servers> in each server's settings",
                            server->address, name);
    if (has_replicas)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "%s: the cluster %s has replicas, and plateau's tables aren't replicated; define a cluster "
                            "in which each server is a shard",
                            server->address, name);
    return NULL;
}

static struct pl_error *ask_for_shards(const struct pl_ch_location *location, struct cluster *out)
{
    PL_AUTO(pl_ch_server) server = NULL;
    PL_TRY(pl_ch_server_open(location, location->address, TIMEOUT_NS, &server));
    PL_TRY(read_cluster(server, out));
    if (out->addresses.table.count < out->count)
        return pl_error_new(PL_ERR_USAGE,
                            "%s: shards of the cluster %s share a host, so their HTTP ports are unknown; add "
                            "shards=HOST:PORT,HOST:PORT to the URL",
                            server->address, location->cluster);
    return NULL;
}

static void add_shard(pl_ch_shards *shards, const pl_ch_shards *before, const char *address, bool takes_flushes)
{
    const struct pl_ch_shard *known = pl_ch_shards_get(before, address);
    if (!pl_ch_shards_get(shards, address))
        PL_VEC_PUSH(shards, (struct pl_ch_shard){pl_strdup(address), takes_flushes, known ? known->next_visit_ns : 0});
}

struct pl_error *pl_ch_shards_find(pl_ch_shards *shards, const struct pl_ch_location *location)
{
    AUTO_CLUSTER cluster = {0};
    const struct pl_strings *addresses = &location->shards;
    if (*location->cluster && !addresses->table.count) {
        PL_TRY(ask_for_shards(location, &cluster));
        addresses = &cluster.addresses;
    }
    pl_ch_shards found = {0};
    for (uint32_t i = 1; i < pl_strings_count(addresses); i++)
        add_shard(&found, shards, pl_strings_text(addresses, i), true);
    add_shard(&found, shards, location->address, !*location->cluster);
    pl_ch_shards_fini(shards);
    *shards = found;
    return NULL;
}

/* Rendezvous hashing. */
const char *pl_ch_shards_choose(const pl_ch_shards *shards, uint64_t series)
{
    const char *chosen = NULL;
    uint64_t best = 0;
    for (size_t i = 0; i < shards->count; i++) {
        uint64_t pair[] = {series, pl_hash_bytes(pl_bytes_text(shards->items[i].address))};
        uint64_t score = pl_hash_bytes(pl_bytes_of(pair, sizeof(pair)));
        if (shards->items[i].takes_flushes && score >= best) {
            chosen = shards->items[i].address;
            best = score;
        }
    }
    return chosen;
}

struct pl_error *pl_ch_check_shard(struct pl_ch_server *server)
{
    if (!*server->location->cluster)
        return NULL;
    AUTO_CLUSTER cluster = {0};
    PL_TRY(read_cluster(server, &cluster));
    if (cluster.has_this_server)
        return NULL;
    return pl_error_new(PL_ERR_USAGE,
                        "%s isn't a shard of the cluster %s, by its own system.clusters, so no query would see what "
                        "is written there; correct its <remote_servers>, or the URL",
                        server->address, server->location->cluster);
}

static struct pl_error *visit(const struct pl_ch_location *location, const char *address)
{
    PL_AUTO(pl_ch_server) server = NULL;
    struct pl_ch_schema schema;
    PL_TRY(pl_ch_server_open(location, address, TIMEOUT_NS, &server));
    PL_TRY(pl_ch_schema_ensure(server, &schema));
    return pl_ch_schema_expire(server);
}

void pl_ch_shards_visit(pl_ch_shards *shards, const struct pl_ch_location *location, const struct pl_log *log)
{
    uint64_t deadline_ns = pl_now_ns() + VISITS_NS;
    for (size_t i = 0; i < shards->count && pl_now_ns() < deadline_ns; i++) {
        struct pl_ch_shard *shard = &shards->items[i];
        if (pl_now_ns() < shard->next_visit_ns)
            continue;
        PL_AUTO(pl_error) err = visit(location, shard->address);
        if (err)
            pl_log(log, PL_LOG_WARNING, "the upkeep of ClickHouse's tables is put off: %s", err->message);
        /* A larger cluster has more agents to share this. */
        shard->next_visit_ns = pl_now_ns() + (err ? HOUR_NS / 12 : HOUR_NS * PL_MIN(shards->count, (size_t)24));
    }
}
