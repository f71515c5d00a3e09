#include "store/push/endpoint.h"

#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

#define TIMEOUT_NS (10 * PL_SECOND)

enum {
    ANSWER_LIMIT = 4 << 20, /* Pyroscope quotes what it refuses. */
    QUOTE_LIMIT = 400,
};

static char *full_url(const struct pl_push_protocol *protocol, const char *url)
{
    bool has_scheme = !strncasecmp(url, protocol->scheme, strlen(protocol->scheme));
    url += has_scheme ? strlen(protocol->scheme) : 0;
    size_t query = strcspn(url, "?#"), end = query;
    while (end && url[end - 1] == '/')
        end--;
    bool has_path = pl_bytes_ends_with(pl_bytes_of(url, end), pl_bytes_text(protocol->path));
    if (!has_scheme && !has_path)
        return NULL;
    return pl_sprintf("%.*s%s%s", (int)end, url, has_path ? "" : protocol->path, url + query);
}

struct pl_error *pl_endpoint_init(struct pl_endpoint *endpoint, const struct pl_push_protocol *protocol,
                                  const char *url, const struct pl_log *log)
{
    *endpoint = (struct pl_endpoint){.protocol = protocol, .log = log, .url = full_url(protocol, url)};
    PL_VEC_PUSH(&endpoint->headers, NULL);
    if (!endpoint->url)
        return pl_error_new(PL_ERR_USAGE, "the URL of %s must start with %shttp, or its path must end in %s",
                            protocol->name, protocol->scheme, protocol->path);
    return pl_http_open(endpoint->url, protocol->variable_prefix, &endpoint->http);
}

void pl_endpoint_fini(struct pl_endpoint *endpoint)
{
    pl_http_close(endpoint->http);
    free(endpoint->url);
    for (size_t i = 0; i < endpoint->headers.count; i++)
        free(endpoint->headers.items[i]);
    free(endpoint->headers.items);
    for (size_t i = 0; i < endpoint->secrets.count; i++)
        free(endpoint->secrets.items[i]);
    free(endpoint->secrets.items);
    pl_buffer_fini(&endpoint->answer.body);
}

void pl_endpoint_add_header(struct pl_endpoint *endpoint, const char *name, const char *value)
{
    char **header = endpoint->headers.items;
    for (; *header; header++) {
        if (!strncasecmp(*header, name, strlen(name)) && (*header)[strlen(name)] == ':')
            return;
    }
    *header = pl_sprintf("%s: %s", name, value);
    PL_VEC_PUSH(&endpoint->headers, NULL);
}

void pl_endpoint_add_secret(struct pl_endpoint *endpoint, const char *secret)
{
    if (*secret)
        PL_VEC_PUSH(&endpoint->secrets, pl_strdup(secret));
}

/* The size of the longest that starts the text, or 0. */
static size_t secret_at(const struct pl_endpoint *endpoint, struct pl_bytes text)
{
    size_t size = 0;
    for (size_t i = 0; i < endpoint->secrets.count; i++) {
        struct pl_bytes secret = pl_bytes_text(endpoint->secrets.items[i]);
        size = pl_bytes_starts_with(text, secret) ? PL_MAX(size, secret.size) : size;
    }
    return size;
}

char *pl_endpoint_quote(const struct pl_endpoint *endpoint, struct pl_bytes text)
{
    while (text.size && text.data[text.size - 1] <= ' ')
        text.size--;
    PL_AUTO_BUFFER kept = {0};
    while (text.size && kept.size < QUOTE_LIMIT) {
        size_t secret = secret_at(endpoint, text);
        pl_buffer_add(&kept, secret ? PL_LITERAL("***") : pl_bytes_take(text, 1));
        text = pl_bytes_skip(text, secret ? secret : 1);
    }
    pl_buffer_add_text(&kept, text.size ? "..." : "");
    struct pl_buffer quote = {0};
    pl_text_add_printable(&quote, pl_buffer_bytes(&kept));
    return pl_buffer_text(&quote);
}

static struct pl_error *explain_status(const struct pl_endpoint *endpoint)
{
    const struct pl_push_protocol *protocol = endpoint->protocol;
    const char *prefix = protocol->variable_prefix;
    int status = endpoint->answer.status;
    PL_AUTO_FREE char *reason =
        pl_endpoint_quote(endpoint, protocol->reason_in(pl_buffer_bytes(&endpoint->answer.body)));
    struct pl_error *err =
        pl_error_new(PL_ERR_SYSTEM, "%s answered %d%s%s", protocol->name, status, *reason ? ": " : "", reason);
    if (status == 401 || status == 403)
        return pl_error_advise(err, "check %s_USER and %s_PASSWORD, or %s_TOKEN", prefix, prefix, prefix);
    if (status == 404 || status == 405)
        return pl_error_advise(err, "check the URL, and that the server takes profiles at %s", protocol->path);
    return status / 100 == 3 ? pl_error_advise(err, "redirects aren't followed, so give the final URL") : err;
}

struct pl_error *pl_endpoint_post(struct pl_endpoint *endpoint, struct pl_bytes body, struct pl_delivery *delivery)
{
    struct pl_http_request request = {endpoint->url, (const char *const *)endpoint->headers.items, body, TIMEOUT_NS,
                                      ANSWER_LIMIT};
    PL_TRY(pl_http_post(endpoint->http, &request, &endpoint->answer));
    if (endpoint->answer.status / 100 == 2) {
        /* No protobuf message starts so. A site that has a page for every path would swallow each flush. */
        delivery->is_refused = pl_bytes_starts_with(pl_buffer_bytes(&endpoint->answer.body), PL_LITERAL("<"));
        if (delivery->is_refused)
            return pl_error_new(PL_ERR_SYSTEM, "a web page came back; check that the URL is that of %s",
                                endpoint->protocol->name);
        return NULL;
    }
    delivery->is_refused = !endpoint->protocol->may_retry(endpoint->answer.status);
    delivery->retry_after_ns = delivery->is_refused ? 0 : endpoint->answer.retry_after_ns;
    return explain_status(endpoint);
}
