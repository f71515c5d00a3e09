/* From the model to a ProfilesData message. The dictionary should hold nothing twice and nothing unused, so each of its
 * tables is a pool of encoded rows, which are added as samples need them. */
#include "base/clock.h"
#include "base/text.h"
#include "codec/protobuf.h"
#include "format/otlp/otlp.h"
#include "format/otlp/schema.h"

struct writer {
    const struct pl_otlp_export *export;
    const struct pl_profile *profile;
    struct pl_buffer *out;
    struct pl_strings tables[TABLE_FIELDS];
    pl_ids location_of_frame; /* Or 0. Frame 0 stands for "[truncated]". */
    pl_ids keys;              /* Those of the list of attributes that is being written. */
    struct pl_buffer text;
    struct pl_strings heads; /* Encoded samples, without their values: each metric's profile repeats them. */
    pl_ids head_of_sample;   /* 1 more than its id, or 0. */
};

static uint32_t add_row(struct writer *writer, int table, const struct pl_buffer *row)
{
    return pl_strings_intern(&writer->tables[table], pl_buffer_bytes(row));
}

/* Valid until the next call. Texts may differ only until they are made valid. */
static struct pl_bytes as_utf8(struct writer *writer, struct pl_bytes text)
{
    writer->text.size = 0;
    while (text.size)
        pl_text_add_character(&writer->text, pl_text_next(&text));
    return pl_buffer_bytes(&writer->text);
}

static uint32_t add_bytes(struct writer *writer, struct pl_bytes text)
{
    return pl_strings_intern(&writer->tables[TABLE_STRING], as_utf8(writer, text));
}

static uint32_t add_string(struct writer *writer, uint32_t string)
{
    return add_bytes(writer, pl_profile_bytes(writer->profile, string));
}

static void write_text_value(struct pl_buffer *out, uint32_t number, struct pl_bytes text)
{
    size_t start = pl_proto_open(out, number);
    pl_proto_add_string(out, VALUE_TEXT, text);
    pl_proto_close(out, start);
}

/* Appends an attribute's index to a packed list, unless it has no value or the list has its key. */
static void list_attribute(struct writer *writer, struct pl_buffer *list, struct pl_bytes key, struct pl_bytes text,
                           uint32_t number)
{
    if (!key.size || (!text.size && !number))
        return;
    uint32_t key_index = add_bytes(writer, key);
    for (size_t i = 0; i < writer->keys.count; i++) {
        if (writer->keys.items[i] == key_index)
            return;
    }
    PL_VEC_PUSH(&writer->keys, key_index);
    PL_AUTO_BUFFER row = {0};
    pl_proto_add_uint(&row, ATTRIBUTE_KEY, key_index);
    if (number)
        pl_proto_add_numbers(&row, ATTRIBUTE_VALUE, (uint64_t[]){[VALUE_INT] = number}, VALUE_INT + 1);
    else
        write_text_value(&row, ATTRIBUTE_VALUE, text);
    pl_buffer_add_varint(list, add_row(writer, TABLE_ATTRIBUTE, &row));
}

static void write_lone_attribute(struct writer *writer, struct pl_buffer *out, uint32_t number, struct pl_bytes key,
                                 struct pl_bytes text)
{
    if (!text.size)
        return;
    size_t list = pl_proto_open(out, number);
    writer->keys.count = 0;
    list_attribute(writer, out, key, text, 0);
    pl_proto_close(out, list);
}

/* A mapping of all addresses says that they are the file's own already. */
static uint32_t add_mapping(struct writer *writer, struct pl_module module)
{
    if (!module.path && !module.build_id)
        return 0;
    PL_AUTO_BUFFER row = {0};
    pl_proto_add_uint(&row, MAPPING_LIMIT, UINT64_MAX);
    pl_proto_add_uint(&row, MAPPING_FILE, add_string(writer, module.path));
    write_lone_attribute(writer, &row, MAPPING_ATTRIBUTES, PL_LITERAL(PL_OTLP_BUILD_ID),
                         pl_profile_bytes(writer->profile, module.build_id));
    return add_row(writer, TABLE_MAPPING, &row);
}

