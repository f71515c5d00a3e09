/* Java Flight Recorder files, from the JDK or async-profiler: their events become samples. */
#include <inttypes.h>

#include "base/clock.h"
#include "format/format.h"
#include "format/jfr/chunk.h"
#include "format/tally.h"

#define CHUNK_SIZE_LIMIT (UINT64_C(4) << 30)
#define ALLOCATION_SAMPLE "jdk.ObjectAllocationSample"

/* Each kind has a metric of its own, since they are sampled in different ways. */
static const struct event_kind {
    const char *type, *metric, *unit;
    bool sampled;
    const char *value_field; /* NULL counts the events. */
    const char *label, *label_field;
} event_kinds[] = {
    {"jdk.ExecutionSample", PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, NULL, "state", "state"},
    {"jdk.NativeMethodSample", "native_samples", PL_UNIT_COUNT, true},
    {"jdk.CPUTimeSample", PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, "samplingPeriod"},
    {"profiler.WallClockSample", "wall_samples", PL_UNIT_COUNT, true, "samples", "state", "state"},
    {ALLOCATION_SAMPLE, PL_METRIC_ALLOC_SPACE, PL_UNIT_BYTES, true, "weight", "class", "objectClass"},
    {"jdk.ObjectAllocationInNewTLAB", PL_METRIC_ALLOC_SPACE, PL_UNIT_BYTES, true, "tlabSize", "class", "objectClass"},
    {"jdk.ObjectAllocationOutsideTLAB", PL_METRIC_ALLOC_SPACE, PL_UNIT_BYTES, true, "allocationSize", "class",
     "objectClass"},
    {"profiler.Malloc", "malloc_space", PL_UNIT_BYTES, true, "size"},
    {"jdk.JavaMonitorEnter", "lock", PL_UNIT_NANOSECONDS, false, "duration", "class", "monitorClass"},
    {"jdk.JavaMonitorWait", "monitor_wait", PL_UNIT_NANOSECONDS, false, "duration", "class", "monitorClass"},
    {"jdk.ThreadPark", "park", PL_UNIT_NANOSECONDS, false, "duration", "class", "parkedClass"},
    {"jdk.ThreadSleep", "sleep", PL_UNIT_NANOSECONDS, false, "duration"},
};

enum conversion {
    TO_FUNCTION,
    TO_STACK,
    TO_THREAD
};

/* What a constant has become in the profile. */
struct converted {
    uint64_t offset;
    uint64_t kind; /* In a damaged file, one constant may serve as several. */
    uint32_t id;
    bool is_truncated;
};

struct reader {
    struct pl_read *read;
    struct pl_profile *profile;
    struct pl_tally tally;
    struct pl_buffer text, more_text;
    pl_jfr_values frames;

    struct pl_jfr_chunk chunk;
    PL_TABLE(struct converted) converted;
};

/* A new one has no id yet. The result is valid until the next call. */
static struct converted *conversion_of(struct reader *reader, struct pl_jfr_value constant, enum conversion kind)
{
    uint32_t index = PL_TABLE_INTERN_KEY(&reader->converted, ((struct converted){constant.offset, kind}),
                                         offsetof(struct converted, id));
    return &reader->converted.items[index];
}

static const char *field_text(struct reader *reader, struct pl_jfr_value value, const char *field)
{
    pl_jfr_text(&reader->chunk, pl_jfr_get(&reader->chunk, value, field), &reader->text);
    return pl_buffer_text(&reader->text);
}

static int64_t field_integer(const struct reader *reader, struct pl_jfr_value value, const char *field)
{
    return pl_jfr_integer(&reader->chunk, pl_jfr_get(&reader->chunk, value, field));
}

static void use_dots(struct pl_buffer *class_name)
{
    for (size_t i = 0; i < class_name->size; i++)
        class_name->data[i] = class_name->data[i] == '/' ? '.' : class_name->data[i];
}

static uint32_t add_function(struct reader *reader, struct pl_jfr_value method, bool in_kernel)
{
    struct pl_profile *profile = reader->profile;
    struct pl_buffer *name = &reader->more_text;
    struct pl_function function = {0};
    /* async-profiler gives machine code this impossible signature, and its library for a class. */
    bool is_java = !in_kernel && strcmp(field_text(reader, method, "descriptor"), "()L;") != 0;
    const char *owner = field_text(reader, method, "type");
    name->size = 0;
    if (is_java && *owner) {
        pl_buffer_printf(name, "%.*s.java", (int)strcspn(owner, "$"), owner); /* The file isn't recorded. */
        function.file = pl_profile_add_bytes(profile, pl_buffer_bytes(name));
        name->size = 0;
        pl_buffer_printf(name, "%s.", owner);
        use_dots(name);
    } else if (in_kernel || *owner) {
        struct pl_module module = {pl_profile_add_text(profile, in_kernel ? PL_NAME_KERNEL : owner), 0,
                                   in_kernel ? PL_MODULE_KERNEL : PL_MODULE_USER};
        function.module = pl_profile_add_module(profile, module);
    }
    pl_buffer_add_text(name, field_text(reader, method, "name"));
    function.name = name->size ? pl_profile_add_bytes(profile, pl_buffer_bytes(name))
                               : pl_profile_add_text(profile, PL_NAME_UNKNOWN);
    return pl_profile_add_function(profile, function);
}

