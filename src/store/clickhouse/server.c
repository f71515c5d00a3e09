#include "store/clickhouse/server.h"

#include <ctype.h>

#include "codec/compress.h"

#define SHORT_ANSWER_LIMIT (2 << 20) /* The longest that an agent needs is a list of shards. */
#define MAX_COMPLAINT_SIZE 600

struct pl_error *pl_ch_server_open(const struct pl_ch_location *location, const char *address, uint64_t timeout_ns,
                                   struct pl_ch_server **out)
{
    PL_AUTO(pl_ch_server) server = PL_NEW(struct pl_ch_server);
    *server = (struct pl_ch_server){location, pl_strdup(address), timeout_ns, SHORT_ANSWER_LIMIT};
    PL_AUTO_FREE char *url = pl_sprintf("%s%s%s", location->scheme, address, location->path);
    PL_TRY(pl_http_open(url, "PLATEAU_CLICKHOUSE", &server->http));
    *out = PL_MOVE(server);
    return NULL;
}

void pl_ch_server_close(struct pl_ch_server *server)
{
    if (!server)
        return;
    pl_http_close(server->http);
    pl_buffer_fini(&server->answer.body);
    free(server->address);
    free(server);
}

void pl_ch_add_literal(struct pl_buffer *sql, struct pl_bytes text)
{
    pl_buffer_add_byte(sql, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < 0x80 && isalnum(text.data[i]))
            pl_buffer_add_byte(sql, text.data[i]);
        else
            pl_buffer_printf(sql, "\\x%02X", text.data[i]);
    }
    pl_buffer_add_byte(sql, '\'');
}

/* Literals hold no "$" of their own: see above. */
static void add_sql(struct pl_buffer *out, const struct pl_ch_server *server, const char *sql)
{
    for (const char *mark; (mark = strstr(sql, "$.")); sql = mark + 1)
        pl_buffer_printf(out, "%.*s`%s`", (int)(mark - sql), sql, server->location->database);
    pl_buffer_add_text(out, sql);
}

static struct pl_error *complaint_of(struct pl_ch_server *server)
{
    const char *text = pl_buffer_text(&server->answer.body);
    int status = server->answer.status;
    bool is_clickhouse = !strncmp(text, "Code: ", strlen("Code: "));
    size_t size = PL_MIN(strlen(text), (size_t)MAX_COMPLAINT_SIZE);
    char line[MAX_COMPLAINT_SIZE + 1];
    for (size_t i = 0; i < size; i++)
        line[i] = (char)(text[i] == '\n' ? ' ' : text[i]);
    while (size && line[size - 1] == ' ')
        size--;
    line[size] = 0;

    struct pl_error *err = pl_error_new(PL_ERR_SYSTEM, "%s: status %d: %s", server->address, status, line);
    if (status == 401 || status == 403 || strstr(line, "assword"))
        return pl_error_advise(err, "check PLATEAU_CLICKHOUSE_USER and PLATEAU_CLICKHOUSE_PASSWORD");
    if (strstr(line, "All connection tries failed"))
        return pl_error_advise(err, "a query needs every shard, so try again when that one is back");
    if (!is_clickhouse && status < 500 && status != 413 && status != 429)
        return pl_error_advise(err, "give the URL of ClickHouse's HTTP interface, as http://HOST:8123/?database=NAME");
    return err;
}