/* Empty if it isn't known. */
static const char *frame_type(const struct pl_profile *profile, struct pl_module module)
{
    static const char *const runtimes[][2] = {
        {PL_MODULE_PYTHON, "cpython"},
        {PL_MODULE_JAVA, "jvm"},
        {PL_MODULE_JAVASCRIPT, "v8js"},
    };
    const char *path = pl_profile_text(profile, module.path);
    for (size_t i = 0; i < PL_COUNT(runtimes); i++) {
        if (!strcmp(path, runtimes[i][0]))
            return runtimes[i][1];
    }
    return module.kind == PL_MODULE_KERNEL ? PL_OTLP_FRAME_KERNEL : *path == '/' || module.build_id ? "native" : "";
}

static void write_line(struct writer *writer, struct pl_buffer *location, const uint64_t *function, uint32_t line)
{
    PL_AUTO_BUFFER row = {0};
    for (uint32_t i = 1; i < FUNCTION_FIELDS; i++)
        pl_proto_add_uint(&row, i, function[i]);
    uint64_t fields[LINE_FIELDS] = {[LINE_FUNCTION] = add_row(writer, TABLE_FUNCTION, &row), line};
    pl_proto_add_numbers(location, LOCATION_LINE, fields, LINE_FIELDS);
}

/* A line has no file of its own, so a function with code from several files is listed once for each. */
static void write_site(struct writer *writer, struct pl_buffer *location, struct pl_site site)
{
    struct pl_function declared = writer->profile->functions.items[site.function];
    uint64_t function[FUNCTION_FIELDS] = {[FUNCTION_START_LINE] = declared.line};
    function[FUNCTION_NAME] =
        declared.name ? add_string(writer, declared.name) : add_bytes(writer, PL_LITERAL(PL_NAME_UNKNOWN));
    function[FUNCTION_FILE] = add_string(writer, site.file ? site.file : declared.file);
    write_line(writer, location, function, site.line);
}

static uint32_t location_for(struct writer *writer, uint32_t id)
{
    if (writer->location_of_frame.items[id])
        return writer->location_of_frame.items[id];
    const struct pl_profile *profile = writer->profile;
    struct pl_frame frame = profile->frames.items[id];
    struct pl_module module = profile->modules.items[frame.module];
    PL_AUTO_BUFFER row = {0};
    pl_proto_add_uint(&row, LOCATION_MAPPING, add_mapping(writer, module));
    pl_proto_add_uint(&row, LOCATION_ADDRESS, frame.elf_addr);
    if (!id)
        write_line(writer, &row,
                   (uint64_t[FUNCTION_FIELDS]){[FUNCTION_NAME] = add_bytes(writer, PL_LITERAL(PL_NAME_TRUNCATED))}, 0);
    for (uint32_t site = frame.site; site; site = profile->sites.items[site].inlined_into)
        write_site(writer, &row, profile->sites.items[site]);
    write_lone_attribute(writer, &row, LOCATION_ATTRIBUTES, PL_LITERAL(PL_OTLP_FRAME_TYPE),
                         pl_bytes_text(frame_type(profile, module)));
    return writer->location_of_frame.items[id] = add_row(writer, TABLE_LOCATION, &row);
}

static uint32_t add_stack(struct writer *writer, struct pl_group group)
{
    if (!group.stack && !group.truncated)
        return 0;
    const struct pl_stack *stacks = writer->profile->stacks.items;
    PL_AUTO_BUFFER row = {0};
    size_t list = pl_proto_open(&row, STACK_LOCATIONS);
    for (uint32_t stack = group.stack; stack; stack = stacks[stack].parent)
        pl_buffer_add_varint(&row, location_for(writer, stacks[stack].frame));
    if (group.truncated)
        pl_buffer_add_varint(&row, location_for(writer, 0));
    pl_proto_close(&row, list);
    return add_row(writer, TABLE_STACK, &row);
}

