/* Pushing to Grafana Pyroscope, by the Connect protocol: one pprof in each PushRequest. See docs/push.md. */
#include "base/clock.h"
#include "codec/compress.h"
#include "codec/protobuf.h"
#include "format/pprof/pprof.h"
#include "net/credentials.h"
#include "store/push/endpoint.h"
#include "store/push/pyroscope_labels.h"
#include "store/push/split.h"

enum { /* From push.proto. */
    REQUEST_SERIES = 1,
    SERIES_SAMPLE = 2,
    SAMPLE_PROFILE = 1,
};

/* The server's defaults. It would cut a deeper stack's leaves off, and a longer string in the middle of a character. */
enum {
    RECORD_LIMIT = 16000,
    SIZE_LIMIT = 1 << 20, /* Uncompressed. It is half of the rate limit's burst, which all a tenant's agents share. */
    DEPTH_LIMIT = 1000,
    STRING_LIMIT = 65535,
    TENANT_LIMIT = 150,
};
#define AGE_LIMIT_NS (3600 * PL_SECOND)

#define COLUMN_LIMIT 4

/* Grafana knows a profile type as NAME:TYPE:UNIT:PERIOD_TYPE:PERIOD_UNIT. These are spelled as by its own agents. */
static const struct kind {
    const char *name, *period_type, *period_unit;
    const char *metrics[COLUMN_LIMIT];
    const char *type; /* If it isn't the metric's name. */
} kinds[] = {
    {"process_cpu", "cpu", PL_UNIT_NANOSECONDS, {PL_METRIC_CPU, PL_METRIC_SAMPLES}},
    {"wall", "wall", PL_UNIT_NANOSECONDS, {PL_METRIC_WALL}},
    {"off_cpu", "", "", {PL_METRIC_WAIT}, "off_cpu"},
    {"mutex", "contentions", PL_UNIT_COUNT, {PL_METRIC_HELD}, "delay"},
    {"memory", "space", "bytes", {"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"}},
};

struct pyroscope {
    struct pl_endpoint endpoint;
    bool has_warned; /* An agent's tags are the same in every flush. */
};

struct sending {
    struct pl_endpoint *endpoint;
    struct pl_split split;
    struct pl_pyroscope_labels labels;
    const char *name;
    struct pl_pprof_excerpt excerpt;
};

static bool may_retry(int status)
{
    return status == 408 || status == 429 || status / 100 == 5;
}

static struct pl_bytes reason_in(struct pl_bytes answer)
{
    return answer;
}

static const struct pl_push_protocol protocol = {
    "Pyroscope", "pyroscope+", "/push.v1.PusherService/Push", "PLATEAU_PYROSCOPE", may_retry, reason_in,
};

static void pyroscope_close(void *self)
{
    struct pyroscope *pyroscope = self;
    pl_endpoint_fini(&pyroscope->endpoint);
    free(pyroscope);
}

static struct pl_error *add_tenant(struct pl_endpoint *endpoint)
{
    PL_AUTO_BUFFER tenant = {0};
    PL_TRY(pl_credentials_read_value(protocol.variable_prefix, "TENANT", &tenant));
    if (tenant.size > TENANT_LIMIT)
        return pl_error_new(PL_ERR_USAGE, "%s_TENANT may have at most %d bytes", protocol.variable_prefix,
                            TENANT_LIMIT);
    if (tenant.size)
        pl_endpoint_add_header(endpoint, "X-Scope-OrgID", pl_buffer_text(&tenant));
    return NULL;
}

static struct pl_error *start(struct pl_endpoint *endpoint, const char *url, const struct pl_log *log)
{
    PL_TRY(pl_endpoint_init(endpoint, &protocol, url, log));
    pl_endpoint_add_header(endpoint, "Content-Type", "application/proto");
    pl_endpoint_add_header(endpoint, "Connect-Protocol-Version", "1");
    return add_tenant(endpoint);
}

static struct pl_error *pyroscope_open(const char *url, const struct pl_store_options *options, void **out)
{
    struct pyroscope *pyroscope = PL_NEW(struct pyroscope);
    struct pl_error *err = start(&pyroscope->endpoint, url, options->log);
    if (err)
        pyroscope_close(pyroscope);
    else
        *out = pyroscope;
    return err;
}

/* Queries take profiles of one series in one millisecond for replicas, and count only the first. */
static void encode_part(void *self, struct pl_group_list rows, uint32_t part, struct pl_buffer *out)
{
    struct pl_pprof_excerpt excerpt = ((struct sending *)self)->excerpt;
    excerpt.samples = rows;
    excerpt.start_unix_ns += part * PL_MS;
    pl_pprof_encode_excerpt(&excerpt, out);
}

