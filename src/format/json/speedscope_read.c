/* speedscope's own format: https://www.speedscope.app/file-format-schema.json.
 *
 * The frames may come last. Until then rows hold numbers of the reader's own for their stacks and threads. */
#include <math.h>

#include "format/folded.h"
#include "format/json/writers.h"

static const struct unit {
    const char *name;
    double ns; /* 0 if it isn't a time. */
    const char *metric, *metric_unit;
} units[] = {
    {"none", 0, "weight", PL_UNIT_COUNT},
    {"bytes", 0, "bytes", PL_UNIT_BYTES},
    {"nanoseconds", 1, "time", PL_UNIT_NANOSECONDS},
    {"microseconds", 1e3, "time", PL_UNIT_NANOSECONDS},
    {"milliseconds", 1e6, "time", PL_UNIT_NANOSECONDS},
    {"seconds", 1e9, "time", PL_UNIT_NANOSECONDS},
};

/* One of the file's "profiles", which is a thread as a rule. */
struct track {
    const struct unit *unit;
    uint32_t name, metric_name;
    double start, grain;
    bool evented;
    struct pl_column stacks;    /* Of each sample, or after each event. */
    struct pl_column values;    /* Each sample's weight, or each event's time. */
    uint32_t open_stack, depth; /* After the last event. */
    double last_at;
};

struct reader {
    struct pl_read *read;
    struct pl_error *error;
    pl_ids frames, threads;
    PL_TABLE(struct pl_stack) stacks; /* Their frames are indexes into `frames`. */
    pl_ids path;                      /* The stacks along the last sample. */
    struct track track;
    struct pl_tally tally;
    uint64_t first_ns, last_ns;
    uint32_t truncated_frame;
    bool has_frames, has_profiles;
};

static void *speedscope_begin(struct pl_read *read, struct pl_spill *spill)
{
    struct reader *reader = PL_NEW(struct reader);
    *reader = (struct reader){read, .tally.profile = read->profile, .first_ns = UINT64_MAX};
    reader->track.stacks.spill = reader->track.values.spill = spill;
    PL_VEC_RESIZE(&reader->stacks, 1);
    return reader;
}

static void speedscope_end(void *self)
{
    struct reader *reader = self;
    pl_error_free(reader->error);
    pl_ids_fini(&reader->frames);
    pl_ids_fini(&reader->threads);
    pl_ids_fini(&reader->path);
    pl_column_clear(&reader->track.stacks);
    pl_column_clear(&reader->track.values);
    PL_TABLE_FINI(&reader->stacks);
    pl_tally_fini(&reader->tally);
    free(reader);
}

/* Some producers give a frame to each line of a function, so a line tells functions apart only if they have no name. */
static uint32_t add_frame(struct reader *reader, uint32_t name, uint32_t file, uint32_t line, uint32_t column)
{
    struct pl_profile *profile = reader->read->profile;
    struct pl_function function = {.name = name, .file = file};
    struct pl_bytes text = pl_profile_bytes(profile, name), suffix = PL_LITERAL(PL_FOLDED_KERNEL_SUFFIX);
    if (pl_document_is_anonymous(text)) {
        function.name = pl_document_anonymous_name(profile, file, line, column);
        function.line = line;
    } else if (text.size > suffix.size && pl_bytes_ends_with(text, suffix)) {
        function.name = pl_profile_add_bytes(profile, pl_bytes_take(text, text.size - suffix.size));
        struct pl_module kernel = {.path = pl_profile_add_text(profile, PL_NAME_KERNEL), .kind = PL_MODULE_KERNEL};
        function.module = pl_profile_add_module(profile, kernel);
    }
    uint32_t site =
        pl_profile_add_site(profile, (struct pl_site){pl_profile_add_function(profile, function), file, line});
    uint32_t frame = pl_profile_add_frame(profile, (struct pl_frame){0, function.module, site});
    if (!file && !line && pl_bytes_equal(text, PL_LITERAL(PL_NAME_TRUNCATED)))
        reader->truncated_frame = frame;
    return frame;
}