static uint32_t add_head(struct writer *writer, struct pl_group group)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_thread thread = profile->threads.items[group.thread];
    PL_AUTO_BUFFER head = {0};
    pl_proto_add_uint(&head, SAMPLE_STACK, add_stack(writer, group));
    size_t list = pl_proto_open(&head, SAMPLE_ATTRIBUTES);
    writer->keys.count = 0;
    list_attribute(writer, &head, PL_LITERAL(PL_OTLP_PID), PL_LITERAL(""), thread.pid);
    list_attribute(writer, &head, PL_LITERAL(PL_OTLP_TID), PL_LITERAL(""), thread.tid);
    list_attribute(writer, &head, PL_LITERAL(PL_OTLP_PROCESS_NAME), pl_profile_bytes(profile, thread.process_name), 0);
    list_attribute(writer, &head, PL_LITERAL(PL_OTLP_THREAD_NAME), pl_profile_bytes(profile, thread.name), 0);
    for (uint32_t id = group.labels; id; id = profile->labels.items[id].rest) {
        struct pl_label label = profile->labels.items[id];
        list_attribute(writer, &head, pl_profile_bytes(profile, label.key), pl_profile_bytes(profile, label.value), 0);
    }
    pl_proto_close(&head, list);
    return pl_strings_intern(&writer->heads, pl_buffer_bytes(&head));
}

static void write_sample(struct writer *writer, size_t index, const struct pl_metric *metric)
{
    struct pl_group_list samples = writer->export->samples;
    size_t row = pl_group_list_row(samples, index);
    int64_t value = pl_groups_sum(samples.groups, row, metric);
    if (!value)
        return;
    uint32_t *head = &writer->head_of_sample.items[index];
    if (!*head)
        *head = add_head(writer, samples.groups->rows.items[row]) + 1;
    size_t start = pl_proto_open(writer->out, PROFILE_SAMPLE);
    pl_buffer_add(writer->out, pl_strings_get(&writer->heads, *head - 1));
    size_t list = pl_proto_open(writer->out, SAMPLE_VALUES);
    pl_buffer_add_varint(writer->out, (uint64_t)value);
    pl_proto_close(writer->out, list);
    pl_proto_close(writer->out, start);
}

static void write_type(struct writer *writer, uint32_t number, const char *name, const char *unit)
{
    uint64_t fields[TYPE_FIELDS] = {[TYPE_NAME] = add_bytes(writer, pl_bytes_text(name))};
    fields[TYPE_UNIT] = add_bytes(writer, pl_bytes_text(unit));
    pl_proto_add_numbers(writer->out, number, fields, TYPE_FIELDS);
}

/* The rate is that of the samples of CPU time; or of wall time, in a source that has only those. */
static void write_period(struct writer *writer, const char *metric)
{
    const struct pl_profile *profile = writer->profile;
    bool is_wall = pl_profile_find_metric(profile, PL_METRIC_WALL) && !pl_profile_find_metric(profile, PL_METRIC_CPU);
    const char *clock = is_wall ? PL_METRIC_WALL : PL_METRIC_CPU;
    if (!profile->run.rate_hz || (strcmp(metric, clock) != 0 && strcmp(metric, PL_METRIC_SAMPLES) != 0))
        return;
    write_type(writer, PROFILE_PERIOD_TYPE, clock, PL_UNIT_NANOSECONDS);
    pl_proto_add_uint(writer->out, PROFILE_PERIOD, PL_SECOND / profile->run.rate_hz);
}

static void write_profile(struct writer *writer, const struct pl_metric *metric)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_buffer *out = writer->out;
    const char *name = pl_profile_text(profile, metric->name);
    size_t start = pl_proto_open(out, LEVEL_MEMBER);
    write_type(writer, PROFILE_SAMPLE_TYPE, name, pl_profile_text(profile, metric->unit));
    for (size_t i = 0; i < writer->export->samples.count; i++)
        write_sample(writer, i, metric);
    pl_proto_add_tag(out, PROFILE_TIME, PL_PROTO_FIXED64);
    pl_buffer_add_uint(out, profile->run.start_unix_ns, 8);
    pl_proto_add_uint(out, PROFILE_DURATION, profile->run.duration_ns);
    write_period(writer, name);
    if (writer->export->id) {
        size_t id = pl_proto_open(out, PROFILE_ID);
        pl_buffer_add_uint(out, writer->export->id, 8);
        pl_buffer_add_uint(out, writer->export->part, 4);
        pl_buffer_add_uint(out, pl_hash_bytes(pl_bytes_text(name)), 4);
        pl_proto_close(out, id);
    }
    pl_proto_close(out, start);
}

