/* From ProfilesData messages to the model: metrics, labels and samples. */
#include "base/clock.h"
#include "format/otlp/dictionary.h"
#include "format/otlp/otlp.h"
#include "format/otlp/schema.h"
#include "format/pprof/pprof.h"
#include "format/tally.h"

enum {
    MESSAGE_SIZE_LIMIT = 1 << 30,
    LABEL_LIMIT = 1 << 10,
    PREFIX_SIZE = 4
};

/* What the attributes of a resource, then of a profile, then of a sample add up to. */
struct context {
    struct pl_thread thread;
    uint32_t labels, label_count;
};

struct column {
    uint32_t metric;
    int64_t factor;
    uint64_t start_unix_ns;
};

struct reader {
    struct pl_read *read;
    struct pl_otlp_dictionary *dictionary; /* That of the message at hand. */
    struct pl_tally tally;
    pl_otlp_numbers values, times;
    bool has_negatives;
};

static void reader_fini(struct reader *reader)
{
    pl_tally_fini(&reader->tally);
    free(reader->values.items);
    free(reader->times.items);
}

static uint32_t id_in(const char *text)
{
    char *rest;
    unsigned long number = strtoul(text, &rest, 10);
    return !*rest && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void take_attribute(struct reader *reader, struct context *context, struct pl_label attribute)
{
    struct pl_profile *profile = reader->read->profile;
    const char *key = pl_profile_text(profile, attribute.key);
    attribute.rest = context->labels;
    if (!attribute.key || !attribute.value)
        return;
    if (!strcmp(key, PL_OTLP_PID))
        context->thread.pid = id_in(pl_profile_text(profile, attribute.value));
    else if (!strcmp(key, PL_OTLP_TID))
        context->thread.tid = id_in(pl_profile_text(profile, attribute.value));
    else if (!strcmp(key, PL_OTLP_PROCESS_NAME))
        context->thread.process_name = attribute.value;
    else if (!strcmp(key, PL_OTLP_THREAD_NAME))
        context->thread.name = attribute.value;
    else if (!strcmp(key, PL_OTLP_COMMAND))
        reader->read->run.command = reader->read->run.command ? reader->read->run.command : attribute.value;
    else if (context->label_count++ < LABEL_LIMIT)
        context->labels = pl_profile_add_label(profile, attribute);
    else if (!reader->dictionary->error)
        reader->dictionary->error =
            pl_error_new(PL_ERR_UNSUPPORTED, "a sample has more than %d attributes, the limit", LABEL_LIMIT);
}

/* Our writer lists the latest label first. */
static void take_attributes(struct reader *reader, struct context *context, struct pl_bytes message, uint32_t number)
{
    struct pl_otlp_dictionary *dictionary = reader->dictionary;
    pl_otlp_list(dictionary, message, number, PL_PROTO_VARINT, &dictionary->indexes);
    for (size_t i = dictionary->indexes.count; i--;)
        take_attribute(reader, context, PL_OTLP_ROW(dictionary, attributes, dictionary->indexes.items[i]));
}

static struct context context_of(struct reader *reader, struct pl_bytes resource)
{
    struct pl_otlp_dictionary *dictionary = reader->dictionary;
    struct context context = {0};
    struct pl_cursor in = pl_cursor_over(resource);
    for (struct pl_bytes pair; pl_otlp_next(dictionary, &in, RESOURCE_ATTRIBUTE, &pair);) {
        struct pl_proto_field fields[PAIR_FIELDS];
        if (!pl_proto_fields(pair, fields, PAIR_FIELDS))
            pl_otlp_refuse(dictionary, "a resource's attribute");
        struct pl_label attribute = {.value = pl_otlp_value(dictionary, fields[PAIR_VALUE].bytes, 0)};
        attribute.key = fields[PAIR_KEY].bytes.size
                            ? pl_profile_add_bytes(reader->read->profile, fields[PAIR_KEY].bytes)
                            : PL_OTLP_ROW(dictionary, strings, fields[PAIR_KEY_INDEX].value);
        take_attribute(reader, &context, attribute);
    }
    return context;
}

static struct pl_error *add_values(struct reader *reader, struct pl_sample sample, struct column column)
{
    uint64_t start_ns = reader->read->run.start_unix_ns;
    for (size_t i = 0; i < PL_MAX(reader->values.count, reader->times.count); i++) {
        uint64_t time_ns = reader->times.count ? reader->times.items[i] : column.start_unix_ns;
        sample.time_ns = start_ns && time_ns <= INT64_MAX ? pl_excess(time_ns, start_ns) : 0;
        int64_t value = reader->values.count ? (int64_t)reader->values.items[i] : 1;
        if (__builtin_mul_overflow(value, column.factor, &value))
            return pl_error_new(PL_ERR_CORRUPT, "a time passes 2^63 nanoseconds, the limit");
        reader->has_negatives |= value < 0;
        size_t row;
        PL_TRY(pl_tally_add(&reader->tally, sample, &row));
        PL_TRY(pl_profile_add_value(reader->read->profile, row, column.metric, value, 0));
    }
    return NULL;
}

/* Before 1.10, the fields had other numbers: a list in the link's place, or no values, gives that away. */
static struct pl_error *add_sample(struct reader *reader, struct pl_bytes message, struct context context,
                                   struct column column)
{
    struct pl_otlp_dictionary *dictionary = reader->dictionary;
    struct pl_proto_field fields[SAMPLE_FIELDS];
    pl_otlp_list(dictionary, message, SAMPLE_VALUES, PL_PROTO_VARINT, &reader->values);
    pl_otlp_list(dictionary, message, SAMPLE_TIMES, PL_PROTO_FIXED64, &reader->times);
    size_t values = reader->values.count, times = reader->times.count;
    if (!pl_proto_fields(message, fields, SAMPLE_FIELDS) || fields[SAMPLE_STACK].wire != PL_PROTO_VARINT ||
        fields[SAMPLE_LINK].wire != PL_PROTO_VARINT || !(values + times) || (values && times && values != times))
        pl_otlp_refuse(dictionary, "a sample");
    struct pl_otlp_stack stack = PL_OTLP_ROW(dictionary, stacks, fields[SAMPLE_STACK].value);
    take_attributes(reader, &context, message, SAMPLE_ATTRIBUTES);
    if (dictionary->error)
        return NULL;
    struct pl_sample sample = {0, 0, stack.stack, context.labels, stack.truncated ? PL_END_UNSTATED : PL_END_ROOT};
    if (context.thread.pid || context.thread.tid || context.thread.name || context.thread.process_name)
        sample.thread = pl_profile_add_thread(reader->read->profile, context.thread);
    return add_values(reader, sample, column);
}

/* Sets its name and its unit. */
static void read_type(struct reader *reader, struct pl_bytes message, const char *texts[TYPE_FIELDS])
{
    uint64_t fields[TYPE_FIELDS];
    if (!pl_proto_numbers(message, fields, TYPE_FIELDS))
        pl_otlp_refuse(reader->dictionary, "a profile's type");
    for (size_t i = TYPE_NAME; i < TYPE_FIELDS; i++)
        texts[i] = pl_profile_text(reader->read->profile, PL_OTLP_ROW(reader->dictionary, strings, fields[i]));
}

static struct pl_error *add_metric(struct reader *reader, struct pl_bytes message, struct column *column)
{
    const char *type[TYPE_FIELDS];
    read_type(reader, message, type);
    const char *name = *type[TYPE_NAME] ? type[TYPE_NAME] : "value";
    const char *unit = *type[TYPE_UNIT] ? type[TYPE_UNIT] : PL_UNIT_COUNT;
    int64_t factor = pl_pprof_nanoseconds_in(unit);
    bool is_ours =
        factor && (!strcmp(name, PL_METRIC_CPU) || !strcmp(name, PL_METRIC_WAIT) || !strcmp(name, PL_METRIC_WALL));
    column->factor = is_ours ? factor : 1;
    return pl_profile_add_metric(reader->read->profile, name, is_ours ? PL_UNIT_NANOSECONDS : unit, false,
                                 &column->metric);
}

static struct pl_error *add_profile(struct reader *reader, struct pl_bytes message, struct context context)
{
    struct pl_proto_field fields[PROFILE_FIELDS];
    if (!pl_proto_fields(message, fields, PROFILE_FIELDS))
        pl_otlp_refuse(reader->dictionary, "a profile");
    struct column column = {.start_unix_ns = fields[PROFILE_TIME].value};
    PL_TRY(add_metric(reader, fields[PROFILE_SAMPLE_TYPE].bytes, &column));
    const char *period[TYPE_FIELDS];
    read_type(reader, fields[PROFILE_PERIOD_TYPE].bytes, period);
    double period_ns = (double)fields[PROFILE_PERIOD].value * (double)pl_pprof_nanoseconds_in(period[TYPE_UNIT]);
    if (period_ns > 0 && !reader->read->run.rate_hz)
        reader->read->run.rate_hz = (uint32_t)(1e9 / period_ns + 0.5);

    take_attributes(reader, &context, message, PROFILE_ATTRIBUTES);
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_bytes sample; pl_otlp_next(reader->dictionary, &in, PROFILE_SAMPLE, &sample);)
        PL_TRY(add_sample(reader, sample, context, column));
    return NULL;
}

