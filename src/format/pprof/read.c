/* From a Profile message to the model: metrics, labels and stacks. */
#include <inttypes.h>

#include "codec/compress.h"
#include "codec/protobuf.h"
#include "format/pprof/frames.h"
#include "format/pprof/pprof.h"
#include "model/builder.h"

/* Where a metric's values come from. */
struct column {
    uint32_t metric, value;
    int64_t factor;
};

struct label_set {
    uint32_t labels, thread;
};

/* How things stood after one location of a stack. */
struct step {
    uint32_t stack;
    bool truncated, has_kept, ended;
};

struct reader {
    struct pl_pprof_message message;
    struct pl_profile *profile;
    PL_VEC(struct column) columns;
    PL_VEC(struct label_set) label_sets;
    struct pl_pprof_frame *frames;
    bool ids_are_rows; /* Locations are numbered from 1, in order, as most producers have them. */
    pl_held_stack stack;
    PL_VEC(struct step) path; /* The last stack, from its root: the next mostly starts the same. */
    size_t calls;
};

static void reader_fini(struct reader *reader)
{
    pl_pprof_message_fini(&reader->message);
    free(reader->columns.items);
    free(reader->label_sets.items);
    free(reader->frames);
    free(reader->stack.items);
    free(reader->path.items);
}

static const char *text_at(struct reader *reader, uint64_t index)
{
    return pl_profile_text(reader->profile, pl_pprof_message_string(&reader->message, index));
}

static bool is_one_of(const char *text, const char *const *choices)
{
    while (*choices && strcmp(text, *choices) != 0)
        choices++;
    return *choices;
}
#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

int64_t pl_pprof_nanoseconds_in(const char *unit)
{
    return IS_ONE_OF(unit, "nanoseconds", "nanosecond", "ns")     ? 1
           : IS_ONE_OF(unit, "microseconds", "microsecond", "us") ? 1000
           : IS_ONE_OF(unit, "milliseconds", "millisecond", "ms") ? 1000000
           : IS_ONE_OF(unit, "seconds", "second", "s")            ? 1000000000
                                                                  : 0;
}

static const char *type_text(struct reader *reader, size_t type, int field)
{
    return text_at(reader, reader->message.types.items[type].fields[field]);
}

/* The last type with this name, or the number of types. */
static size_t find_type(struct reader *reader, const char *name)
{
    for (size_t i = reader->message.types.count; i--;) {
        if (!strcmp(type_text(reader, i, TYPE_NAME), name))
            return i;
    }
    return reader->message.types.count;
}

/* The type that counts samples, or the number of types. */
static size_t find_counts(struct reader *reader)
{
    size_t none = reader->message.types.count, type = find_type(reader, PL_METRIC_SAMPLES);
    type = type == none ? find_type(reader, "sample") : type;
    return type == none || pl_pprof_nanoseconds_in(type_text(reader, type, TYPE_UNIT)) ? none : type;
}

static struct pl_error *add_column(struct reader *reader, size_t type, const char *name, bool sampled)
{
    const char *unit = type_text(reader, type, TYPE_UNIT);
    struct column column = {.value = (uint32_t)type, .factor = 1};
    if (pl_pprof_nanoseconds_in(unit) && IS_ONE_OF(name, PL_METRIC_CPU, PL_METRIC_WALL, PL_METRIC_WAIT)) {
        column.factor = pl_pprof_nanoseconds_in(unit);
        unit = PL_UNIT_NANOSECONDS;
    } else if (IS_ONE_OF(unit, "", "samples")) {
        unit = PL_UNIT_COUNT;
    }
    PL_TRY(pl_profile_add_metric(reader->profile, name, unit, sampled, &column.metric));
    if (type < reader->message.samples.width)
        PL_VEC_PUSH(&reader->columns, column);
    return NULL;
}

/* A type that has no name, or shares it with a later one, goes by its place. */
static struct pl_error *add_type(struct reader *reader, size_t type, bool sampled)
{
    const char *name = type_text(reader, type, TYPE_NAME);
    if (*name && find_type(reader, name) == type)
        return add_column(reader, type, name, sampled);
    PL_AUTO_FREE char *numbered = pl_sprintf("%s#%zu", *name ? name : "value", type + 1);
    return add_column(reader, type, numbered, sampled);
}

