/* The ClickHouse store, against a server that answers anything. This file stands in for net/http.c.
 *
 * The first byte picks what is asked. Answers follow, each as a status and a size of two bytes each, and the body. */
#include "base/clock.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "model/builder.h"
#include "net/http.h"
#include "store/store.h"

static struct pl_cursor answers;

struct pl_error *pl_http_open(const char *url, const char *variable_prefix, struct pl_http **out)
{
    (void)url, (void)variable_prefix;
    *out = NULL;
    return NULL;
}

void pl_http_close(struct pl_http *http)
{
    (void)http;
}

void pl_http_add_escaped(struct pl_buffer *out, struct pl_bytes text)
{
    pl_buffer_add(out, text);
}

struct pl_error *pl_http_post(struct pl_http *http, const struct pl_http_request *request,
                              struct pl_http_answer *answer)
{
    (void)http, (void)request;
    answer->status = (int)pl_cursor_uint(&answers, 2);
    answer->body.size = 0;
    pl_buffer_add(&answer->body, pl_cursor_bytes(&answers, pl_cursor_uint(&answers, 2)));
    return answers.failed ? pl_error_new(PL_ERR_SYSTEM, "no answer") : NULL;
}

static void take_tag(void *context, struct pl_tag tag, uint64_t flushes)
{
    *(size_t *)context += strlen(tag.key) + strlen(tag.value) + flushes;
}

static struct pl_error *ask(void *store, unsigned choice, pl_periods *periods)
{
    const struct pl_store_type *type = &pl_store_clickhouse;
    const struct pl_selection selection = {.until_unix_ns = INT64_MAX, .step_ns = choice & 8 ? 15 * PL_SECOND : 0};
    PL_AUTO(pl_profile) profile = pl_profile_new();
    size_t sum = 0;
    switch (choice % 8) {
    case 0:
        pl_error_free(type->write(store, &(struct pl_flush){.profile = profile}, &(struct pl_delivery){0}));
        return type->write(store, &(struct pl_flush){.profile = profile}, &(struct pl_delivery){0});
    case 1:
        return type->tags(store, &selection, take_tag, &sum);
    case 2:
        return type->periods(store, &selection, periods);
    case 3:
        return type->costs(store, &selection, "shop::Handler::step_1", PL_METRIC_CPU, periods);
    default:
        return type->read(store, &selection, profile, periods);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    answers = pl_cursor_over(pl_bytes_of(data, size));
    const struct pl_store_options options = {0};
    void *store = NULL;
    if (pl_store_clickhouse.open("http://127.0.0.1:8123/?cluster=first", &options, &store))
        abort();
    pl_periods periods = {0};
    pl_error_free(ask(store, (unsigned)pl_cursor_uint(&answers, 1), &periods));
    free(periods.items);
    pl_store_clickhouse.close(store);
    return 0;
}