/* Samples' times count from the start, so that can move only until there are some. */
static struct pl_error *widen_run(struct reader *reader, struct pl_bytes message, struct context context)
{
    (void)context;
    struct pl_run *run = &reader->read->run;
    struct pl_proto_field fields[PROFILE_DURATION + 1];
    pl_proto_fields(message, fields, PL_COUNT(fields));
    uint64_t start_ns = fields[PROFILE_TIME].value, duration_ns = fields[PROFILE_DURATION].value;
    if (start_ns > INT64_MAX || duration_ns > INT64_MAX - start_ns)
        return NULL;
    uint64_t end_ns = PL_MAX(run->start_unix_ns + run->duration_ns, start_ns + duration_ns);
    if (start_ns && !reader->tally.keys.count && (!run->start_unix_ns || start_ns < run->start_unix_ns))
        run->start_unix_ns = start_ns;
    if (run->start_unix_ns || !start_ns)
        run->duration_ns = end_ns - run->start_unix_ns;
    return NULL;
}

static struct pl_error *each_profile(struct reader *reader, struct pl_bytes message,
                                     struct pl_error *(*take)(struct reader *, struct pl_bytes, struct context))
{
    struct pl_otlp_dictionary *dictionary = reader->dictionary;
    struct pl_cursor resources = pl_cursor_over(message);
    for (struct pl_bytes resource; pl_otlp_next(dictionary, &resources, DATA_RESOURCE_PROFILES, &resource);) {
        struct pl_proto_field fields[LEVEL_FIELDS];
        pl_proto_fields(resource, fields, LEVEL_FIELDS); /* The walk below finds any damage. */
        struct context context = context_of(reader, fields[LEVEL_ORIGIN].bytes);
        struct pl_cursor scopes = pl_cursor_over(resource);
        for (struct pl_bytes scope; pl_otlp_next(dictionary, &scopes, LEVEL_MEMBER, &scope);) {
            struct pl_cursor profiles = pl_cursor_over(scope);
            for (struct pl_bytes profile; pl_otlp_next(dictionary, &profiles, LEVEL_MEMBER, &profile);)
                PL_TRY(take(reader, profile, context));
        }
    }
    return NULL;
}

