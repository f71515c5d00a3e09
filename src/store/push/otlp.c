/* Pushing to an OTLP receiver, as protobuf over HTTP. See docs/push.md. */
#include "format/otlp/otlp.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "codec/compress.h"
#include "codec/protobuf.h"
#include "net/credentials.h"
#include "store/push/endpoint.h"
#include "store/push/split.h"

enum { /* From profiles_service.proto, and google.rpc.Status. */
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    PARTIAL_MESSAGE = 2,
    STATUS_CODE = 1,
    STATUS_MESSAGE = 2,
};

/* Uncompressed. The Collector takes 20 MiB, but may pass it on by gRPC, where the usual limit is 4. */
#define SIZE_LIMIT (3 << 20)

/* From a variable such as "a=1,b=two%20words". */
struct pairs {
    char *text; /* They point into it. */
    PL_VEC(struct pl_otlp_attribute) list;
};

struct otlp {
    struct pl_endpoint endpoint;
    struct pairs attributes;
    char *last_warning;
};

struct sending {
    struct otlp *otlp;
    struct pl_delivery *delivery;
    struct pl_otlp_export export;
    size_t profiles;
};

static bool may_retry(int status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

/* A receiver answers with a Status message, and a proxy with text. */
static struct pl_bytes reason_in(struct pl_bytes answer)
{
    struct pl_proto_field fields[STATUS_MESSAGE + 1];
    pl_proto_fields(answer, fields, PL_COUNT(fields));
    uint64_t first = pl_bytes_uint_at(answer, 0, 1) >> 3;
    return first == STATUS_CODE || first == STATUS_MESSAGE ? fields[STATUS_MESSAGE].bytes : answer;
}

static const struct pl_push_protocol protocol = {
    "the OTLP receiver", "otlp+", "/v1development/profiles", "PLATEAU_OTLP", may_retry, reason_in,
};

static void pairs_fini(struct pairs *pairs)
{
    free(pairs->text);
    free(pairs->list.items);
}

/* In place: drops the blanks around it, and undoes %XX. NULL if one of those is wrong. */
static char *decoded(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end && isblank((unsigned char)text[end - 1]); end--)
        text[end - 1] = 0;
    char *out = text;
    for (const char *in = text; *in; out++) {
        if (*in != '%') {
            *out = *in++;
            continue;
        }
        if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]) || !strncmp(in, "%00", 3))
            return NULL;
        *out = (char)strtol((char[]){in[1], in[2], 0}, NULL, 16);
        in += 3;
    }
    *out = 0;
    return text;
}

/* An error shows nothing of the text, which may hold credentials. */
static struct pl_error *read_pairs(const char *variable, struct pairs *pairs)
{
    const char *text = getenv(variable);
    char *rest = pairs->text = pl_strdup(text ? text : "");
    for (size_t number = 1; rest; number++) {
        char *value = strsep(&rest, ",");
        if (!value[strspn(value, " \t")])
            continue;
        struct pl_otlp_attribute pair = {decoded(strsep(&value, "="))};
        pair.value = value ? decoded(value) : NULL;
        if (!pair.key || !*pair.key || !pair.value)
            return pl_error_new(PL_ERR_USAGE, "%s: item %zu isn't NAME=VALUE; write a comma as %%2C, and %% as %%25",
                                variable, number);
        PL_VEC_PUSH(&pairs->list, pair);
    }
    return NULL;
}

static bool is_header_name(const char *name)
{
    while (*name && isascii(*name) && (isalnum(*name) || strchr("!#$%&'*+-.^_`|~", *name)))
        name++;
    return !*name;
}

static struct pl_error *add_users_headers(struct pl_endpoint *endpoint)
{
    const char *variable = "OTEL_EXPORTER_OTLP_PROFILES_HEADERS", *specific = getenv(variable);
    variable = specific && *specific ? variable : "OTEL_EXPORTER_OTLP_HEADERS";
    __attribute__((cleanup(pairs_fini))) struct pairs headers = {0};
    PL_AUTO_CREDENTIALS credentials = {0};
    PL_TRY(read_pairs(variable, &headers));
    PL_TRY(pl_credentials_read(protocol.variable_prefix, &credentials));
    pl_endpoint_add_secret(endpoint, pl_buffer_text(&credentials.secret));
    for (size_t i = 0; i < headers.list.count; i++) {
        struct pl_otlp_attribute header = headers.list.items[i];
        if (!is_header_name(header.key) || !pl_is_header_text(pl_bytes_text(header.value)))
            return pl_error_new(PL_ERR_USAGE, "%s: item %zu has a character that a header can't hold", variable, i + 1);
        if (credentials.header.size && !strcasecmp(header.key, "Authorization"))
            return pl_error_new(PL_ERR_USAGE, "both %s and the %s_ variables give credentials; keep one", variable,
                                protocol.variable_prefix);
        pl_endpoint_add_header(endpoint, header.key, header.value);
        const char *last_word = strrchr(header.value, ' '); /* What follows "Bearer". */
        pl_endpoint_add_secret(endpoint, header.value);
        pl_endpoint_add_secret(endpoint, last_word ? last_word + 1 : "");
    }
    return NULL;
}

static struct pl_error *start(struct otlp *otlp, const char *url, const struct pl_log *log)
{
    PL_TRY(pl_endpoint_init(&otlp->endpoint, &protocol, url, log));
    pl_endpoint_add_header(&otlp->endpoint, "Content-Type", "application/x-protobuf");
    pl_endpoint_add_header(&otlp->endpoint, "Content-Encoding", "gzip");
    pl_endpoint_add_header(&otlp->endpoint, "OTLP-Profiles-Development-Version", PL_OTLP_DEVELOPMENT_VERSION);
    PL_TRY(add_users_headers(&otlp->endpoint));
    return read_pairs("OTEL_RESOURCE_ATTRIBUTES", &otlp->attributes);
}