static struct pl_error *send_part(void *self, struct pl_group_list rows, struct pl_bytes pprof)
{
    (void)rows;
    struct sending *sending = self;
    PL_AUTO_BUFFER body = {0};
    size_t series = pl_proto_open(&body, REQUEST_SERIES);
    pl_pyroscope_add_label(&body, "__name__", sending->name);
    if (!strcmp(sending->name, "memory")) /* Or it would subtract each flush's allocations from the next one's. */
        pl_pyroscope_add_label(&body, "__delta__", "false");
    pl_buffer_add(&body, pl_buffer_bytes(&sending->labels.encoded));
    size_t sample = pl_proto_open(&body, SERIES_SAMPLE), profile = pl_proto_open(&body, SAMPLE_PROFILE);
    pl_gzip_compress(pprof, &body);
    pl_proto_close(&body, profile);
    pl_proto_close(&body, sample);
    pl_proto_close(&body, series);
    return pl_endpoint_post(sending->endpoint, pl_buffer_bytes(&body), sending->split.delivery);
}

/* `metrics` ends with NULL, and `unit` is NULL to keep theirs. */
static struct pl_error *send_kind(struct sending *sending, const struct kind *kind,
                                  const struct pl_metric *const *metrics, const char *unit)
{
    const struct pl_profile *profile = sending->split.groups->profile;
    bool is_timed = profile->run.rate_hz && !strcmp(kind->period_unit, PL_UNIT_NANOSECONDS);
    struct pl_pprof_column columns[COLUMN_LIMIT];
    size_t count = 0;
    for (; metrics[count]; count++) {
        const struct pl_metric *metric = metrics[count];
        columns[count] =
            (struct pl_pprof_column){metric, kind->type ? kind->type : pl_profile_text(profile, metric->name),
                                     unit ? unit : pl_profile_text(profile, metric->unit)};
    }
    sending->name = kind->name;
    sending->excerpt = (struct pl_pprof_excerpt){
        .columns = columns,
        .column_count = count,
        .period_type = kind->period_type,
        .period_unit = kind->period_unit,
        .period = is_timed ? PL_SECOND / profile->run.rate_hz : 1,
        .start_unix_ns = profile->run.start_unix_ns,
        .labels = sending->labels.of_samples,
        .depth_limit = DEPTH_LIMIT,
        .string_limit = STRING_LIMIT,
    };
    struct pl_load load = {metrics, RECORD_LIMIT, SIZE_LIMIT, sending, encode_part, send_part};
    struct pl_error *err = pl_split_send(&sending->split, &load);
    sending->excerpt.columns = NULL;
    return err;
}

/* It is a profile type of its own, such as cache_misses:cache_misses:count:cache_misses:count. */
static struct pl_error *send_other(struct sending *sending, const struct pl_metric *metric)
{
    const struct pl_profile *profile = sending->split.groups->profile;
    PL_AUTO_FREE char *name = pl_pyroscope_name(pl_profile_text(profile, metric->name));
    PL_AUTO_FREE char *unit = pl_pyroscope_name(pl_profile_text(profile, metric->unit));
    return send_kind(sending, &(struct kind){name, name, unit, .type = name},
                     (const struct pl_metric *[]){metric, NULL}, unit);
}

static struct pl_error *send_all(struct sending *sending)
{
    const struct pl_profile *profile = sending->split.groups->profile;
    bool is_sent[PL_METRIC_LIMIT] = {0};
    for (const struct kind *kind = kinds; kind < kinds + PL_COUNT(kinds); kind++) {
        const struct pl_metric *metrics[COLUMN_LIMIT + 1] = {0};
        size_t count = 0;
        for (size_t i = 0; i < COLUMN_LIMIT && kind->metrics[i]; i++) {
            const struct pl_metric *metric = pl_profile_find_metric(profile, kind->metrics[i]);
            if (!metric || (!count && !strcmp(kind->metrics[i], PL_METRIC_SAMPLES))) /* Not known to be of CPU time. */
                continue;
            metrics[count++] = metric;
            is_sent[metric - profile->metrics.items] = true;
        }
        PL_TRY(send_kind(sending, kind, metrics, NULL));
    }
    for (size_t i = 0; i < profile->metrics.count; i++) {
        if (!is_sent[i])
            PL_TRY(send_other(sending, &profile->metrics.items[i]));
    }
    return NULL;
}

static void sending_fini(struct sending *sending)
{
    pl_split_fini(&sending->split);
    pl_pyroscope_labels_fini(&sending->labels);
}

static struct pl_error *pyroscope_write(void *self, const struct pl_flush *flush, struct pl_delivery *delivery)
{
    struct pyroscope *pyroscope = self;
    const struct pl_log *log = pyroscope->endpoint.log;
    __attribute__((cleanup(sending_fini))) struct sending sending = {&pyroscope->endpoint};
    pl_split_init(&sending.split, flush, delivery, log);
    if (pl_excess(pl_clock_ns(CLOCK_REALTIME), flush->profile->run.start_unix_ns) >= AGE_LIMIT_NS) {
        delivery->is_refused = true;
        return pl_error_new(PL_ERR_UNSUPPORTED, "the flush is over an hour old, and Pyroscope takes none that is");
    }
    pl_pyroscope_labels_init(&sending.labels, flush->tags, pyroscope->has_warned ? NULL : log);
    pyroscope->has_warned = true;
    return send_all(&sending);
}

const struct pl_store_type pl_store_pyroscope = {
    .name = "Pyroscope",
    .open = pyroscope_open,
    .close = pyroscope_close,
    .write = pyroscope_write,
};
