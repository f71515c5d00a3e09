/* Finding a selection's flushes, and telling people of them. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/query.h"
#include "cli/query_time.h"
#include "cli/result.h"
#include "codec/json_writer.h"
#include "model/amount.h"
#include "store/record.h"

#define COARSE_STEP_NS (600 * PL_SECOND)

enum {
    TAGS_IN_ADVICE = 12
};

struct pl_error *pl_query_open_store(const struct pl_arguments *arguments, struct pl_store *out)
{
    static const struct pl_store_options options = {&pl_console};
    return pl_store_open(pl_arguments_text(arguments, "store"), &options, out);
}

static int by_key(const void *left, const void *right)
{
    return strcmp(((const struct pl_tag *)left)->key, ((const struct pl_tag *)right)->key);
}

struct pl_error *pl_query_read_tags(const struct pl_arguments *arguments, const char *name, struct pl_strings *keys,
                                    pl_tag_list *tags)
{
    const char *text;
    for (size_t next = 0; (text = pl_arguments_next(arguments, name, &next));) {
        size_t size = strcspn(text, "="), known = pl_strings_count(keys);
        if (!size || !text[size])
            return pl_error_new(PL_ERR_USAGE, "--%s takes KEY=VALUE, not \"%s\"", name, text);
        uint32_t key = pl_strings_intern(keys, pl_bytes_of(text, size));
        struct pl_tag tag = {pl_strings_text(keys, key), text + size + 1};
        size_t at = 0;
        while (at < tags->count && by_key(&tags->items[at], &tag))
            at++;
        if (key < known && strcmp(tags->items[at].value, tag.value) != 0)
            return pl_error_new(PL_ERR_USAGE, "--%s gives %s two values, and no flush has both", name, tag.key);
        PL_VEC_RESIZE(tags, PL_MAX(tags->count, at + 1));
        tags->items[at] = tag;
    }
    PL_VEC_SORT(tags, by_key);
    return NULL;
}

struct pl_error *pl_query_periods(const struct pl_query *query, const struct pl_selection *selection,
                                  pl_periods *periods)
{
    const struct pl_store *store = &query->store;
    periods->count = 0;
    return store->type->periods ? store->type->periods(store->self, selection, periods)
                                : store->type->costs(store->self, selection, "", PL_METRIC_SAMPLES, periods);
}

/* Narrows a period to its first or last millisecond that has flushes, if retention has left it any. */
static struct pl_error *narrow(const struct pl_query *query, struct pl_selection selection, bool to_last,
                               struct pl_period *period)
{
    selection.since_unix_ns = period->start_unix_ns;
    selection.until_unix_ns = PL_MIN(selection.until_unix_ns, period->start_unix_ns + COARSE_STEP_NS);
    selection.step_ns = PL_MS;
    PL_AUTO_PERIODS fine = {0};
    PL_TRY(pl_query_periods(query, &selection, &fine));
    if (fine.count)
        *period = fine.items[to_last ? fine.count - 1 : 0];
    return NULL;
}

static struct pl_error *find_extent(const struct pl_query *query, struct pl_selection selection,
                                    struct pl_query_extent *out)
{
    *out = (struct pl_query_extent){0};
    selection.step_ns = COARSE_STEP_NS;
    PL_AUTO_PERIODS periods = {0};
    PL_TRY(pl_query_periods(query, &selection, &periods));
    if (!periods.count)
        return NULL;
    for (size_t i = 0; i < periods.count; i++) {
        out->flushes += periods.items[i].flushes;
        out->recorded_ns += periods.items[i].recorded_ns;
    }
    struct pl_period first = periods.items[0], last = periods.items[periods.count - 1];
    PL_TRY(narrow(query, selection, false, &first));
    PL_TRY(narrow(query, selection, true, &last));
    out->since_unix_ns = first.start_unix_ns;
    out->until_unix_ns = PL_MIN(last.start_unix_ns + PL_MS, selection.until_unix_ns);
    out->end_unix_ns = last.start_unix_ns + last.recorded_ns / PL_MAX(last.flushes, UINT64_C(1));
    return NULL;
}

static void add_tags(struct pl_buffer *out, struct pl_tags tags)
{
    for (size_t i = 0; i < tags.count; i++)
        pl_buffer_printf(out, "%s%s=%s", i ? " " : " with ", tags.items[i].key, tags.items[i].value);
}