static void read_frame(struct reader *reader, struct pl_json_reader *json)
{
    struct pl_profile *profile = reader->read->profile;
    uint32_t name = 0, file = 0, line = 0, column = 0;
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "name"))
            name = pl_profile_add_bytes(profile, pl_json_read_string(json));
        else if (PL_JSON_KEY_IS(json, "file"))
            file = pl_document_add_script(profile, pl_json_read_string(json));
        else if (PL_JSON_KEY_IS(json, "line") && pl_json_peek(json) == PL_JSON_NUMBER)
            line = pl_document_uint(pl_json_read_number(json));
        else if (PL_JSON_KEY_IS(json, "col") && pl_json_peek(json) == PL_JSON_NUMBER)
            column = pl_document_uint(pl_json_read_number(json));
        else
            pl_json_skip(json);
    }
    if (!json->stopped)
        PL_VEC_PUSH(&reader->frames, add_frame(reader, name, file, line, column));
}

static uint32_t read_frame_index(struct pl_json_reader *json)
{
    double index = pl_json_read_number(json);
    if (pl_document_uint(index) != index)
        pl_json_fail(json, "%g can't be the index of a frame", index);
    return pl_document_uint(index);
}

/* Before a frame is added to that many. */
static void check_depth(struct pl_json_reader *json, uint32_t depth)
{
    if (depth == PL_FORMAT_DEPTH_LIMIT)
        pl_json_fail(json, "a stack is more than %d frames deep, the limit", PL_FORMAT_DEPTH_LIMIT);
}

/* A sample mostly starts as the one before it did, which saves looking those frames up. */
static void read_sample(struct reader *reader, struct pl_json_reader *json)
{
    pl_ids *path = &reader->path;
    uint32_t stack = 0, depth = 0;
    for (pl_json_enter(json, '['); pl_json_next_item(json); stack = path->items[depth++]) {
        struct pl_stack step = {stack, read_frame_index(json)};
        if (depth < path->count && reader->stacks.items[path->items[depth]].frame == step.frame)
            continue;
        path->count = depth;
        check_depth(json, depth);
        if (json->stopped)
            return;
        stack = PL_TABLE_INTERN(&reader->stacks, step);
        PL_VEC_PUSH(path, stack);
    }
    if (!json->stopped)
        pl_column_add(&reader->track.stacks, stack);
}

static void read_event(struct reader *reader, struct pl_json_reader *json)
{
    struct track *track = &reader->track;
    bool opens = false, closes = false;
    double at = NAN;
    uint32_t frame = PL_NO_ID;
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "type")) {
            struct pl_bytes type = pl_json_read_string(json);
            opens = pl_bytes_equal(type, PL_LITERAL("O"));
            closes = pl_bytes_equal(type, PL_LITERAL("C"));
        } else if (PL_JSON_KEY_IS(json, "at")) {
            at = pl_json_read_number(json);
        } else if (PL_JSON_KEY_IS(json, "frame")) {
            frame = read_frame_index(json);
        } else {
            pl_json_skip(json);
        }
    }
    uint32_t stack = track->open_stack;
    if (opens == closes || isnan(at) || frame == PL_NO_ID)
        pl_json_fail(json, "an event needs \"at\", \"frame\", and a \"type\" of \"O\" or \"C\"");
    else if (at < track->last_at)
        pl_json_fail(json, "the event at %.15g is earlier than the one before it", at);
    else if (closes && (!stack || reader->stacks.items[stack].frame != frame))
        pl_json_fail(json, "an event closes frame %u, which isn't the innermost open one", frame);
    else if (opens)
        check_depth(json, track->depth);
    if (json->stopped)
        return;
    struct pl_stack step = {stack, frame};
    track->open_stack = opens ? PL_TABLE_INTERN(&reader->stacks, step) : reader->stacks.items[stack].parent;
    track->depth += opens ? 1 : -1;
    track->last_at = at;
    pl_column_add(&track->stacks, track->open_stack);
    pl_column_add(&track->values, at);
}

static struct pl_error *add_row(struct reader *reader, uint32_t stack, double from_ns, double weight, uint32_t metric,
                                size_t *row)
{
    struct pl_sample sample = {.thread = (uint32_t)reader->threads.count, .stack = stack};
    if (reader->track.unit->ns > 0) {
        sample.time_ns = pl_document_ns(from_ns);
        reader->first_ns = PL_MIN(reader->first_ns, sample.time_ns);
        reader->last_ns = PL_MAX(reader->last_ns, pl_document_ns(from_ns + weight));
    }
    PL_TRY(pl_tally_add(&reader->tally, sample, row));
    return pl_document_add_value(reader->read->profile, *row, metric, weight);
}

