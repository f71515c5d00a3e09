/* From the model to a Profile message. Only what the samples use is written, numbered from 1 as it is first met. */
#include <inttypes.h>
#include <stdio.h>

#include "codec/protobuf.h"
#include "format/pprof/pprof.h"
#include "format/pprof/schema.h"

struct function {
    uint32_t name, file, line; /* The strings are the message's. */
};

struct writer {
    const struct pl_profile *profile;
    const struct pl_pprof_excerpt *excerpt;
    struct pl_buffer *out;
    struct pl_strings strings;
    PL_TABLE(struct function) functions;
    pl_ids frames;            /* By location. Frame 0 stands for "[truncated]". */
    pl_ids location_of_frame; /* Or 0. */
    pl_ids mapping_of_module;
    pl_ids labels;
};

static uint32_t add_text(struct writer *writer, const char *text)
{
    return pl_strings_intern(&writer->strings, pl_bytes_text(text));
}

static uint32_t add_string(struct writer *writer, uint32_t string)
{
    return pl_strings_intern(&writer->strings, pl_profile_bytes(writer->profile, string));
}

static void write_type(struct writer *writer, uint32_t number, const char *name, const char *unit)
{
    uint64_t fields[TYPE_FIELDS] = {[TYPE_NAME] = add_text(writer, name)};
    fields[TYPE_UNIT] = add_text(writer, unit);
    pl_proto_add_numbers(writer->out, number, fields, TYPE_FIELDS);
}

/* The reverse of how the reader spells a number. A bare 0 stays text, as pprof would take it for no label. */
static bool is_number(const char *text, int64_t *number, const char **unit)
{
    static const char *const units[] = {"bytes",        "kilobytes",    "megabytes", "nanoseconds",
                                        "microseconds", "milliseconds", "seconds",   "count"};
    char spelling[sizeof("-9223372036854775808")];
    *number = strtoll(text, NULL, 10);
    size_t size = (size_t)snprintf(spelling, sizeof(spelling), "%" PRId64, *number);
    if (strncmp(text, spelling, size) != 0)
        return false;
    *unit = text + size + (text[size] == ' ');
    for (size_t i = 0; i < PL_COUNT(units) && text[size] == ' '; i++) {
        if (!strcmp(*unit, units[i]))
            return true;
    }
    return *number && !text[size];
}

static bool is_wanted(const struct writer *writer, const char *key)
{
    const char *const *wanted = writer->excerpt->labels;
    while (wanted && *wanted && strcmp(*wanted, key) != 0)
        wanted++;
    return !wanted || *wanted;
}

static void write_label(struct writer *writer, const char *key, const char *value)
{
    if (!is_wanted(writer, key))
        return;
    uint64_t fields[LABEL_FIELDS] = {[LABEL_KEY] = add_text(writer, key)};
    int64_t number;
    const char *unit;
    if (!writer->excerpt->labels && is_number(value, &number, &unit)) {
        fields[LABEL_NUMBER] = (uint64_t)number;
        fields[LABEL_UNIT] = add_text(writer, unit);
    } else {
        fields[LABEL_TEXT] = add_text(writer, value);
    }
    pl_proto_add_numbers(writer->out, SAMPLE_LABEL, fields, LABEL_FIELDS);
}

/* A profile that was read from this format has the label already. */
static void write_thread_label(struct writer *writer, const char *key, uint32_t number, uint32_t name)
{
    const struct pl_profile *profile = writer->profile;
    for (size_t i = 0; i < writer->labels.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->labels.items[writer->labels.items[i]].key), key))
            return;
    }
    if (number && !writer->excerpt->labels)
        pl_proto_add_numbers(writer->out, SAMPLE_LABEL,
                             (uint64_t[LABEL_FIELDS]){[LABEL_KEY] = add_text(writer, key), [LABEL_NUMBER] = number},
                             LABEL_FIELDS);
    else if (name)
        write_label(writer, key, pl_profile_text(profile, name));
}

static void write_labels(struct writer *writer, struct pl_group group)
{
    const struct pl_profile *profile = writer->profile;
    writer->labels.count = 0;
    for (uint32_t id = group.labels; id; id = profile->labels.items[id].rest)
        PL_VEC_PUSH(&writer->labels, id);
    for (size_t i = writer->labels.count; i--;) {
        struct pl_label label = profile->labels.items[writer->labels.items[i]];
        write_label(writer, pl_profile_text(profile, label.key), pl_profile_text(profile, label.value));
    }
    struct pl_thread thread = profile->threads.items[group.thread];
    write_thread_label(writer, PL_PPROF_PID, thread.pid, 0);
    write_thread_label(writer, PL_PPROF_TID, thread.tid, 0);
    write_thread_label(writer, PL_PPROF_PROCESS_NAME, 0, thread.process_name);
    write_thread_label(writer, PL_PPROF_THREAD_NAME, 0, thread.name);
}

