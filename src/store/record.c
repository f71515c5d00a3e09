#include "store/record.h"

/* What follows a site's name and lines. */
enum {
    HAS_OWN_MODULE = 1, /* Its function's module isn't the frame's. */
    HAS_OWN_FILE = 2,   /* Its file isn't its function's. */
    HAS_SOURCE = 4,
    IS_NEWER = 8,
    SITE_FLAGS = 15,
};

struct writer {
    struct pl_buffer *out;
    const struct pl_profile *profile;
    const struct pl_text_numbers *numbers;
};

static void put_bytes(const struct writer *writer, struct pl_bytes text)
{
    const struct pl_text_numbers *numbers = writer->numbers;
    pl_buffer_add_varint(writer->out, numbers && text.size ? numbers->number_of(numbers->self, text) : text.size);
    if (!numbers)
        pl_buffer_add(writer->out, text);
}

static void put_text(const struct writer *writer, uint32_t string)
{
    put_bytes(writer, pl_profile_bytes(writer->profile, string));
}

static void put_module(const struct writer *writer, uint32_t id)
{
    const struct pl_module *module = &writer->profile->modules.items[id];
    pl_buffer_add_varint(writer->out, id ? module->kind + 1 : 0);
    if (id) {
        put_text(writer, module->path);
        put_text(writer, module->build_id);
    }
}

static void put_site(const struct writer *writer, const struct pl_site *site, uint32_t module, uint32_t source_id)
{
    const struct pl_function *function = &writer->profile->functions.items[site->function];
    const struct pl_source *source = &writer->profile->sources.items[source_id];
    unsigned flags = (function->module != module ? HAS_OWN_MODULE : 0) |
                     (site->file != function->file ? HAS_OWN_FILE : 0) | (source_id ? HAS_SOURCE : 0) |
                     (source->is_newer ? IS_NEWER : 0);
    pl_buffer_add_varint(writer->out, flags);
    put_text(writer, function->name);
    put_text(writer, function->file);
    pl_buffer_add_varint(writer->out, function->line);
    pl_buffer_add_zigzag(writer->out, (int32_t)(site->line - function->line));
    if (flags & HAS_OWN_MODULE)
        put_module(writer, function->module);
    if (flags & HAS_OWN_FILE)
        put_text(writer, site->file);
    if (flags & HAS_SOURCE)
        put_bytes(writer, pl_bytes_of(&source->digest, sizeof(source->digest)));
}

void pl_record_add_frame(struct pl_buffer *out, const struct pl_profile *profile, uint32_t frame,
                         const uint32_t *source_of_file, const struct pl_text_numbers *numbers)
{
    const struct writer writer = {out, profile, numbers};
    const struct pl_frame *row = &profile->frames.items[frame];
    put_module(&writer, row->module);
    pl_buffer_add_varint(out, row->elf_addr);
    PL_AUTO_IDS sites = {0};
    for (uint32_t site = row->site; site; site = profile->sites.items[site].inlined_into)
        PL_VEC_PUSH(&sites, site);
    while (sites.count) { /* The outermost first, as a reader must add them. */
        const struct pl_site *site = &profile->sites.items[sites.items[--sites.count]];
        put_site(&writer, site, row->module, source_of_file[site->file]);
    }
}

void pl_record_add_context(struct pl_buffer *out, const struct pl_profile *profile, size_t sample,
                           const struct pl_text_numbers *numbers)
{
    const struct writer writer = {out, profile, numbers};
    uint32_t thread = profile->samples.thread[sample];
    pl_buffer_add_varint(out, profile->samples.end[sample]);
    pl_buffer_add_varint(out, thread != 0);
    if (thread) {
        put_text(&writer, profile->threads.items[thread].name);
        put_text(&writer, profile->threads.items[thread].process_name);
    }
    PL_AUTO_IDS labels = {0};
    for (uint32_t label = profile->samples.labels[sample]; label; label = profile->labels.items[label].rest)
        PL_VEC_PUSH(&labels, label);
    while (labels.count) {
        const struct pl_label *label = &profile->labels.items[labels.items[--labels.count]];
        put_text(&writer, label->key);
        put_text(&writer, label->value);
    }
}

void pl_record_add_layout(struct pl_buffer *out, const struct pl_profile *profile)
{
    const struct writer writer = {out, profile};
    put_text(&writer, profile->run.engine);
    put_text(&writer, profile->run.command);
    pl_buffer_add_varint(out, profile->run.rate_hz);
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        put_text(&writer, metric->name);
        put_text(&writer, metric->unit);
        pl_buffer_add_varint(out, metric->decimals);
        pl_buffer_add_varint(out, metric->sampled);
    }
}

struct reader {
    struct pl_cursor in;
    struct pl_profile *profile;
    const struct pl_text_numbers *numbers;
};

static bool has_more(const struct reader *reader)
{
    return !reader->in.failed && pl_cursor_left(&reader->in);
}