/* Times become whole nanoseconds. */
static double scaled(const struct track *track, double value)
{
    return track->unit->ns > 0 ? rint(value * track->unit->ns) : value;
}

/* Adds the spans between the events. */
static struct pl_error *add_events(struct reader *reader)
{
    struct track *track = &reader->track;
    uint32_t metric;
    PL_TRY(pl_profile_add_metric(reader->read->profile, track->unit->metric, track->unit->metric_unit, false, &metric));
    PL_AUTO_COLUMN_READER stacks = {&track->stacks};
    PL_AUTO_COLUMN_READER times = {&track->values};
    double from = scaled(track, pl_column_next(&times));
    pl_document_expect(&reader->tally, track->stacks.count,
                       track->unit->ns > 0 ? pl_document_ns(scaled(track, track->last_at) - from) : 0);
    for (size_t i = 1, row; i < track->stacks.count; i++) {
        double to = scaled(track, pl_column_next(&times));
        uint32_t stack = pl_document_uint(pl_column_next(&stacks));
        if (stack && to > from)
            PL_TRY(add_row(reader, stack, from, to - from, metric, &row));
        from = to;
    }
    return NULL;
}

/* Weights without a unit are counts of samples. Ours may each be the sum of many, so they go by their grain. */
static struct pl_error *add_samples(struct reader *reader, bool cut)
{
    struct pl_profile *profile = reader->read->profile;
    const struct track *track = &reader->track;
    size_t count = track->stacks.count, row;
    if (count != track->values.count && !cut)
        return pl_error_new(PL_ERR_CORRUPT, "profile %zu has %zu samples and %zu weights; the file is damaged",
                            reader->threads.count + 1, count, track->values.count);
    count = PL_MIN(count, track->values.count);
    if (!count && cut)
        return NULL;
    const char *name = track->metric_name     ? pl_profile_text(profile, track->metric_name)
                       : track->unit == units ? PL_METRIC_SAMPLES
                                              : track->unit->metric;
    bool are_counts = !strcmp(name, PL_METRIC_SAMPLES),
         counted = !are_counts && (!track->metric_name || track->grain > 0);
    uint32_t metric, counts = 0;
    PL_TRY(pl_profile_add_metric(profile, name, track->unit->metric_unit, are_counts || counted, &metric));
    if (counted)
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &counts));
    double at = scaled(track, track->start), span = 0;
    PL_AUTO_COLUMN_READER summed = {&track->values};
    for (size_t i = 0; i < count; i++)
        span += pl_column_next(&summed);
    pl_document_expect(&reader->tally, count, pl_document_ns(span * track->unit->ns));
    PL_AUTO_COLUMN_READER stacks = {&track->stacks};
    PL_AUTO_COLUMN_READER weights = {&track->values};
    for (size_t i = 0; i < count; i++) {
        double weight = scaled(track, pl_column_next(&weights));
        PL_TRY(add_row(reader, pl_document_uint(pl_column_next(&stacks)), at, weight, metric, &row));
        if (counted)
            PL_TRY(pl_document_add_value(profile, row, counts, track->grain > 0 ? fabs(weight) / track->grain : 1));
        at += weight > 0 ? weight : 0;
    }
    return NULL;
}

static const struct unit *read_unit(struct pl_json_reader *json)
{
    struct pl_bytes name = pl_json_read_string(json);
    for (size_t i = 0; i < PL_COUNT(units); i++) {
        if (pl_bytes_equal(name, pl_bytes_text(units[i].name)))
            return &units[i];
    }
    return json->stopped ? NULL : units; /* speedscope shows any other as plain numbers. */
}

