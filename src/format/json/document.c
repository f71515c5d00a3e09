#include "format/json/document.h"

#include <math.h>

#include "base/script_name.h"

enum {
    TITLE_LINES = 20,
    WRAPPER_LIMIT = 4
};

static const struct pl_json_dialect *const dialects[] = {&pl_dialect_speedscope, &pl_dialect_firefox, &pl_dialect_v8};

/* JSON that is often taken for a profile. */
static const struct {
    const char *key, *advice;
} lookalikes[] = {
    {"traceEvents", "this is a Chrome trace, which plateau doesn't read; record with `node --cpu-prof`, or open it in "
                    "speedscope and export it from there"},
    {"snapshot", "this is a V8 heap snapshot, which holds objects and no stacks; record with `node --heap-prof`"},
};

struct document {
    struct pl_json_reader *json;
    struct pl_read *read; /* NULL to stop at the first telling key. */
    const struct pl_json_dialect *dialect;
    void *state;
    struct pl_spill spill;
    const char *advice;
    bool has_key;
};

static bool key_is(const struct pl_json_reader *json, const char *key)
{
    return pl_bytes_equal(pl_buffer_bytes(&json->key), pl_bytes_text(key));
}

static bool is_sign_of(const struct pl_json_dialect *dialect, struct pl_json_reader *json, bool shared)
{
    for (const struct pl_json_sign *sign = dialect->signs; sign->key; sign++) {
        if (sign->shared == shared && key_is(json, sign->key) && sign->kind == pl_json_peek(json))
            return true;
    }
    return false;
}

static void judge_key(struct document *document, bool shared)
{
    for (size_t i = 0; i < PL_COUNT(lookalikes); i++)
        document->advice = key_is(document->json, lookalikes[i].key) ? lookalikes[i].advice : document->advice;
    for (size_t i = 0; i < PL_COUNT(dialects) && !document->dialect && !document->advice; i++) {
        if (is_sign_of(dialects[i], document->json, shared))
            document->dialect = dialects[i];
    }
    if (document->dialect && document->read)
        document->state = document->dialect->begin(document->read, &document->spill);
    else if (document->dialect)
        pl_json_fail(document->json, "enough has been seen");
}

/* Firefox's developer tools, and replies in Chrome's debugging protocol, wrap the profile in other objects. */
static void read_object(struct document *document, unsigned wrappers, bool shared)
{
    struct pl_json_reader *json = document->json;
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        document->has_key = true;
        if (!document->dialect)
            judge_key(document, shared);
        if (json->stopped)
            return;
        bool may_enter = !shared && wrappers < WRAPPER_LIMIT && pl_json_peek(json) == PL_JSON_OBJECT;
        if (document->dialect && is_sign_of(document->dialect, json, shared))
            document->dialect->read_member(document->state, json, shared);
        else if (may_enter && key_is(json, "shared"))
            read_object(document, wrappers, true);
        else if (may_enter && !document->dialect && (key_is(json, "profile") || key_is(json, "result")))
            read_object(document, wrappers + 1, false);
        else
            pl_json_skip(json);
    }
}

/* Passes lines up to one that opens an object, or with `to_end` all of them. Returns how many there were. */
static size_t pass_text(struct document *document, bool to_end)
{
    size_t count = 0;
    for (; to_end || count < TITLE_LINES; count++) {
        struct pl_bytes line = pl_json_peek_line(document->json);
        if (!line.size || (line.data[0] == '{' && !to_end))
            break;
        if (document->read && line.data[0] != '#' && !pl_bytes_starts_with(line, PL_LITERAL("//")))
            pl_read_skip_line(document->read, document->json->line);
        pl_json_skip_line(document->json);
    }
    return count;
}

/* The older form of a Chrome trace is an array of objects. */
static bool is_list_of_objects(struct pl_bytes head)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    PL_AUTO_JSON_READER json = pl_json_reader_of(input);
    pl_json_enter(&json, '[');
    if (!pl_json_next_item(&json))
        return false;
    pl_json_enter(&json, '{');
    return pl_json_next_key(&json);
}