static uint32_t location_for(struct writer *writer, uint32_t frame)
{
    uint32_t *location = &writer->location_of_frame.items[frame];
    if (!*location)
        *location = (uint32_t)PL_VEC_PUSH(&writer->frames, frame) + 1;
    return *location;
}

static void write_sample(struct writer *writer, size_t id)
{
    struct pl_buffer *out = writer->out;
    const struct pl_stack *stacks = writer->profile->stacks.items;
    const struct pl_pprof_excerpt *excerpt = writer->excerpt;
    struct pl_group group = excerpt->samples.groups->rows.items[id];
    size_t sample = pl_proto_open(out, PROFILE_SAMPLE), list = pl_proto_open(out, SAMPLE_LOCATION);
    uint32_t stack = group.stack;
    for (size_t depth = 1; stack && depth < excerpt->depth_limit; depth++, stack = stacks[stack].parent)
        pl_buffer_add_varint(out, location_for(writer, stacks[stack].frame));
    if (group.truncated || stacks[stack].parent)
        pl_buffer_add_varint(out, location_for(writer, 0));
    else if (stack) /* The root takes the last place. */
        pl_buffer_add_varint(out, location_for(writer, stacks[stack].frame));
    pl_proto_close(out, list);

    list = pl_proto_open(out, SAMPLE_VALUE);
    for (size_t i = 0; i < excerpt->column_count; i++)
        pl_buffer_add_varint(out, (uint64_t)pl_groups_sum(excerpt->samples.groups, id, excerpt->columns[i].metric));
    pl_proto_close(out, list);

    write_labels(writer, group);
    pl_proto_close(out, sample);
}

static bool is_program(const struct pl_profile *profile, size_t module)
{
    const char *path = pl_profile_text(profile, profile->modules.items[module].path);
    return profile->modules.items[module].kind == PL_MODULE_USER && *path != '[' && !strstr(path, ".so");
}

/* A mapping of all addresses tells pprof that they are the file's own already. */
static void write_mapping(struct writer *writer, size_t id, uint32_t number)
{
    struct pl_module module = writer->profile->modules.items[id];
    uint64_t fields[MAPPING_FIELDS] = {
        [MAPPING_ID] = number,          [MAPPING_START] = module.kind == PL_MODULE_KERNEL ? PL_PPROF_KERNEL_START : 0,
        [MAPPING_LIMIT] = UINT64_MAX,   [MAPPING_FILE] = add_string(writer, module.path),
        [MAPPING_HAS_FUNCTIONS] = true, [MAPPING_HAS_FILES] = true,
        [MAPPING_HAS_LINES] = true,     [MAPPING_HAS_INLINING] = true,
    };
    fields[MAPPING_BUILD_ID] = add_string(writer, module.build_id);
    pl_proto_add_numbers(writer->out, PROFILE_MAPPING, fields, MAPPING_FIELDS);
    writer->mapping_of_module.items[id] = number;
}

/* The first mapping is taken for the main program. */
static void write_mappings(struct writer *writer)
{
    const struct pl_profile *profile = writer->profile;
    PL_AUTO_FREE bool *used = pl_alloc(profile->modules.count, sizeof(*used));
    for (size_t i = 0; i < writer->frames.count; i++)
        used[profile->frames.items[writer->frames.items[i]].module] = true;
    uint32_t count = 0;
    for (int programs = 1; programs >= 0; programs--) {
        for (size_t i = 1; i < profile->modules.count; i++) {
            if (used[i] && is_program(profile, i) == programs)
                write_mapping(writer, i, ++count);
        }
    }
}

static void write_line(struct writer *writer, struct function function, uint32_t line)
{
    uint64_t fields[LINE_FIELDS] = {[LINE_FUNCTION] = PL_TABLE_INTERN(&writer->functions, function) + 1, line};
    pl_proto_add_numbers(writer->out, LOCATION_LINE, fields, LINE_FIELDS);
}

static void write_location(struct writer *writer, size_t index)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_frame frame = profile->frames.items[writer->frames.items[index]];
    size_t start = pl_proto_open(writer->out, PROFILE_LOCATION);
    pl_proto_add_uint(writer->out, LOCATION_ID, index + 1);
    pl_proto_add_uint(writer->out, LOCATION_MAPPING, writer->mapping_of_module.items[frame.module]);
    pl_proto_add_uint(writer->out, LOCATION_ADDRESS, frame.elf_addr);
    if (!frame.site)
        write_line(writer, (struct function){add_text(writer, PL_NAME_TRUNCATED)}, 0);
    for (uint32_t id = frame.site; id; id = profile->sites.items[id].inlined_into) {
        struct pl_site site = profile->sites.items[id];
        struct pl_function declared = profile->functions.items[site.function];
        struct function function = {.name = add_string(writer, declared.name), .line = declared.line};
        function.file = add_string(writer, declared.file);
        if (site.file && site.file != declared.file) { /* The entry for the file that declares it must come first. */
            PL_TABLE_INTERN(&writer->functions, function);
            function.file = add_string(writer, site.file);
        }
        write_line(writer, function, site.line);
    }
    pl_proto_close(writer->out, start);
}