static uint32_t add_stack(struct reader *reader, struct pl_jfr_value trace)
{
    struct pl_profile *profile = reader->profile;
    uint32_t stack = 0, site = 0;
    pl_jfr_elements(&reader->chunk, pl_jfr_get(&reader->chunk, trace, "frames"), &reader->frames);
    for (size_t i = reader->frames.count; i--;) {
        struct pl_jfr_value frame = reader->frames.items[i], method = pl_jfr_get(&reader->chunk, frame, "method");
        const char *type = field_text(reader, frame, "type");
        bool is_inlined = site && !strcmp(type, "Inlined"), in_kernel = !strcmp(type, "Kernel");
        struct converted *function = conversion_of(reader, method, TO_FUNCTION);
        if (!function->id)
            function->id = add_function(reader, method, in_kernel);
        const struct pl_function *row = &profile->functions.items[function->id];
        int64_t line = field_integer(reader, frame, "lineNumber");
        site = pl_profile_add_site(
            profile, (struct pl_site){function->id, row->file, (uint32_t)PL_MAX(line, 0), is_inlined ? site : 0});
        stack = pl_profile_add_stack(profile, is_inlined ? profile->stacks.items[stack].parent : stack,
                                     pl_profile_add_frame(profile, (struct pl_frame){0, row->module, site}));
    }
    return stack;
}

static uint32_t thread_of(struct reader *reader, struct pl_jfr_value event)
{
    struct pl_jfr_value thread = pl_jfr_get(&reader->chunk, event, "sampledThread");
    if (!thread.type)
        thread = pl_jfr_get(&reader->chunk, event, "eventThread");
    if (!thread.type)
        return 0;
    struct converted *known = conversion_of(reader, thread, TO_THREAD);
    if (!known->id) {
        const char *name = field_text(reader, thread, "javaName");
        int64_t tid = field_integer(reader, thread, "osThreadId"); /* A virtual thread has none. */
        struct pl_thread row = {
            .tid = (uint32_t)(tid ? tid : field_integer(reader, thread, "javaThreadId")),
            .name = pl_profile_add_text(reader->profile, *name ? name : field_text(reader, thread, "osName"))};
        known->id = pl_profile_add_thread(reader->profile, row);
    }
    return known->id;
}

static uint32_t labels_of(struct reader *reader, struct pl_jfr_value event, const struct event_kind *kind)
{
    if (!kind->label || !*field_text(reader, event, kind->label_field))
        return 0;
    use_dots(&reader->text);
    struct pl_profile *profile = reader->profile;
    return pl_profile_add_label(profile,
                                (struct pl_label){0, pl_profile_add_text(profile, kind->label),
                                                  pl_profile_add_bytes(profile, pl_buffer_bytes(&reader->text))});
}

static struct pl_error *add_event(struct reader *reader, struct pl_jfr_value event, const struct event_kind *kind,
                                  const char *metric_name)
{
    const struct pl_jfr_chunk *chunk = &reader->chunk;
    struct pl_jfr_value trace = pl_jfr_get(chunk, event, "stackTrace");
    if (!trace.type && reader->read->run.cut)
        return NULL;
    if (trace.type && !conversion_of(reader, trace, TO_STACK)->id) {
        struct converted stack = {trace.offset, TO_STACK, add_stack(reader, trace),
                                  field_integer(reader, trace, "truncated")};
        *conversion_of(reader, trace, TO_STACK) = stack;
    }
    struct converted stack = trace.type ? *conversion_of(reader, trace, TO_STACK) : (struct converted){0};
    double ticks = (double)(int64_t)((uint64_t)field_integer(reader, event, "startTime") - chunk->start_ticks);
    double time_ns = (double)pl_excess(chunk->start_unix_ns, reader->read->run.start_unix_ns) +
                     ticks * 1e9 / (double)chunk->ticks_per_second;
    struct pl_sample sample = {time_ns > 0 && time_ns < 1e18 ? (uint64_t)time_ns : 0, thread_of(reader, event),
                               stack.id, labels_of(reader, event, kind),
                               stack.is_truncated ? PL_END_TOO_DEEP : PL_END_ROOT};

    struct pl_jfr_value amount =
        kind->value_field ? pl_jfr_get(chunk, event, kind->value_field) : (struct pl_jfr_value){0};
    int64_t value = !kind->value_field                        ? 1
                    : strcmp(kind->unit, PL_UNIT_NANOSECONDS) ? pl_jfr_integer(chunk, amount)
                                                              : pl_jfr_duration_ns(chunk, amount);
    uint32_t metric;
    size_t row;
    PL_TRY(pl_profile_add_metric(reader->profile, metric_name, kind->unit, kind->sampled, &metric));
    PL_TRY(pl_tally_add(&reader->tally, sample, &row));
    return pl_profile_add_value(reader->profile, row, metric, PL_MAX(value, 0), 0);
}