bool pl_document_matches(struct pl_bytes head, const struct pl_json_dialect *dialect)
{
    if (is_list_of_objects(head))
        return !dialect;
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    PL_AUTO_JSON_READER json = pl_json_reader_of(input);
    struct document document = {&json};
    size_t titles = pass_text(&document, false);
    read_object(&document, 0, false);
    if (dialect || document.dialect)
        return document.dialect == dialect;
    /* Another format may quote a small object, in a name or a comment. */
    if (json.stopped)
        return document.has_key && (!titles || !json.error);
    return document.has_key && !titles && !pl_json_peek_line(&json).size;
}

static struct pl_error *conclude(struct document *document)
{
    struct pl_json_reader *json = document->json;
    PL_TRY(pl_input_take_error(document->read->input));
    if (json->error)
        return pl_error_advise(PL_MOVE(json->error), "the file is damaged, or isn't a profile");
    document->read->run.cut = json->stopped;
    pass_text(document, true);
    if (document->dialect)
        return document->dialect->finish(document->state);
    if (document->advice)
        return pl_error_new(PL_ERR_UNSUPPORTED, "%s", document->advice);
    return pl_document_lacks(document->read, "profile");
}

struct pl_error *pl_document_read(struct pl_read *read)
{
    if (is_list_of_objects(pl_input_peek(read->input, PL_FORMAT_HEAD_SIZE)))
        return pl_error_new(PL_ERR_UNSUPPORTED, "a JSON array is no profile; perhaps %s", lookalikes[0].advice);
    PL_AUTO_JSON_READER json = pl_json_reader_of(read->input);
    struct document document = {&json, read, .spill.source = read->input};
    pass_text(&document, false);
    read_object(&document, 0, false);
    struct pl_error *err = conclude(&document);
    if (document.state)
        document.dialect->end(document.state);
    if (document.spill.error) { /* The dialect saw only nulls. */
        pl_error_free(err);
        err = PL_MOVE(document.spill.error);
    }
    pl_spill_fini(&document.spill);
    return err;
}

struct pl_error *pl_document_lacks(const struct pl_read *read, const char *part)
{
    if (read->run.cut)
        return pl_error_new(PL_ERR_CORRUPT, "it ends before its %s (it was cut, or is still being written)", part);
    return pl_error_new(PL_ERR_UNSUPPORTED,
                        "this is JSON, but it holds no %s; expected a .cpuprofile, a .heapprofile, or a file for "
                        "speedscope or the Firefox Profiler",
                        part);
}

void pl_document_read_numbers(struct pl_json_reader *json, struct pl_column *numbers)
{
    for (pl_json_enter(json, '['); pl_json_next_item(json);) {
        double number = pl_json_read_number(json);
        if (!json->stopped)
            pl_column_add(numbers, number);
    }
}

struct pl_error *pl_document_add_value(struct pl_profile *profile, size_t row, uint32_t metric, double value)
{
    if (isnan(value))
        return NULL;
    if (fabs(value) >= 0x1p63)
        return pl_error_new(PL_ERR_CORRUPT, "a weight of %g passes 2^63, the limit", value);
    int64_t scaled = (int64_t)value;
    uint32_t decimals = 0;
    if ((double)scaled != value) {
        for (; decimals < PL_DECIMALS_LIMIT && fabs(value) < 0x1p53; decimals++)
            value *= 10;
        for (scaled = llround(value); decimals && scaled % 10 == 0; decimals--)
            scaled /= 10;
    }
    return pl_profile_add_value(profile, row, metric, scaled, decimals);
}

uint32_t pl_document_anonymous_name(struct pl_profile *profile, uint32_t file, uint32_t line, uint32_t column)
{
    PL_AUTO_BUFFER name = {0};
    pl_script_add_anonymous_name(&name, pl_profile_bytes(profile, file), line, column);
    return pl_profile_add_bytes(profile, pl_buffer_bytes(&name));
}

uint32_t pl_document_add_script(struct pl_profile *profile, struct pl_bytes url)
{
    PL_AUTO_BUFFER path = {0};
    pl_script_add_path(&path, url);
    return pl_profile_add_bytes(profile, pl_buffer_bytes(&path));
}