/* With no system name, pprof leaves a name as it is. Given an equal one, it would strip templates and parameters. */
static void write_function(struct writer *writer, size_t index)
{
    struct function function = writer->functions.items[index];
    uint64_t fields[FUNCTION_FIELDS] = {
        [FUNCTION_ID] = index + 1,
        [FUNCTION_NAME] = function.name,
        [FUNCTION_FILE] = function.file,
        [FUNCTION_START_LINE] = function.line,
    };
    pl_proto_add_numbers(writer->out, PROFILE_FUNCTION, fields, FUNCTION_FIELDS);
}

static void write_header(struct writer *writer, const struct pl_metric *shown, uint32_t command)
{
    const struct pl_pprof_excerpt *excerpt = writer->excerpt;
    for (size_t i = 0; i < excerpt->column_count; i++)
        write_type(writer, PROFILE_SAMPLE_TYPE, excerpt->columns[i].name, excerpt->columns[i].unit);
    if (shown)
        pl_proto_add_uint(writer->out, PROFILE_DEFAULT_SAMPLE_TYPE, add_string(writer, shown->name));
    pl_proto_add_uint(writer->out, PROFILE_TIME_NANOS, excerpt->start_unix_ns);
    pl_proto_add_uint(writer->out, PROFILE_DURATION_NANOS, writer->profile->run.duration_ns);
    if (excerpt->period_type)
        write_type(writer, PROFILE_PERIOD_TYPE, excerpt->period_type, excerpt->period_unit);
    pl_proto_add_uint(writer->out, PROFILE_PERIOD, excerpt->period);
    if (command) {
        PL_AUTO_FREE char *comment = pl_sprintf(PL_PPROF_COMMAND "%s", pl_profile_text(writer->profile, command));
        pl_proto_add_uint(writer->out, PROFILE_COMMENT, add_text(writer, comment));
    }
}

static void encode(const struct pl_pprof_excerpt *excerpt, const struct pl_metric *shown, uint32_t command,
                   struct pl_buffer *out)
{
    const struct pl_profile *profile = excerpt->samples.groups->profile;
    struct writer writer = {.profile = profile, .excerpt = excerpt, .out = out};
    PL_VEC_RESIZE(&writer.location_of_frame, profile->frames.count);
    PL_VEC_RESIZE(&writer.mapping_of_module, profile->modules.count);
    write_header(&writer, shown, command);
    for (size_t i = 0; i < excerpt->samples.count; i++)
        write_sample(&writer, pl_group_list_row(excerpt->samples, i));
    write_mappings(&writer);
    for (size_t i = 0; i < writer.frames.count; i++)
        write_location(&writer, i);
    for (size_t i = 0; i < writer.functions.count; i++)
        write_function(&writer, i);
    for (uint32_t i = 0; i < pl_strings_count(&writer.strings); i++)
        pl_proto_add_string_within(out, PROFILE_STRING, pl_strings_get(&writer.strings, i), excerpt->string_limit);

    pl_strings_fini(&writer.strings);
    PL_TABLE_FINI(&writer.functions);
    pl_ids_fini(&writer.frames);
    pl_ids_fini(&writer.location_of_frame);
    pl_ids_fini(&writer.mapping_of_module);
    pl_ids_fini(&writer.labels);
}

void pl_pprof_encode_excerpt(const struct pl_pprof_excerpt *excerpt, struct pl_buffer *out)
{
    encode(excerpt, NULL, 0, out);
}

void pl_pprof_encode(const struct pl_profile *profile, const struct pl_metric *shown, struct pl_buffer *out)
{
    PL_AUTO(pl_groups) groups = pl_groups_of(profile);
    struct pl_pprof_column columns[PL_METRIC_LIMIT];
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[i];
        columns[i] = (struct pl_pprof_column){metric, pl_profile_text(profile, metric->name),
                                              pl_profile_text(profile, metric->unit)};
    }
    struct pl_pprof_excerpt all = {
        .samples = pl_groups_all(groups),
        .columns = columns,
        .column_count = profile->metrics.count,
        .start_unix_ns = profile->run.start_unix_ns,
        .depth_limit = SIZE_MAX,
        .string_limit = SIZE_MAX,
    };
    if (profile->run.rate_hz) {
        bool is_wall =
            pl_profile_find_metric(profile, PL_METRIC_WALL) && !pl_profile_find_metric(profile, PL_METRIC_CPU);
        all.period_type = is_wall ? PL_METRIC_WALL : PL_METRIC_CPU;
        all.period_unit = PL_UNIT_NANOSECONDS;
        all.period = 1000000000 / profile->run.rate_hz;
    }
    encode(&all, shown, profile->run.command, out);
}
