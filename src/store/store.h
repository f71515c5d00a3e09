/* Where an agent's flushes go: the stores, which can be queried, and the services that are only pushed to.
 *
 * One thread at a time may use an open store. Times are nanoseconds since 1970. */
#pragma once

#include "base/log.h"
#include "base/vec.h"
#include "model/profile.h"

/* One of the labels of a whole flush, such as its service. A sample's own labels are in the profile. */
struct pl_tag {
    const char *key, *value; /* Any bytes but NUL. */
};

struct pl_tags {
    const struct pl_tag *items; /* Sorted by key, and each key once. */
    size_t count;
};

#define PL_TAG_SERVICE "service"
#define PL_TAG_HOST "host"
#define PL_TAG_VERSION "version"

/* What one agent sampled in one stretch of time. */
struct pl_flush {
    uint64_t id; /* Random, and the same each time that it is tried. */
    struct pl_tags tags;
    /* Its run gives the start, the duration, the rate and the lost samples. Every frame has a site. Samples have no
     * times, threads have names but no ids, and tables may hold rows that no sample uses. */
    const struct pl_profile *profile;
};

/* After a failure, whether to try the same flush again. */
struct pl_delivery {
    bool is_refused;          /* It will never be taken. */
    uint64_t retry_after_ns;  /* Otherwise, the least time to wait, if the other side has named one. */
    uint64_t dropped_samples; /* Also after a success: those that the other side said it left out. */
    /* A flush may go in several parts. The caller starts this at 0 and keeps it between tries, so that none goes twice.
     */
    uint32_t parts_done;
};

/* The flushes that began in [since, until), and have all these tags. */
struct pl_selection {
    uint64_t since_unix_ns, until_unix_ns;
    struct pl_tags tags;
    uint64_t step_ns;   /* They are summed in periods this long, counted from `since`; or all in one, if it is 0. */
    const char *metric; /* Unless it is NULL, only those that have it. It doesn't apply to `tags`. */
};

/* One that has flushes. */
struct pl_period {
    uint64_t start_unix_ns;
    uint64_t flushes, recorded_ns;  /* The sum of their durations. */
    int64_t total, self, inclusive; /* From `costs` alone: the metric's sum, and the function's parts of it. */
    /* Those of its flushes that have levels: see pl_metric_is_level(). Stores sum levels as they do other metrics, and
     * their callers divide by this. */
    uint64_t level_flushes;
};
typedef PL_VEC(struct pl_period) pl_periods;

struct pl_store_options {
    const struct pl_log *log;
    bool for_writing;            /* It is created if it isn't there. */
    uint64_t keep_ns, keep_size; /* Retention, by age and in bytes. 0 is no limit. */
};

struct pl_store_type {
    const char *name;
    bool is_embedded; /* Reading is work for this process, so two threads, each with a store open, take less time. */
    /* A server need not be up. Borrows the options. No error or log line may show credentials. */
    struct pl_error *(*open)(const char *location, const struct pl_store_options *options, void **out);
    void (*close)(void *self);
    /* Tries once, within a bounded time. A store that is given the same flush again counts it once. */
    struct pl_error *(*write)(void *self, const struct pl_flush *flush, struct pl_delivery *delivery);

    /* The rest are NULL where flushes can only be pushed. Periods come in order of time. */

    /* Adds the flushes to an empty `profile`. Its run starts with the first period, and each sample has the time at
     * which its period starts. */
    struct pl_error *(*read)(void *self, const struct pl_selection *selection, struct pl_profile *profile,
                             pl_periods *periods);
    /* The cost of the functions with exactly this name, inlined or not. The selection names this metric, or none. */
    struct pl_error *(*costs)(void *self, const struct pl_selection *selection, const char *function,
                              const char *metric, pl_periods *periods);
    /* Calls `each` for every tag of those flushes, in order of key and value. */
    struct pl_error *(*tags)(void *self, const struct pl_selection *selection,
                             void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context);
    /* Optional: the periods alone, where that is cheaper than `costs`. */
    struct pl_error *(*periods)(void *self, const struct pl_selection *selection, pl_periods *periods);
};

extern const struct pl_store_type pl_store_sqlite, pl_store_clickhouse, pl_store_pyroscope, pl_store_otlp;

struct pl_store {
    const struct pl_store_type *type;
    void *self;
};

/* For `--store`: a path, or a ClickHouse server's URL. */
PL_MUST_USE struct pl_error *pl_store_open(const char *location, const struct pl_store_options *options,
                                           struct pl_store *out);
/* For `--push`: the URL of Pyroscope or of an OTLP receiver. */
PL_MUST_USE struct pl_error *pl_push_open(const char *url, const struct pl_store_options *options,
                                          struct pl_store *out);

static inline void pl_store_close(struct pl_store *store) /* Accepts a zeroed one. */
{
    if (store->self)
        store->type->close(PL_MOVE(store->self));
}
