#include "store/store.h"

#include <fnmatch.h>
#include <strings.h>

/* The first row that fits a URL takes it. */
struct row {
    const struct pl_store_type *type;
    bool is_push;
    const char *prefix;   /* Of the URL, in any case. */
    const char *contains; /* Somewhere in the URL; or NULL. */
};

static const struct row rows[] = {
    {&pl_store_pyroscope, true, "pyroscope+http"},
    {&pl_store_otlp, true, "otlp+http"},
    {&pl_store_pyroscope, true, "http", "/push.v1.PusherService/Push"},
    {&pl_store_otlp, true, "http", "/v1development/profiles"},
    {&pl_store_clickhouse, false, "http://"},
    {&pl_store_clickhouse, false, "https://"},
    {0},
};

static bool is_url(const char *location)
{
    size_t scheme = strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-");
    return scheme && !strncmp(location + scheme, "://", strlen("://"));
}

/* HOST:PORT would otherwise become a file of that name, and nothing would reach the server. */
static bool is_address(const char *location)
{
    return !fnmatch("+([[:alnum:]._-]):+([0-9])", location, FNM_EXTMATCH);
}

static struct pl_error *open_as(const struct pl_store_type *type, const char *location,
                                const struct pl_store_options *options, struct pl_store *out)
{
    void *self = NULL;
    PL_TRY(type->open(location, options, &self));
    *out = (struct pl_store){type, self};
    return NULL;
}

static const struct pl_store_type *type_of(const char *url, bool is_push)
{
    for (const struct row *row = rows; row->type; row++) {
        if (row->is_push == is_push && !strncasecmp(url, row->prefix, strlen(row->prefix)) &&
            (!row->contains || strstr(url, row->contains)))
            return row->type;
    }
    return NULL;
}

/* Neither of these repeats a URL that it refuses, which may hold a password. */

struct pl_error *pl_store_open(const char *location, const struct pl_store_options *options, struct pl_store *out)
{
    const struct pl_store_type *type = is_url(location) ? type_of(location, false) : &pl_store_sqlite;
    if (!type || !*location)
        return pl_error_new(PL_ERR_USAGE, "--store takes a file's path, or a ClickHouse server's http(s):// URL");
    if (is_address(location))
        return pl_error_new(PL_ERR_USAGE,
                            "--store takes a server as http://HOST:PORT, and a file with such a name as ./NAME");
    return open_as(type, location, options, out);
}

struct pl_error *pl_push_open(const char *url, const struct pl_store_options *options, struct pl_store *out)
{
    const struct pl_store_type *type = type_of(url, true);
    if (!type)
        return pl_error_new(
            PL_ERR_USAGE,
            "--push must be told what the server is: write pyroscope+http(s)://HOST:PORT or "
            "otlp+http(s)://HOST:PORT, or a URL that ends in /push.v1.PusherService/Push or /v1development/profiles");
    return open_as(type, url, options, out);
}