static bool has_values(struct pl_group_list samples, const struct pl_metric *metric)
{
    for (size_t i = 0; i < samples.count; i++) {
        if (pl_groups_sum(samples.groups, pl_group_list_row(samples, i), metric))
            return true;
    }
    return false;
}

static size_t write_scope(struct writer *writer)
{
    const struct pl_metric *shown = writer->export->shown;
    size_t start = pl_proto_open(writer->out, LEVEL_MEMBER), scope = pl_proto_open(writer->out, LEVEL_ORIGIN);
    pl_proto_add_bytes(writer->out, SCOPE_NAME, PL_LITERAL("plateau"));
    pl_proto_add_bytes(writer->out, SCOPE_VERSION, PL_LITERAL(PL_VERSION));
    pl_proto_close(writer->out, scope);
    size_t count = shown != NULL;
    if (shown)
        write_profile(writer, shown);
    for (size_t i = 0; i < writer->profile->metrics.count; i++) {
        const struct pl_metric *metric = &writer->profile->metrics.items[i];
        if (metric != shown && has_values(writer->export->samples, metric)) {
            write_profile(writer, metric);
            count++;
        }
    }
    pl_proto_close(writer->out, start);
    return count;
}

static void write_resource(struct writer *writer)
{
    struct pl_strings keys = {0};
    size_t start = pl_proto_open(writer->out, LEVEL_ORIGIN);
    for (size_t i = 0; i < writer->export->resource_count; i++) {
        struct pl_otlp_attribute attribute = writer->export->resource[i];
        struct pl_bytes key = as_utf8(writer, pl_bytes_text(attribute.key));
        size_t known = pl_strings_count(&keys);
        if (pl_strings_intern(&keys, key) < known)
            continue;
        size_t pair = pl_proto_open(writer->out, RESOURCE_ATTRIBUTE);
        pl_proto_add_bytes(writer->out, PAIR_KEY, key);
        write_text_value(writer->out, PAIR_VALUE, pl_bytes_text(attribute.value));
        pl_proto_close(writer->out, pair);
    }
    pl_proto_close(writer->out, start);
    pl_strings_fini(&keys);
}

/* Some decoders insist on a link's sizes. */
static void write_empty_link(struct pl_buffer *out)
{
    static const uint8_t zeros[16];
    size_t start = pl_proto_open(out, TABLE_LINK);
    pl_proto_add_bytes(out, LINK_TRACE_ID, pl_bytes_of(zeros, 16));
    pl_proto_add_bytes(out, LINK_SPAN_ID, pl_bytes_of(zeros, 8));
    pl_proto_close(out, start);
}

static void write_dictionary(struct writer *writer)
{
    size_t start = pl_proto_open(writer->out, DATA_DICTIONARY);
    for (uint32_t table = 1; table < TABLE_FIELDS; table++) {
        if (table == TABLE_LINK) {
            write_empty_link(writer->out);
            continue;
        }
        for (uint32_t i = 0; i < pl_strings_count(&writer->tables[table]); i++)
            pl_proto_add_bytes(writer->out, table, pl_strings_get(&writer->tables[table], i));
    }
    pl_proto_close(writer->out, start);
}

size_t pl_otlp_encode(const struct pl_otlp_export *export, struct pl_buffer *out)
{
    struct writer writer = {.export = export, .profile = export->samples.groups->profile, .out = out};
    PL_VEC_RESIZE(&writer.location_of_frame, writer.profile->frames.count);
    PL_VEC_RESIZE(&writer.head_of_sample, export->samples.count);
    size_t start = pl_proto_open(out, DATA_RESOURCE_PROFILES);
    size_t profiles = write_scope(&writer); /* First, as readers know the format by it, and a command may be long. */
    write_resource(&writer);
    pl_proto_close(out, start);
    write_dictionary(&writer);

    for (size_t i = 0; i < TABLE_FIELDS; i++)
        pl_strings_fini(&writer.tables[i]);
    pl_ids_fini(&writer.location_of_frame);
    pl_ids_fini(&writer.keys);
    pl_buffer_fini(&writer.text);
    pl_strings_fini(&writer.heads);
    pl_ids_fini(&writer.head_of_sample);
    return profiles;
}
