#include "store/clickhouse/location.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_NAME_SIZE 300

static bool is_made_of(struct pl_bytes text, const char *allowed)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!text.data[i] || !strchr(allowed, text.data[i]))
            return false;
    }
    return text.size && text.size <= MAX_NAME_SIZE;
}

static struct pl_error *set_name(char **name, const char *key, const char *value)
{
    if (!is_made_of(pl_bytes_text(value), WORD "-"))
        return pl_error_new(PL_ERR_USAGE, "the URL's %s must be a name of letters, digits, _ and -", key);
    free(*name);
    *name = pl_strdup(value);
    return NULL;
}

static struct pl_error *set_shards(struct pl_strings *shards, char *list)
{
    for (const char *address; (address = strsep(&list, ","));) {
        if (!is_made_of(pl_bytes_text(address), WORD "-.:[]"))
            return pl_error_new(PL_ERR_USAGE, "the URL's shards must be written as HOST:PORT,HOST:PORT");
        pl_strings_intern(shards, pl_bytes_text(address));
    }
    return NULL;
}

/* No error repeats what it refuses, which may be a password. */
static struct pl_error *set_parameter(struct pl_ch_location *location, char *value)
{
    const char *key = strsep(&value, "=");
    if (value && !strcmp(key, "database"))
        return set_name(&location->database, key, value);
    if (value && !strcmp(key, "cluster"))
        return set_name(&location->cluster, key, value);
    if (value && !strcmp(key, "shards"))
        return set_shards(&location->shards, value);
    if (!strcmp(key, "user") || !strcmp(key, "password"))
        return pl_error_new(PL_ERR_USAGE, "the URL holds credentials, which any user could read in the list of "
                                          "processes; put them in PLATEAU_CLICKHOUSE_USER and "
                                          "PLATEAU_CLICKHOUSE_PASSWORD");
    return pl_error_new(PL_ERR_USAGE, "a ClickHouse URL takes only database=, cluster= and shards=");
}

struct pl_error *pl_ch_location_parse(const char *url, struct pl_ch_location *out)
{
    const char *separator = strstr(url, "://"), *address = separator ? separator + strlen("://") : url;
    const char *path = address + strcspn(address, "/?"), *query = strchrnul(path, '?');
    out->scheme = pl_strndup(url, (size_t)(address - url));
    out->address = pl_strndup(address, (size_t)(path - address));
    out->path = path < query ? pl_strndup(path, (size_t)(query - path)) : pl_strdup("/");
    out->database = pl_strdup("plateau");
    out->cluster = pl_strdup("");
    if (!*out->address || strchr(url, '#'))
        return pl_error_new(PL_ERR_USAGE, "the URL is malformed; write it as http://HOST:8123/?database=NAME");

    PL_AUTO_FREE char *parameters = pl_strdup(*query ? query + 1 : "");
    for (char *rest = parameters, *parameter; (parameter = strsep(&rest, "&"));) {
        if (*parameter)
            PL_TRY(set_parameter(out, parameter));
    }
    if (out->shards.table.count && !*out->cluster)
        return pl_error_new(PL_ERR_USAGE, "the URL lists shards but names no cluster; add cluster=NAME");
    return NULL;
}

void pl_ch_location_fini(struct pl_ch_location *location)
{
    free(location->scheme);
    free(location->address);
    free(location->path);
    free(location->database);
    free(location->cluster);
    pl_strings_fini(&location->shards);
}

bool pl_ch_location_add_host(const struct pl_ch_location *location, struct pl_bytes host, struct pl_strings *addresses)
{
    if (!is_made_of(host, WORD "-.:[]"))
        return false;
    const char *colon = strrchr(location->address, ':'), *port = colon && !strchr(colon, ']') ? colon : "";
    bool needs_brackets = host.data[0] != '[' && memchr(host.data, ':', host.size);
    PL_AUTO_FREE char *address =
        pl_sprintf(needs_brackets ? "[%.*s]%s" : "%.*s%s", (int)host.size, (const char *)host.data, port);
    pl_strings_intern(addresses, pl_bytes_text(address));
    return true;
}