static struct pl_error *read_message(struct reader *reader, struct pl_bytes message)
{
    struct pl_cursor in = pl_cursor_over(message);
    struct pl_bytes tables = {0};
    size_t dictionaries = 0;
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        dictionaries += field.number == DATA_DICTIONARY;
        tables = field.number == DATA_DICTIONARY ? field.bytes : tables;
    }
    if (in.failed)
        return pl_error_new(PL_ERR_CORRUPT, "offset %zu: an OTLP message is cut or damaged; get the file again",
                            (size_t)pl_input_offset(reader->read->input) + in.offset);
    if (dictionaries > 1)
        return pl_error_new(PL_ERR_UNSUPPORTED, "it is several OTLP messages run together; name each file by itself");

    __attribute__((cleanup(pl_otlp_dictionary_fini))) struct pl_otlp_dictionary dictionary = {reader->read};
    if (!dictionaries)
        pl_otlp_refuse(&dictionary, "its dictionary");
    pl_otlp_dictionary_read(&dictionary, tables);
    reader->dictionary = &dictionary;
    struct pl_error *err = each_profile(reader, message, widen_run);
    err = err ? err : each_profile(reader, message, add_profile);
    reader->dictionary = NULL;
    return err ? err : PL_MOVE(dictionary.error);
}

/* The Collector's file exporter puts each message's size before it. A bare message starts with a greater byte than any
 * likely size does. */
static bool has_prefix(struct pl_bytes head)
{
    return head.size && head.data[0] < DATA_RESOURCE_PROFILES << 3;
}

static struct pl_error *too_long(void)
{
    return pl_error_new(PL_ERR_UNSUPPORTED, "an OTLP message is longer than 1 GiB, the limit");
}