static void read_track(struct reader *reader, struct pl_json_reader *json)
{
    struct pl_profile *profile = reader->read->profile;
    struct track *track = &reader->track;
    pl_column_clear(&track->stacks);
    pl_column_clear(&track->values);
    *track = (struct track){.stacks = track->stacks, .values = track->values, .last_at = -INFINITY};
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "name")) {
            track->name = pl_profile_add_bytes(profile, pl_json_read_string(json));
        } else if (PL_JSON_KEY_IS(json, PL_JSON_METRIC_KEY)) {
            track->metric_name = pl_profile_add_bytes(profile, pl_json_read_string(json));
        } else if (PL_JSON_KEY_IS(json, PL_JSON_GRAIN_KEY) && pl_json_peek(json) == PL_JSON_NUMBER) {
            track->grain = pl_json_read_number(json);
        } else if (PL_JSON_KEY_IS(json, "unit")) {
            track->unit = read_unit(json);
        } else if (PL_JSON_KEY_IS(json, "startValue") && pl_json_peek(json) == PL_JSON_NUMBER) {
            track->start = pl_json_read_number(json);
        } else if (PL_JSON_KEY_IS(json, "weights") && !track->evented) {
            pl_document_read_numbers(json, &track->values);
        } else if (PL_JSON_KEY_IS(json, "samples") && !track->evented) {
            for (pl_json_enter(json, '['); pl_json_next_item(json);)
                read_sample(reader, json);
        } else if (PL_JSON_KEY_IS(json, "events") && (track->evented || !track->stacks.count)) {
            for (pl_json_enter(json, '['); pl_json_next_item(json);) {
                if (!track->evented)
                    pl_column_clear(&track->values);
                track->evented = true;
                read_event(reader, json);
            }
        } else {
            pl_json_skip(json);
        }
    }
    track->unit = track->unit || json->stopped ? track->unit : units;
    if (track->unit && !reader->error && !pl_input_has_failed(reader->read->input))
        reader->error = track->evented ? add_events(reader) : add_samples(reader, json->stopped);
    struct pl_thread thread = {.tid = (uint32_t)reader->threads.count + 1, .name = track->name};
    PL_VEC_PUSH(&reader->threads, pl_profile_add_thread(profile, thread));
}

static void speedscope_read_member(void *self, struct pl_json_reader *json, bool shared)
{
    struct reader *reader = self;
    for (pl_json_enter(json, '['); pl_json_next_item(json);)
        (shared ? read_frame : read_track)(reader, json);
    reader->has_frames |= shared && !json->stopped;
    reader->has_profiles |= !shared;
}

static struct pl_error *speedscope_finish(void *self)
{
    struct reader *reader = self;
    struct pl_read *read = reader->read;
    struct pl_samples *samples = &read->profile->samples;
    if (reader->error)
        return PL_MOVE(reader->error);
    if (!reader->has_frames || !reader->has_profiles)
        return pl_document_lacks(read, reader->has_profiles ? "list of frames" : "profiles");
    if (!reader->threads.count || (read->run.cut && !reader->tally.keys.count))
        return pl_document_lacks(read, "weighted samples");

    PL_AUTO_FREE struct pl_sample *real = pl_alloc(reader->stacks.count, sizeof(*real));
    for (size_t i = 1; i < reader->stacks.count; i++) {
        struct pl_stack step = reader->stacks.items[i];
        if (step.frame >= reader->frames.count)
            return pl_error_new(PL_ERR_CORRUPT, "frame %u is used, but only %zu are listed; the file is damaged",
                                step.frame, reader->frames.count);
        real[i] = real[step.parent];
        if (!step.parent && reader->frames.items[step.frame] == reader->truncated_frame)
            real[i].end = PL_END_UNSTATED;
        else
            real[i].stack = pl_profile_add_stack(read->profile, real[i].stack, reader->frames.items[step.frame]);
    }
    for (size_t i = samples->count - reader->tally.keys.count; i < samples->count; i++) {
        samples->time_ns[i] -= PL_MIN(samples->time_ns[i], reader->first_ns);
        samples->thread[i] = reader->threads.items[samples->thread[i]];
        samples->end[i] = (uint8_t)real[samples->stack[i]].end;
        samples->stack[i] = real[samples->stack[i]].stack;
    }
    read->run.format = pl_profile_add_text(read->profile, pl_format_speedscope.name);
    read->run.duration_ns = reader->last_ns - PL_MIN(reader->last_ns, reader->first_ns);
    return NULL;
}

const struct pl_json_dialect pl_dialect_speedscope = {
    .signs = (const struct pl_json_sign[]){{"profiles", PL_JSON_ARRAY}, {"frames", PL_JSON_ARRAY, true}, {0}},
    .begin = speedscope_begin,
    .read_member = speedscope_read_member,
    .finish = speedscope_finish,
    .end = speedscope_end,
};

static bool speedscope_matches(struct pl_bytes head)
{
    return pl_document_matches(head, &pl_dialect_speedscope);
}

const struct pl_format pl_format_speedscope = {
    .name = "speedscope",
    .matches = speedscope_matches,
    .read = pl_document_read,
    .write = pl_speedscope_write,
};