static struct pl_error *add_metrics(struct reader *reader)
{
    size_t count = reader->message.types.count, counts = find_counts(reader);
    /* A difference of two profiles has negative values, and its counts bound nothing. */
    bool sampled = counts < count && !reader->message.has_negatives;
    /* Our own waits are timed, and "samples" counts none of them. */
    bool has_waits = find_type(reader, PL_METRIC_WAIT) < count;
    size_t shown = find_type(reader, text_at(reader, reader->message.numbers[PROFILE_DEFAULT_SAMPLE_TYPE]));
    shown = PL_MIN(shown, count - 1);
    for (size_t i = 0; i < count; i++) {
        size_t type = !i ? shown : i - (i <= shown);
        const char *name = type_text(reader, type, TYPE_NAME);
        PL_TRY(add_type(reader, type, sampled && (!has_waits || IS_ONE_OF(name, PL_METRIC_SAMPLES, PL_METRIC_CPU))));
    }
    if (counts < count && find_type(reader, PL_METRIC_SAMPLES) == count)
        PL_TRY(add_column(reader, counts, PL_METRIC_SAMPLES, sampled));
    return NULL;
}

/* Each profiler has its own names for the labels that tell threads apart. */
static void note_thread(const struct pl_profile *profile, struct pl_label label, struct pl_thread *thread)
{
    const char *key = pl_profile_text(profile, label.key);
    char *rest;
    unsigned long number = strtoul(pl_profile_text(profile, label.value), &rest, 10);
    uint32_t id = !*rest && number <= UINT32_MAX ? (uint32_t)number : 0;
    if (IS_ONE_OF(key, PL_PPROF_PID, "process_id", "process id", "process.pid"))
        thread->pid = id;
    else if (IS_ONE_OF(key, PL_PPROF_TID, "thread_id", "thread id", "thread.id"))
        thread->tid = id;
    else if (IS_ONE_OF(key, PL_PPROF_THREAD_NAME, "thread", "thread name", "thread.name", "thread_comm"))
        thread->name = label.value;
    else if (IS_ONE_OF(key, PL_PPROF_PROCESS_NAME, "comm"))
        thread->process_name = label.value;
}

/* A number becomes text such as "64 bytes". As in pprof, a label with no value at all doesn't count. */
static uint32_t label_value(struct reader *reader, const uint64_t *fields)
{
    if (fields[LABEL_TEXT] || (!fields[LABEL_NUMBER] && !fields[LABEL_UNIT]))
        return pl_pprof_message_string(&reader->message, fields[LABEL_TEXT]);
    const char *unit = text_at(reader, fields[LABEL_UNIT]);
    PL_AUTO_FREE char *text = pl_sprintf("%" PRId64 "%s%.64s", (int64_t)fields[LABEL_NUMBER], *unit ? " " : "", unit);
    return pl_profile_add_text(reader->profile, text);
}

static struct pl_error *add_label_set(struct reader *reader, struct pl_bytes bytes)
{
    struct label_set set = {0};
    struct pl_thread thread = {0};
    struct pl_cursor in = pl_cursor_over(bytes);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        uint64_t fields[LABEL_FIELDS];
        if (!pl_proto_numbers(field.bytes, fields, LABEL_FIELDS))
            return pl_error_new(PL_ERR_CORRUPT, "a sample's label is damaged; get the file again");
        struct pl_label label = {set.labels, pl_pprof_message_string(&reader->message, fields[LABEL_KEY]),
                                 label_value(reader, fields)};
        if (!label.key || !label.value)
            continue;
        set.labels = pl_profile_add_label(reader->profile, label);
        note_thread(reader->profile, label, &thread);
    }
    if (thread.pid || thread.tid || thread.name || thread.process_name)
        set.thread = pl_profile_add_thread(reader->profile, thread);
    PL_VEC_PUSH(&reader->label_sets, set);
    return NULL;
}

static struct pl_pprof_frame frame_at(struct reader *reader, uint64_t id)
{
    if (reader->ids_are_rows && id - 1 < reader->message.locations.count)
        return reader->frames[id - 1];
    uint32_t row = PL_PPROF_FIND(&reader->message.locations, id);
    if (row != PL_NO_ID)
        return reader->frames[row];
    pl_pprof_message_lacks(&reader->message, "location", id);
    return (struct pl_pprof_frame){pl_profile_add_named_frame(reader->profile, PL_LITERAL(PL_NAME_UNKNOWN), 0), 1};
}

/* As in pprof, nothing is dropped until a frame has been kept, so that no stack vanishes. */
static struct step take_step(struct reader *reader, struct step step, uint64_t location)
{
    struct pl_pprof_frame frame = frame_at(reader, location);
    if (frame.role == PL_PPROF_KEPT) {
        step.has_kept = true;
    } else if (frame.role == PL_PPROF_TRUNCATED) {
        step.truncated |= !step.stack;
        if (!step.stack)
            return step;
    } else {
        step.ended = step.has_kept;
        if (step.ended && frame.role == PL_PPROF_DROPPED)
            return step;
    }
    size_t known = reader->profile->stacks.count;
    step.stack = pl_profile_add_stack(reader->profile, step.stack, frame.frame);
    reader->calls += step.stack == known ? frame.calls : 0;
    return step;
}