static struct pl_error *read_prefixed(struct reader *reader)
{
    struct pl_input *input = reader->read->input;
    for (struct pl_bytes head; (head = pl_input_peek(input, PREFIX_SIZE)).size;) {
        size_t size = __builtin_bswap32((uint32_t)pl_bytes_uint_at(head, 0, PREFIX_SIZE));
        if (size > MESSAGE_SIZE_LIMIT)
            return too_long();
        reader->read->run.cut = pl_input_peek(input, PREFIX_SIZE + size).size < PREFIX_SIZE + size;
        if (reader->read->run.cut)
            return pl_input_offset(input)
                       ? NULL
                       : pl_error_new(PL_ERR_CORRUPT, "its first OTLP message is cut; get the file again");
        pl_input_consume(input, PREFIX_SIZE);
        if (size)
            PL_TRY(read_message(reader, pl_bytes_take(pl_input_peek(input, size), size)));
        pl_input_consume(input, size);
    }
    return NULL;
}

/* The dictionary is at either end, so the whole message must be at hand. */
static struct pl_error *read_bare(struct reader *reader)
{
    struct pl_bytes all = pl_input_peek(reader->read->input, 1);
    for (size_t known = 0; all.size > known;
         all = pl_input_peek(reader->read->input, PL_MIN(2 * known, MESSAGE_SIZE_LIMIT + 1))) {
        known = all.size;
        if (known > MESSAGE_SIZE_LIMIT)
            return too_long();
    }
    return pl_input_has_failed(reader->read->input) ? NULL : read_message(reader, all);
}

/* As in pprof: a difference of two profiles has counts that bound nothing, and our own waits are timed. */
static void mark_sampled(struct reader *reader, size_t first_metric)
{
    struct pl_profile *profile = reader->read->profile;
    bool is_counted = pl_profile_find_metric(profile, PL_METRIC_SAMPLES) && !reader->has_negatives;
    bool has_waits = pl_profile_find_metric(profile, PL_METRIC_WAIT);
    for (size_t i = first_metric; i < profile->metrics.count && is_counted; i++) {
        const char *name = pl_profile_text(profile, profile->metrics.items[i].name);
        profile->metrics.items[i].sampled =
            !has_waits || !strcmp(name, PL_METRIC_SAMPLES) || !strcmp(name, PL_METRIC_CPU);
    }
}

static struct pl_error *otlp_read(struct pl_read *read)
{
    __attribute__((cleanup(reader_fini))) struct reader reader = {.read = read, .tally = {read->profile}};
    size_t first_metric = read->profile->metrics.count;
    PL_TRY(has_prefix(pl_input_peek(read->input, 1)) ? read_prefixed(&reader) : read_bare(&reader));
    mark_sampled(&reader, first_metric);
    return NULL;
}

/* Whether it starts as a ResourceProfiles (2 levels) or a ScopeProfiles (1) that leads to a profile. */
static bool leads_to_profile(struct pl_bytes message, int levels)
{
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_proto_field field; pl_proto_next_in_head(&in, &field);) {
        if (field.number >= LEVEL_FIELDS || field.wire != PL_PROTO_BYTES)
            return false;
        if (field.number != LEVEL_MEMBER)
            continue;
        if (!--levels)
            return true;
        in = pl_cursor_over(field.bytes);
    }
    return false;
}

static bool starts_as_dictionary(struct pl_bytes message)
{
    struct pl_cursor in = pl_cursor_over(message);
    uint32_t seen = 0;
    for (struct pl_proto_field field; pl_proto_next_in_head(&in, &field);) {
        if (field.number >= TABLE_FIELDS || field.wire != PL_PROTO_BYTES)
            return false;
        seen++;
    }
    return seen >= TABLE_FIELDS;
}

/* There is no signature, only messages within messages. */
static bool otlp_matches(struct pl_bytes head)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(head, has_prefix(head) ? PREFIX_SIZE : 0));
    struct pl_proto_field field;
    if (!pl_proto_next_in_head(&in, &field) || field.wire != PL_PROTO_BYTES)
        return false;
    return field.number == DATA_DICTIONARY ? starts_as_dictionary(field.bytes)
                                           : field.number == DATA_RESOURCE_PROFILES && leads_to_profile(field.bytes, 2);
}

static struct pl_error *otlp_write(const struct pl_write *write)
{
    PL_AUTO(pl_groups) groups = pl_groups_of(write->profile);
    struct pl_otlp_attribute command = {PL_OTLP_COMMAND, pl_profile_text(write->profile, write->profile->run.command)};
    struct pl_otlp_export export = {pl_groups_all(groups), &command, *command.value ? 1 : 0, write->metric};
    pl_otlp_encode(&export, pl_output_buffer(write->output));
    return pl_output_flush(write->output);
}

const struct pl_format pl_format_otlp = {
    .name = "otlp",
    .has_file_offsets = true,
    .binary = true,
    .matches = otlp_matches,
    .read = otlp_read,
    .write = otlp_write,
};