static struct pl_error *finish(const struct reader *reader, const char *what)
{
    return reader->in.failed ? pl_error_new(PL_ERR_CORRUPT, "the record of a %s is damaged", what) : NULL;
}

static uint32_t get_number(struct reader *reader, uint32_t most)
{
    uint64_t number = pl_cursor_varint(&reader->in);
    reader->in.failed |= number > most;
    return reader->in.failed ? 0 : (uint32_t)number;
}

static struct pl_bytes get_bytes(struct reader *reader)
{
    uint64_t number = pl_cursor_varint(&reader->in);
    if (!reader->numbers || !number)
        return pl_cursor_bytes(&reader->in, number);
    struct pl_bytes text = {0};
    reader->in.failed |= !reader->numbers->text_of(reader->numbers->self, number, &text);
    return text;
}

static uint32_t get_text(struct reader *reader)
{
    return pl_profile_add_bytes(reader->profile, get_bytes(reader));
}

static uint32_t get_module(struct reader *reader)
{
    uint32_t kind = get_number(reader, PL_MODULE_KINDS);
    if (!kind)
        return 0;
    struct pl_module module = {.path = get_text(reader), .kind = kind - 1};
    module.build_id = get_text(reader);
    return pl_profile_add_module(reader->profile, module);
}

static uint32_t get_site(struct reader *reader, uint32_t module, uint32_t inlined_into)
{
    uint32_t flags = get_number(reader, SITE_FLAGS);
    struct pl_function function = {.name = get_text(reader)};
    function.file = get_text(reader);
    function.line = get_number(reader, UINT32_MAX);
    struct pl_site site = {.line = function.line + (uint32_t)pl_cursor_zigzag(&reader->in),
                           .inlined_into = inlined_into};
    function.module = flags & HAS_OWN_MODULE ? get_module(reader) : module;
    site.file = flags & HAS_OWN_FILE ? get_text(reader) : function.file;
    if (flags & HAS_SOURCE) {
        uint64_t digest = pl_bytes_uint_at(get_bytes(reader), 0, sizeof(digest));
        pl_profile_add_source(reader->profile, (struct pl_source){digest, site.file, !!(flags & IS_NEWER)});
    }
    site.function = pl_profile_add_function(reader->profile, function);
    return pl_profile_add_site(reader->profile, site);
}

struct pl_error *pl_record_read_frame(struct pl_bytes record, const struct pl_text_numbers *numbers,
                                      struct pl_profile *profile, uint32_t *frame)
{
    struct reader reader = {pl_cursor_over(record), profile, numbers};
    struct pl_frame row = {.module = get_module(&reader)};
    row.elf_addr = pl_cursor_varint(&reader.in);
    do
        row.site = get_site(&reader, row.module, row.site);
    while (has_more(&reader));
    *frame = pl_profile_add_frame(profile, row);
    return finish(&reader, "frame");
}

struct pl_error *pl_record_read_context(struct pl_bytes record, const struct pl_text_numbers *numbers,
                                        struct pl_profile *profile, struct pl_sample *sample)
{
    struct reader reader = {pl_cursor_over(record), profile, numbers};
    sample->end = get_number(&reader, PL_END_KINDS - 1);
    sample->thread = sample->labels = 0;
    if (get_number(&reader, 1)) {
        struct pl_thread thread = {.name = get_text(&reader)};
        thread.process_name = get_text(&reader);
        sample->thread = pl_profile_add_thread(profile, thread);
    }
    while (has_more(&reader)) {
        struct pl_label label = {.rest = sample->labels, .key = get_text(&reader)};
        label.value = get_text(&reader);
        sample->labels = pl_profile_add_label(profile, label);
    }
    return finish(&reader, "thread and its labels");
}

struct pl_error *pl_record_read_layout(struct pl_bytes record, struct pl_profile *profile, struct pl_layout *out)
{
    struct reader reader = {pl_cursor_over(record), profile};
    *out = (struct pl_layout){.engine = get_text(&reader)};
    out->command = get_text(&reader);
    out->rate_hz = get_number(&reader, UINT32_MAX);
    for (; has_more(&reader); out->metric_count++) {
        const char *name = pl_profile_text(profile, get_text(&reader));
        const char *unit = pl_profile_text(profile, get_text(&reader));
        uint32_t decimals = get_number(&reader, PL_DECIMALS_LIMIT);
        bool sampled = get_number(&reader, 1);
        reader.in.failed |= out->metric_count == PL_METRIC_LIMIT;
        if (reader.in.failed)
            break;
        PL_TRY(pl_profile_add_metric(profile, name, unit, sampled, &out->metrics[out->metric_count].index));
        out->metrics[out->metric_count].decimals = decimals;
        out->has_levels |= pl_metric_is_level(name);
    }
    return finish(&reader, "list of metrics");
}