/* `parameters` go in the URL, and so does `sql` unless it is NULL. */
static struct pl_error *post(struct pl_ch_server *server, const char *sql, const char *parameters, const char *header,
                             struct pl_bytes body)
{
    const struct pl_ch_location *location = server->location;
    PL_AUTO_BUFFER url = {0};
    /* Otherwise a query that fails half-way has already sent status 200 and some rows. */
    pl_buffer_printf(&url, "%s%s%s?wait_end_of_query=1%s%s", location->scheme, server->address, location->path,
                     server->settings ? server->settings : "", parameters);
    if (sql) {
        PL_AUTO_BUFFER query = {0};
        add_sql(&query, server, sql);
        pl_buffer_add_text(&url, "&query=");
        pl_http_add_escaped(&url, pl_buffer_bytes(&query));
    }
    const char *headers[] = {header, NULL};
    struct pl_http_request request = {pl_buffer_text(&url), headers, body, server->timeout_ns, server->answer_limit};
    PL_TRY(pl_http_post(server->http, &request, &server->answer));
    return server->answer.status == 200 ? NULL : complaint_of(server);
}

static struct pl_error *post_sql(struct pl_ch_server *server, const char *sql, const char *parameters)
{
    PL_AUTO_BUFFER body = {0};
    add_sql(&body, server, sql);
    return post(server, NULL, parameters, "Content-Type: text/plain", pl_buffer_bytes(&body));
}

static struct pl_cursor rows_of(const struct pl_ch_server *server)
{
    return pl_cursor_over(pl_buffer_bytes(&server->answer.body));
}

struct pl_error *pl_ch_check_rows(const struct pl_ch_server *server, const struct pl_cursor *rows)
{
    if (!rows->failed && !pl_cursor_left(rows))
        return NULL;
    return pl_error_new(PL_ERR_CORRUPT,
                        "%s: the answer makes no sense at byte %zu of %zu; check that this is ClickHouse's HTTP "
                        "interface, and that only plateau writes to the database",
                        server->address, rows->offset, rows->bytes.size);
}

static struct pl_error *check_no_rows(const struct pl_ch_server *server)
{
    struct pl_cursor rows = rows_of(server);
    return pl_ch_check_rows(server, &rows);
}

struct pl_error *pl_ch_run(struct pl_ch_server *server, const char *format, ...)
{
    PL_AUTO_FREE char *sql = PL_FORMATTED(format);
    PL_TRY(post_sql(server, sql, ""));
    return check_no_rows(server);
}

struct pl_error *pl_ch_insert(struct pl_ch_server *server, const char *table, struct pl_bytes rows)
{
    PL_AUTO_FREE char *sql = pl_sprintf("INSERT INTO $.%s FORMAT RowBinary", table);
    PL_AUTO_BUFFER packed = {0};
    pl_gzip_compress(rows, &packed);
    PL_TRY(post(server, sql, "", "Content-Encoding: gzip", pl_buffer_bytes(&packed)));
    return check_no_rows(server);
}

struct pl_error *pl_ch_select(struct pl_ch_server *server, struct pl_cursor *rows, const char *format, ...)
{
    PL_AUTO_FREE char *sql = PL_FORMATTED(format);
    PL_TRY(post_sql(server, sql, "&default_format=RowBinary"));
    *rows = rows_of(server);
    return NULL;
}

/* ClickHouse calls this external data. It passes such a table on to the shards. */
struct pl_error *pl_ch_select_among(struct pl_ch_server *server, struct pl_bytes hashes, struct pl_cursor *rows,
                                    const char *format, ...)
{
#define BOUNDARY "plateau-hashes-will-not-spell-this"
    PL_AUTO_FREE char *sql = PL_FORMATTED(format);
    PL_AUTO_BUFFER form = {0};
    pl_buffer_add_text(&form, "--" BOUNDARY "\r\n"
                              "Content-Disposition: form-data; name=\"wanted\"; filename=\"wanted\"\r\n\r\n");
    pl_buffer_add(&form, hashes);
    pl_buffer_add_text(&form, "\r\n--" BOUNDARY "--\r\n");
    PL_TRY(post(server, sql, "&default_format=RowBinary&wanted_format=RowBinary&wanted_types=UInt64",
                "Content-Type: multipart/form-data; boundary=" BOUNDARY, pl_buffer_bytes(&form)));
    *rows = rows_of(server);
    return NULL;
}
