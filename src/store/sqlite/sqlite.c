/* The embedded store: one SQLite file, which any number of agents and queries may have open. */
#include <errno.h>

#include "base/clock.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/retention.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/writer.h"

struct store {
    char *path;
    const struct pl_store_options *options;
    struct pl_database *database; /* NULL while a removed file can't be made again. */
    struct pl_store_writer *writer;
    bool has_warned; /* Of the limits, since they last held. */
};

static struct pl_error *name_file(const char *path, struct pl_error *err)
{
    if (err && err->code == PL_ERR_CORRUPT)
        err = pl_error_advise(pl_error_wrap(err, "the store is damaged"),
                              "other periods may still be read, and an agent starts afresh once it is moved away");
    return err ? pl_error_wrap(err, "%s", path) : NULL;
}

static struct pl_error *finish(struct store *store)
{
    return name_file(store->path, pl_database_finish(store->database));
}

static struct pl_error *open_store(const char *path, const struct pl_store_options *options, void **out)
{
    struct pl_database *database;
    PL_TRY(name_file(path, pl_schema_open(&pl_schema_current, path, options->for_writing, &database)));
    struct store *store = *out = PL_NEW(struct store);
    *store = (struct store){pl_strdup(path), options, database, options->for_writing ? pl_store_writer_new() : NULL};
    return NULL;
}

static void close_store(void *self)
{
    struct store *store = self;
    pl_database_close(store->database);
    free(store->writer);
    free(store->path);
    free(store);
}

/* Otherwise flushes would go on into a file that nobody can open. */
static struct pl_error *follow_path(struct store *store)
{
    if (store->database && !pl_database_has_moved(store->database))
        return NULL;
    if (store->database)
        pl_log(store->options->log, PL_LOG_WARNING, "%s has been moved or removed; opening it again", store->path);
    pl_database_close(PL_MOVE(store->database));
    pl_store_writer_forget(store->writer);
    return name_file(store->path, pl_schema_open(&pl_schema_current, store->path, true, &store->database));
}

static void keep_limits(struct store *store)
{
    const struct pl_store_options *options = store->options;
    if (!options->keep_ns && !options->keep_size)
        return;
    pl_schema_begin(&pl_schema_current, store->database, true);
    bool fits = pl_retention_apply(store->database, options, pl_clock_ns(CLOCK_REALTIME));
    PL_AUTO(pl_error) err = finish(store);
    if (err && !store->has_warned)
        pl_log(options->log, PL_LOG_WARNING, "old flushes can't be dropped: %s", err->message);
    else if (!fits && !store->has_warned)
        pl_log(options->log, PL_LOG_WARNING, "%s passes its size limit with one flush, so it keeps no others",
               store->path);
    store->has_warned = err || !fits;
}

static struct pl_error *write_flush(void *self, const struct pl_flush *flush, struct pl_delivery *delivery)
{
    (void)delivery; /* Whatever fails here, somebody can mend it. */
    struct store *store = self;
    PL_TRY(follow_path(store));
    pl_schema_begin(&pl_schema_current, store->database, true);
    pl_store_writer_add(store->writer, store->database, flush);
    struct pl_error *err = finish(store);
    if (err)
        pl_store_writer_forget(store->writer);
    if (!err || err->number == ENOSPC) /* Dropping old flushes may make room. */
        keep_limits(store);
    return err;
}

static struct pl_database *begin_reading(struct store *store)
{
    pl_schema_begin(&pl_schema_current, store->database, false);
    return store->database;
}

static struct pl_error *read_profile(void *self, const struct pl_selection *selection, struct pl_profile *profile,
                                     pl_periods *periods)
{
    pl_store_read_profile(begin_reading(self), selection, profile, periods);
    return finish(self);
}

static struct pl_error *read_costs(void *self, const struct pl_selection *selection, const char *function,
                                   const char *metric, pl_periods *periods)
{
    pl_store_read_costs(begin_reading(self), selection, function, metric, periods);
    return finish(self);
}

static struct pl_error *read_periods(void *self, const struct pl_selection *selection, pl_periods *periods)
{
    return read_costs(self, selection, NULL, NULL, periods);
}

static struct pl_error *read_tags(void *self, const struct pl_selection *selection,
                                  void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context)
{
    pl_store_read_tags(begin_reading(self), selection, each, context);
    return finish(self);
}

const struct pl_store_type pl_store_sqlite = {
    .name = "sqlite",
    .is_embedded = true,
    .open = open_store,
    .close = close_store,
    .write = write_flush,
    .read = read_profile,
    .costs = read_costs,
    .tags = read_tags,
    .periods = read_periods,
};