/* The first `shared` steps are those of the last stack, unless that ended sooner. */
static struct step add_stack(struct reader *reader, size_t shared)
{
    const uint64_t *locations = reader->stack.items;
    size_t left = reader->stack.count, depth = PL_MIN(shared, reader->path.count);
    for (size_t i = 0; i < left; i++)
        __builtin_prefetch(&reader->frames[locations[i] - 1 < reader->message.locations.count ? locations[i] - 1 : 0]);
    PL_VEC_RESERVE(&reader->path, depth + left);
    struct step *path = reader->path.items;
    struct step step = depth ? path[depth - 1] : (struct step){0};
    while (left && !step.ended)
        path[depth++] = step = take_step(reader, step, locations[--left]);
    reader->path.count = depth;
    return step;
}

static struct pl_error *add_sample(struct reader *reader, size_t index)
{
    struct pl_held_sample held;
    size_t shared;
    PL_TRY(pl_held_get(&reader->message.samples, index, &reader->stack, &held, &shared));
    struct label_set set = reader->label_sets.items[held.tag];
    struct step leaf = add_stack(reader, shared);
    struct pl_sample sample = {0, set.thread, leaf.stack, set.labels, leaf.truncated ? PL_END_UNSTATED : PL_END_ROOT};
    size_t row = pl_profile_add_sample(reader->profile, sample);
    for (size_t i = 0; i < reader->columns.count; i++) {
        struct column column = reader->columns.items[i];
        int64_t value;
        if (__builtin_mul_overflow(held.values[column.value], column.factor, &value))
            return pl_error_new(PL_ERR_CORRUPT, "a time passes 2^63 nanoseconds, the limit");
        PL_TRY(pl_profile_add_value(reader->profile, row, column.metric, value, 0));
    }
    return pl_held_check_calls(reader->calls);
}

static void describe_run(struct reader *reader, struct pl_run *run)
{
    const uint64_t *numbers = reader->message.numbers;
    run->start_unix_ns = numbers[PROFILE_TIME_NANOS] <= INT64_MAX ? numbers[PROFILE_TIME_NANOS] : 0;
    run->duration_ns = numbers[PROFILE_DURATION_NANOS] <= INT64_MAX ? numbers[PROFILE_DURATION_NANOS] : 0;
    double period_ns = (double)numbers[PROFILE_PERIOD] *
                       (double)pl_pprof_nanoseconds_in(text_at(reader, reader->message.period_type.fields[TYPE_UNIT]));
    run->rate_hz = period_ns > 0 ? (uint32_t)(1e9 / period_ns + 0.5) : 0;
    const char *comment = text_at(reader, numbers[PROFILE_COMMENT]);
    if (pl_bytes_starts_with(pl_bytes_text(comment), PL_LITERAL(PL_PPROF_COMMAND)))
        run->command = pl_profile_add_text(reader->profile, comment + strlen(PL_PPROF_COMMAND));
}

static struct pl_error *pprof_read(struct pl_read *read)
{
    __attribute__((cleanup(reader_fini))) struct reader reader = {.message = {read}, .profile = read->profile};
    struct pl_pprof_message *message = &reader.message;
    PL_TRY(pl_pprof_message_read(message));
    PL_TRY(add_metrics(&reader));
    describe_run(&reader, &read->run);
    for (uint32_t i = 0; i < pl_strings_count(&message->label_sets); i++)
        PL_TRY(add_label_set(&reader, pl_strings_get(&message->label_sets, i)));

    reader.frames = pl_pprof_add_frames(message);
    reader.ids_are_rows = true;
    for (size_t i = 0; i < message->locations.count; i++)
        reader.ids_are_rows &= message->locations.items[i].id == i + 1;
    pl_held_gather(&message->samples);
    /* A guess at the size of the tree, of which only what is used takes memory. */
    PL_VEC_RESERVE(&read->profile->stacks, read->profile->stacks.count + message->samples.records.count);
    pl_prefer_huge_pages(read->profile->stacks.items);
    pl_index_reserve(&read->profile->stacks.index,
                     read->profile->stacks.index.count + pl_held_count(&message->samples));
    for (size_t i = 0; i < pl_held_count(&message->samples) && !message->dangling; i++)
        PL_TRY(add_sample(&reader, i));
    return PL_MOVE(message->dangling);
}

static struct pl_error *pprof_write(const struct pl_write *write)
{
    PL_AUTO_BUFFER message = {0};
    pl_pprof_encode(write->profile, write->metric, &message);
    pl_gzip_compress(pl_buffer_bytes(&message), pl_output_buffer(write->output));
    return pl_output_flush(write->output);
}

const struct pl_format pl_format_pprof = {
    .name = "pprof",
    .has_file_offsets = true,
    .binary = true,
    .matches = pl_pprof_matches,
    .read = pprof_read,
    .write = pprof_write,
};