static void add_flushes(struct pl_buffer *out, uint64_t count)
{
    pl_amount_add_count(out, (int64_t)count);
    pl_buffer_add_text(out, count == 1 ? " flush" : " flushes");
}

void pl_query_describe(struct pl_buffer *out, struct pl_tags tags, const struct pl_query_extent *extent)
{
    add_flushes(out, extent->flushes);
    add_tags(out, tags);
    pl_buffer_add_text(out, ", ");
    pl_moment_add_range(out, extent->since_unix_ns, extent->end_unix_ns);
}

/* The store's values for the keys that were asked for, and apart from them its other keys. */
struct advice {
    struct pl_tags wanted;
    struct pl_buffer values, other_keys;
    size_t value_count, key_count;
    struct pl_strings keys;
};

static void add_advice(void *context, struct pl_tag tag, uint64_t flushes)
{
    (void)flushes;
    struct advice *advice = context;
    if (bsearch(&tag, advice->wanted.items, advice->wanted.count, sizeof(tag), by_key)) {
        if (advice->value_count++ < TAGS_IN_ADVICE)
            pl_buffer_printf(&advice->values, " %s=%s", tag.key, tag.value);
    } else if (pl_strings_intern(&advice->keys, pl_bytes_text(tag.key)) > advice->key_count &&
               advice->key_count++ < TAGS_IN_ADVICE) {
        pl_buffer_printf(&advice->other_keys, "%s%s", advice->other_keys.size ? ", " : " ", tag.key);
    }
}

static struct pl_error *advise_on_tags(const struct pl_query *query, struct pl_tags wanted, struct pl_buffer *out)
{
    struct advice advice = {wanted};
    struct pl_error *err =
        query->store.type->tags(query->store.self, &(struct pl_selection){0, PL_END_OF_TIME}, add_advice, &advice);
    if (advice.value_count)
        pl_buffer_printf(out, ", among them%s%s", pl_buffer_text(&advice.values),
                         advice.value_count > TAGS_IN_ADVICE ? " ..." : "");
    if (advice.key_count)
        pl_buffer_printf(out, "; its %slabels are%s", advice.value_count ? "other " : "",
                         pl_buffer_text(&advice.other_keys));
    pl_buffer_add_text(out, "; --labels lists all values");
    pl_buffer_fini(&advice.values);
    pl_buffer_fini(&advice.other_keys);
    pl_strings_fini(&advice.keys);
    return err;
}

static struct pl_error *found_nothing(const struct pl_query *query, const struct pl_selection *selection,
                                      const char *what)
{
    struct pl_selection wider = {0, PL_END_OF_TIME, selection->tags};
    struct pl_query_extent held;
    PL_TRY(find_extent(query, wider, &held));
    bool lacks_tags = !held.flushes && wider.tags.count;
    if (lacks_tags) {
        wider.tags.count = 0;
        PL_TRY(find_extent(query, wider, &held));
    }
    if (!held.flushes)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the store holds no flushes yet; `plateau agent` writes them");
    PL_AUTO_BUFFER text = {0};
    add_tags(&text, selection->tags);
    if (selection->since_unix_ns)
        pl_moment_add(&text, " since %a %F %T", selection->since_unix_ns);
    if (selection->until_unix_ns != PL_END_OF_TIME)
        pl_moment_add(&text, " until %a %F %T", selection->until_unix_ns);
    pl_buffer_add_text(&text, "; the store holds ");
    pl_query_describe(&text, wider.tags, &held);
    if (lacks_tags)
        PL_TRY(advise_on_tags(query, selection->tags, &text));
    return pl_error_new(PL_ERR_UNSUPPORTED, "no %s%s", what, pl_buffer_text(&text));
}

struct pl_error *pl_query_extent(const struct pl_query *query, const struct pl_selection *selection, const char *what,
                                 struct pl_query_extent *out)
{
    PL_TRY(find_extent(query, *selection, out));
    return out->flushes ? NULL : found_nothing(query, selection, what);
}

struct pl_error *pl_query_check_metric(const struct pl_query *query, struct pl_tags tags,
                                       const struct pl_query_extent *extent, const char *metric, bool *is_partial)
{
    struct pl_selection selection = {extent->since_unix_ns, extent->until_unix_ns, tags, .metric = metric};
    PL_AUTO_PERIODS periods = {0};
    PL_TRY(pl_query_periods(query, &selection, &periods));
    *is_partial |= periods.count && periods.items[0].flushes < extent->flushes;
    return NULL;
}