static void otlp_close(void *self)
{
    struct otlp *otlp = self;
    pl_endpoint_fini(&otlp->endpoint);
    pairs_fini(&otlp->attributes);
    free(otlp->last_warning);
    free(otlp);
}

static struct pl_error *otlp_open(const char *url, const struct pl_store_options *options, void **out)
{
    struct otlp *otlp = PL_NEW(struct otlp);
    struct pl_error *err = start(otlp, url, options->log);
    if (err)
        otlp_close(otlp);
    else
        *out = otlp;
    return err;
}

static void encode_part(void *self, struct pl_group_list rows, uint32_t part, struct pl_buffer *out)
{
    struct sending *sending = self;
    sending->export.samples = rows;
    sending->export.part = part;
    sending->profiles = pl_otlp_encode(&sending->export, out);
}

/* It doesn't say which profiles it rejected. Each is one metric of the same samples, so all of those count as dropped.
 */
static void take_partial_success(struct sending *sending, struct pl_group_list rows)
{
    struct otlp *otlp = sending->otlp;
    struct pl_proto_field response[RESPONSE_PARTIAL_SUCCESS + 1], partial[PARTIAL_MESSAGE + 1];
    if (!pl_proto_fields(pl_buffer_bytes(&otlp->endpoint.answer.body), response, PL_COUNT(response)) ||
        !pl_proto_fields(response[RESPONSE_PARTIAL_SUCCESS].bytes, partial, PL_COUNT(partial)))
        return;
    int64_t rejected = (int64_t)partial[PARTIAL_REJECTED].value;
    PL_AUTO_FREE char *reason = pl_endpoint_quote(&otlp->endpoint, partial[PARTIAL_MESSAGE].bytes);
    if (rejected > 0) {
        sending->delivery->dropped_samples += pl_split_samples_in(rows);
        pl_log(otlp->endpoint.log, PL_LOG_WARNING, "the OTLP receiver rejected %" PRId64 " of %zu profiles%s%s",
               rejected, sending->profiles, *reason ? ": " : "", reason);
    } else if (*reason && (!otlp->last_warning || strcmp(reason, otlp->last_warning) != 0)) {
        pl_log(otlp->endpoint.log, PL_LOG_WARNING, "the OTLP receiver took the profiles, and warns: %s", reason);
        free(otlp->last_warning);
        otlp->last_warning = PL_MOVE(reason);
    }
}

static struct pl_error *send_part(void *self, struct pl_group_list rows, struct pl_bytes encoded)
{
    struct sending *sending = self;
    PL_AUTO_BUFFER body = {0};
    pl_gzip_compress(encoded, &body);
    PL_TRY(pl_endpoint_post(&sending->otlp->endpoint, pl_buffer_bytes(&body), sending->delivery));
    take_partial_success(sending, rows);
    return NULL;
}

/* Its name by the semantic conventions, or NULL. */
static const char *conventional(const char *key)
{
    return !strcmp(key, PL_TAG_SERVICE)   ? "service.name"
           : !strcmp(key, PL_TAG_VERSION) ? "service.version"
           : !strcmp(key, PL_TAG_HOST)    ? "host.name"
                                          : NULL;
}

/* The first with each key counts: the user's labels, the environment's, and then those that the agent may have made up.
 * The caller frees it. */
static struct pl_otlp_attribute *list_resource(const struct otlp *otlp, struct pl_tags tags, size_t *count)
{
    PL_VEC(struct pl_otlp_attribute) list = {0};
    for (size_t i = 0; i < tags.count; i++) {
        if (!conventional(tags.items[i].key))
            PL_VEC_PUSH(&list, (struct pl_otlp_attribute){tags.items[i].key, tags.items[i].value});
    }
    for (size_t i = otlp->attributes.list.count; i--;)
        PL_VEC_PUSH(&list, otlp->attributes.list.items[i]);
    for (size_t i = 0; i < tags.count; i++) {
        if (conventional(tags.items[i].key) && *tags.items[i].value)
            PL_VEC_PUSH(&list, (struct pl_otlp_attribute){conventional(tags.items[i].key), tags.items[i].value});
    }
    PL_VEC_PUSH(&list, (struct pl_otlp_attribute){"service.name", "unknown_service"});
    *count = list.count;
    return list.items;
}

static struct pl_error *otlp_write(void *self, const struct pl_flush *flush, struct pl_delivery *delivery)
{
    struct sending sending = {self, delivery, .export = {.id = flush->id}};
    PL_AUTO_FREE struct pl_otlp_attribute *resource =
        list_resource(sending.otlp, flush->tags, &sending.export.resource_count);
    sending.export.resource = resource;
    const struct pl_metric *metrics[PL_METRIC_LIMIT + 1] = {0};
    for (size_t i = 0; i < flush->profile->metrics.count; i++)
        metrics[i] = &flush->profile->metrics.items[i];
    PL_AUTO_SPLIT split;
    pl_split_init(&split, flush, delivery, sending.otlp->endpoint.log);
    return pl_split_send(&split, &(struct pl_load){metrics, UINT32_MAX, SIZE_LIMIT, &sending, encode_part, send_part});
}

const struct pl_store_type pl_store_otlp = {
    .name = "OTLP",
    .open = otlp_open,
    .close = otlp_close,
    .write = otlp_write,
};