static const char *name_of(const struct pl_jfr_chunk *chunk, struct pl_jfr_value event)
{
    return pl_strings_text(&chunk->names, event.type ? event.type->name : 0);
}

static struct pl_error *add_events(struct reader *reader)
{
    const struct pl_jfr_chunk *chunk = &reader->chunk;
    uint64_t type_id;
    struct pl_jfr_value event;
    bool samples_allocations = false;
    for (size_t offset = PL_JFR_HEADER_SIZE; pl_jfr_next_event(chunk, &offset, &type_id, &event);)
        samples_allocations |= !strcmp(name_of(chunk, event), ALLOCATION_SAMPLE);
    for (size_t offset = PL_JFR_HEADER_SIZE; pl_jfr_next_event(chunk, &offset, &type_id, &event);) {
        const char *name = name_of(chunk, event);
        if (!strcmp(name, "jdk.CPUTimeSamplesLost"))
            reader->read->run.lost += (uint32_t)field_integer(reader, event, "lostSamples");
        for (size_t i = 0; i < PL_COUNT(event_kinds); i++) {
            if (strcmp(name, event_kinds[i].type) != 0)
                continue;
            /* Two estimates of the same bytes must not be added up. */
            bool is_second = samples_allocations && strstr(name, "TLAB");
            PL_TRY(add_event(reader, event, &event_kinds[i], is_second ? "tlab_space" : event_kinds[i].metric));
        }
    }
    return NULL;
}

static struct pl_error *read_chunk(struct reader *reader, struct pl_bytes header)
{
    struct pl_run *run = &reader->read->run;
    struct pl_jfr_chunk *chunk = &reader->chunk;
    PL_TRY(pl_jfr_chunk_init(chunk, header));
    if (chunk->size > CHUNK_SIZE_LIMIT)
        return pl_error_new(PL_ERR_CORRUPT, "it declares %" PRIu64 " bytes, and the limit is 4 GiB", chunk->size);
    /* Until its first flush, a chunk that is being written has no size. */
    size_t size = chunk->size > PL_JFR_HEADER_SIZE ? chunk->size : CHUNK_SIZE_LIMIT;
    struct pl_bytes bytes = pl_bytes_take(pl_input_peek(reader->read->input, size), size);
    if (pl_input_has_failed(reader->read->input))
        return pl_input_take_error(reader->read->input);
    run->cut |= bytes.size != chunk->size;
    run->start_unix_ns = run->start_unix_ns ? run->start_unix_ns : chunk->start_unix_ns;
    run->duration_ns += chunk->duration_ns;
    PL_TABLE_CLEAR(&reader->converted);
    PL_TRY(pl_jfr_chunk_index(chunk, bytes));
    PL_TRY(add_events(reader));
    pl_input_consume(reader->read->input, bytes.size);
    return NULL;
}

static bool jfr_matches(struct pl_bytes head)
{
    return pl_bytes_starts_with(head, PL_LITERAL(PL_JFR_MAGIC));
}

static struct pl_error *read_chunks(struct reader *reader)
{
    struct pl_input *input = reader->read->input;
    uint32_t metric;
    PL_TRY(pl_profile_add_metric(reader->profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &metric));
    for (struct pl_bytes header; (header = pl_input_peek(input, PL_JFR_HEADER_SIZE)).size;) {
        if (header.size < PL_JFR_HEADER_SIZE ||
            !jfr_matches(header)) { /* What a JVM has written since it last flushed. */
            reader->read->run.cut = true;
            break;
        }
        uint64_t offset = pl_input_offset(input);
        struct pl_error *err = read_chunk(reader, header);
        pl_jfr_chunk_fini(&reader->chunk);
        if (err)
            return pl_error_wrap(err, "the chunk at offset %" PRIu64, offset);
    }
    return NULL;
}

static struct pl_error *jfr_read(struct pl_read *read)
{
    struct reader reader = {read, read->profile, {read->profile}};
    struct pl_error *err = read_chunks(&reader);
    pl_tally_fini(&reader.tally);
    pl_buffer_fini(&reader.text);
    pl_buffer_fini(&reader.more_text);
    free(reader.frames.items);
    PL_TABLE_FINI(&reader.converted);
    return err;
}

const struct pl_format pl_format_jfr = {.name = "jfr", .binary = true, .matches = jfr_matches, .read = jfr_read};