/* To the filters, these three are about samples; here they have chosen flushes. */
static struct pl_error *apply_filters(const struct pl_arguments *arguments, struct pl_profile *profile,
                                      const struct pl_metric **metric)
{
    struct pl_arguments rest = {arguments->command};
    for (size_t i = 0; i < arguments->words.count; i++) {
        const struct pl_word *word = &arguments->words.items[i];
        const char *name = word->option->name;
        if (strcmp(name, "label") != 0 && strcmp(name, "since") != 0 && strcmp(name, "until") != 0) {
            rest.values[word->option - arguments->command->options] = word->text;
            PL_VEC_PUSH(&rest.words, *word);
        }
    }
    struct pl_error *err = pl_files_prepare(&rest, "the selection", profile, metric);
    pl_arguments_fini(&rest);
    return err;
}

struct pl_error *pl_query_load(const struct pl_query *query, const struct pl_selection *selection,
                               struct pl_profile **out, const struct pl_metric **metric, pl_periods *periods)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    periods->count = 0;
    PL_TRY(query->store.type->read(query->store.self, selection, profile, periods));
    if (!periods->count)
        return found_nothing(query, selection, "flushes");
    if (metric)
        PL_TRY(apply_filters(query->arguments, profile, metric));
    *out = PL_MOVE(profile);
    return NULL;
}

double pl_query_divisor(const struct pl_period *period, const char *metric)
{
    if (pl_metric_is_level(metric))
        return (double)PL_MAX(period->level_flushes, UINT64_C(1));
    return (double)PL_MAX(period->recorded_ns, UINT64_C(1)) / PL_SECOND;
}

struct listing {
    struct pl_buffer *out;
    struct pl_json *json; /* Or NULL. */
};

static void list_tag(void *context, struct pl_tag tag, uint64_t flushes)
{
    struct listing *listing = context;
    if (listing->json) {
        pl_json_open(listing->json, NULL, '{');
        pl_json_text(listing->json, "key", tag.key);
        pl_json_text(listing->json, "value", tag.value);
        pl_json_int(listing->json, "flushes", (int64_t)flushes);
        pl_json_close(listing->json, '}');
        return;
    }
    PL_AUTO_BUFFER count = {0};
    pl_amount_add_count(&count, (int64_t)flushes);
    pl_buffer_printf(listing->out, "%11s  ", pl_buffer_text(&count));
    PL_AUTO_FREE char *word = pl_sprintf("%s=%s", tag.key, tag.value);
    pl_text_add_shell_word(listing->out, pl_bytes_text(word));
    pl_buffer_add_byte(listing->out, '\n');
}

struct pl_error *pl_query_list_labels(const struct pl_query *query)
{
    struct pl_query_extent extent;
    PL_TRY(pl_query_extent(query, &query->selection, "flushes", &extent));
    PL_AUTO_BUFFER text = {0};
    struct pl_json json = {&text};
    struct listing listing = {&text, pl_arguments_text(query->arguments, "json") ? &json : NULL};
    if (listing.json) {
        pl_json_open(&json, NULL, '{');
        pl_json_int(&json, "flushes", (int64_t)extent.flushes);
        pl_json_int(&json, "recorded_ns", (int64_t)extent.recorded_ns);
        pl_json_int(&json, "start_unix_ns", (int64_t)extent.since_unix_ns);
        pl_json_int(&json, "end_unix_ns", (int64_t)extent.end_unix_ns);
        pl_json_open(&json, "labels", '[');
    } else {
        PL_AUTO_BUFFER heading = {0};
        pl_query_describe(&heading, query->selection.tags, &extent);
        pl_text_add_printable(&text, pl_buffer_bytes(&heading));
        pl_buffer_add_text(&text, ": ");
        pl_length_add(&text, extent.recorded_ns);
        pl_buffer_printf(&text, " recorded.\n\n%11s  label\n", "flushes");
    }
    struct pl_selection selection = query->selection; /* Less what has been written since they were counted. */
    selection.until_unix_ns = extent.until_unix_ns;
    PL_TRY(query->store.type->tags(query->store.self, &selection, list_tag, &listing));
    if (listing.json) {
        pl_json_close(&json, ']');
        pl_json_close(&json, '}');
        pl_buffer_add_byte(&text, '\n');
    }
    return pl_result_print(&text);
}
