/* The Firefox Profiler's two formats. Tables are recognised by their columns, so one reader serves every version. */
#include "base/clock.h"
#include "format/json/firefox_frames.h"
#include "format/json/writers.h"

enum {
    NEWEST_VERSION = 75,
    TEXT_PER_BYTE_LIMIT = 1024, /* Rows share strings, so a small file could otherwise take hours. */
    INLINE_LIMIT = 255          /* Calls inlined deeper become frames of their own. */
};

/* A row of a stack table, as ours. */
struct stack {
    uint32_t stack, labels;
    uint8_t inline_depth;
    bool truncated, whole, nameless;
};

typedef PL_VEC(struct stack) stack_list;

struct reader {
    struct pl_read *read;
    struct pl_fx_file file;
    bool has_threads;
    stack_list own_stacks, shared_stacks;
    struct pl_tally tally;
    double first_ms, last_ms; /* Since the outer process started. */
    size_t samples, nameless_samples;
    uint64_t text_size;
};

/* How a column of a thread's samples becomes a metric. */
struct measure {
    enum pl_fx_column column;
    double scale, absent; /* `absent` stands for a cell that isn't there. */
    uint32_t metric;
    bool rounded;
};

struct measures {
    struct measure items[3];
    size_t count;
};

static void *firefox_begin(struct pl_read *read, struct pl_spill *spill)
{
    struct reader *reader = PL_NEW(struct reader);
    *reader = (struct reader){read, .tally.profile = read->profile, .first_ms = INFINITY, .last_ms = -INFINITY};
    pl_fx_file_init(&reader->file, spill);
    return reader;
}

static void firefox_end(void *self)
{
    struct reader *reader = self;
    pl_fx_file_fini(&reader->file);
    free(reader->own_stacks.items);
    free(reader->shared_stacks.items);
    pl_tally_fini(&reader->tally);
    free(reader);
}

static void firefox_read_member(void *self, struct pl_json_reader *json, bool shared)
{
    struct reader *reader = self;
    reader->has_threads |= PL_JSON_KEY_IS(json, "threads");
    pl_fx_file_read_member(&reader->file, json, shared);
}

static struct stack extend(struct pl_profile *profile, struct stack stack, struct pl_fx_frame callee)
{
    struct pl_frame frame = profile->frames.items[callee.frame];
    struct pl_site site = profile->sites.items[frame.site];
    const char *name = pl_profile_text(profile, profile->functions.items[site.function].name);
    stack.nameless = callee.nameless;
    if (callee.category) /* Otherwise the caller's holds. */
        stack.labels = pl_profile_add_label(
            profile, (struct pl_label){0, pl_profile_add_text(profile, "category"), callee.category});

    if (!stack.stack && !strcmp(name, PL_NAME_TRUNCATED)) {
        stack.truncated = true;
    } else if (stack.stack && callee.inlined && stack.inline_depth < INLINE_LIMIT) {
        struct pl_stack caller = profile->stacks.items[stack.stack];
        frame = profile->frames.items[caller.frame];
        site.inlined_into = frame.site;
        frame.site = pl_profile_add_site(profile, site);
        stack.stack = pl_profile_add_stack(profile, caller.parent, pl_profile_add_frame(profile, frame));
        stack.inline_depth++;
    } else if (stack.stack || strcmp(name, "(root)") != 0) {
        stack.stack = pl_profile_add_stack(profile, stack.stack, callee.frame);
        stack.inline_depth = 0;
    }
    return stack;
}

static struct pl_error *count_text(struct reader *reader, size_t size)
{
    reader->text_size += size;
    if (reader->text_size / TEXT_PER_BYTE_LIMIT > pl_input_offset(reader->read->input))
        return pl_error_new(PL_ERR_CORRUPT, "the names in its tables come to more than %d times its size, the limit",
                            TEXT_PER_BYTE_LIMIT);
    return NULL;
}

/* A stack isn't `whole` if it refers to what isn't there, or to a prefix that doesn't come before it. */
static struct pl_error *add_stacks(struct reader *reader, const struct pl_fx_scope *scope, stack_list *stacks)
{
    const struct pl_fx_tables *tables = scope->tables;
    size_t frame_count = PL_MAX(pl_fx_count(tables, PL_FX_FRAME_FUNC), pl_fx_count(tables, PL_FX_FRAME_LOCATION));
    PL_AUTO_FREE struct pl_fx_frame *frames = pl_alloc(frame_count, sizeof(*frames));
    for (size_t i = 0; i < frame_count; i++) {
        frames[i] = pl_fx_frame_add(scope, (double)i);
        PL_TRY(count_text(reader, frames[i].text_size));
    }

    size_t count = PL_MAX(pl_fx_count(tables, PL_FX_STACK_PREFIX), pl_fx_count(tables, PL_FX_STACK_PREFIX_OFFSET));
    stacks->count = 0;
    PL_VEC_RESIZE(stacks, count);
    for (size_t i = 0; i < count; i++) {
        double row = (double)i, frame = pl_fx_cell(tables, PL_FX_STACK_FRAME, row);
        double offset = pl_fx_cell(tables, PL_FX_STACK_PREFIX_OFFSET, row);
        double prefix = offset > 0 ? row - offset : pl_fx_cell(tables, PL_FX_STACK_PREFIX, row);
        if (!(frame >= 0 && frame < (double)frame_count) || !frames[(size_t)frame].frame || prefix >= row ||
            offset > row)
            continue;
        struct stack caller = prefix >= 0 ? stacks->items[(size_t)prefix] : (struct stack){.whole = true};
        stacks->items[i] = extend(scope->profile, caller, frames[(size_t)frame]);
    }
    return NULL;
}

static struct pl_error *add_measure(struct pl_profile *profile, struct measures *measures, const char *name,
                                    const char *unit, bool sampled, struct measure measure)
{
    measure.rounded = !strcmp(unit, PL_UNIT_NANOSECONDS);
    PL_TRY(pl_profile_add_metric(profile, name, unit, sampled, &measure.metric));
    measures->items[measures->count++] = measure;
    return NULL;
}

static struct pl_error *measure_cpu(const struct pl_fx_scope *scope, const struct pl_fx_thread *thread,
                                    struct measures *measures)
{
    bool used = false;
    PL_AUTO_COLUMN_READER deltas = {&thread->samples[PL_FX_SAMPLE_CPU]};
    for (size_t i = 0; !used && i < deltas.column->count; i++)
        used = pl_column_next(&deltas) > 0;
    const char *unit = pl_strings_text(&scope->file->strings, scope->process->cpu_unit);
    if (!used || !*unit)
        return NULL;
    if (strstr(unit, "cycles"))
        return add_measure(scope->profile, measures, "cycles", PL_UNIT_COUNT, true,
                           (struct measure){PL_FX_SAMPLE_CPU, 1});
    struct measure cpu = {PL_FX_SAMPLE_CPU, !strcmp(unit, "ns") ? 1 : !strcmp(unit, "ms") ? PL_MS : PL_US};
    return add_measure(scope->profile, measures, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, cpu);
}

static struct pl_error *measure_weights(const struct pl_fx_scope *scope, const struct pl_fx_thread *thread,
                                        struct measures *measures)
{
    struct pl_profile *profile = scope->profile;
    const char *type = pl_strings_text(&scope->file->strings, thread->weight_type);
    const char *own_name = pl_strings_text(&scope->file->strings, scope->process->metric_name);
    struct measure weight = {PL_FX_SAMPLE_WEIGHT, 1, 1};
    bool has_grain = scope->process->grain > 0;
    if (!strcmp(type, "bytes"))
        return add_measure(profile, measures, *own_name ? own_name : "bytes", PL_UNIT_BYTES, has_grain, weight);
    if (!strcmp(type, "tracing-ms")) {
        weight.scale = PL_MS;
        return add_measure(profile, measures, *own_name ? own_name : PL_METRIC_WALL, PL_UNIT_NANOSECONDS, has_grain,
                           weight);
    }
    const char *name = *own_name ? own_name : PL_METRIC_SAMPLES;
    PL_TRY(add_measure(profile, measures, name, PL_UNIT_COUNT, has_grain || !strcmp(name, PL_METRIC_SAMPLES), weight));
    weight.scale = scope->process->interval_ms * PL_MS;
    /* Firefox and samply sample sleeping threads too. We don't. */
    if (*own_name || !(weight.scale > 0))
        return NULL;
    return add_measure(profile, measures, PL_METRIC_WALL, PL_UNIT_NANOSECONDS, true, weight);
}

/* How many samples the weights stand for, where we wrote them. */
static struct pl_error *measure_samples(const struct pl_fx_scope *scope, struct measures *measures)
{
    struct measure weight = measures->items[0];
    if (!(scope->process->grain > 0) || measures->count > 1)
        return NULL;
    weight.scale /= scope->process->grain;
    return add_measure(scope->profile, measures, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, weight);
}

static uint32_t add_identity(const struct pl_fx_scope *scope, const struct pl_fx_thread *thread)
{
    struct pl_thread identity = thread->identity;
    identity.name = pl_fx_add_string(scope, identity.name);
    identity.process_name =
        pl_fx_add_string(scope, identity.process_name ? identity.process_name : scope->process->product);
    /* Old files have no ids. */
    identity.pid = identity.pid ? identity.pid : thread->process;
    identity.tid = identity.tid ? identity.tid : (uint32_t)(thread - scope->file->threads.items) + 1;
    return pl_profile_add_thread(scope->profile, identity);
}

/* A walk along a thread's samples. */
struct walk {
    struct pl_column_reader readers[PL_FX_SAMPLE_COLUMNS];
    bool has_deltas;
    double elapsed_ms, start_ms;
};

/* Each of Gecko's subprocesses counts time from its own start. */
static struct walk walk_of(const struct pl_fx_file *file, const struct pl_fx_thread *thread)
{
    double own_ms = file->processes.items[thread->process].start_ms, outer_ms = file->processes.items->start_ms;
    struct walk walk = {.has_deltas = !thread->samples[PL_FX_SAMPLE_TIME].count,
                        .start_ms = own_ms > 0 && outer_ms > 0 ? own_ms - outer_ms : 0};
    for (size_t i = 0; i < PL_FX_SAMPLE_COLUMNS; i++)
        walk.readers[i].column = &thread->samples[i];
    return walk;
}

static void walk_fini(struct walk *walk)
{
    for (size_t i = 0; i < PL_FX_SAMPLE_COLUMNS; i++)
        pl_column_reader_fini(&walk->readers[i]);
}
#define AUTO_WALK __attribute__((cleanup(walk_fini))) struct walk

/* On the outer process's clock. */
static inline double next_time_ms(struct walk *walk)
{
    walk->elapsed_ms = walk->has_deltas ? walk->elapsed_ms + pl_column_next(&walk->readers[PL_FX_SAMPLE_TIME_DELTA])
                                        : pl_column_next(&walk->readers[PL_FX_SAMPLE_TIME]);
    return walk->elapsed_ms + walk->start_ms;
}

static struct pl_error *add_samples(struct reader *reader, const struct pl_fx_scope *scope,
                                    const struct pl_fx_thread *thread, const stack_list *stacks)
{
    struct measures measures = {0};
    PL_TRY(measure_weights(scope, thread, &measures));
    PL_TRY(measure_samples(scope, &measures));
    PL_TRY(measure_cpu(scope, thread, &measures));
    uint32_t identity = add_identity(scope, thread);
    size_t count = thread->samples[PL_FX_SAMPLE_STACK].count, weights = thread->samples[PL_FX_SAMPLE_WEIGHT].count;
    if (reader->read->run.cut && weights)
        count = PL_MIN(count, weights);
    AUTO_WALK walk = walk_of(&reader->file, thread);
    for (size_t i = 0; i < count; i++) {
        double index = pl_column_next(&walk.readers[PL_FX_SAMPLE_STACK]);
        double since_ms = next_time_ms(&walk) - reader->first_ms;
        double cells[] = {[PL_FX_SAMPLE_WEIGHT] = weights ? pl_column_next(&walk.readers[PL_FX_SAMPLE_WEIGHT]) : NAN,
                          [PL_FX_SAMPLE_CPU] = pl_column_next(&walk.readers[PL_FX_SAMPLE_CPU])};
        struct stack stack = {.whole = !(index >= 0)};
        if (index >= 0 && index < (double)stacks->count)
            stack = stacks->items[(size_t)index];
        if (!stack.whole && reader->read->run.cut)
            continue;
        if (!stack.whole)
            return pl_error_new(PL_ERR_CORRUPT,
                                "thread \"%s\", sample %zu: stack %.0f, or one of its frames, isn't "
                                "there; the file is damaged",
                                pl_strings_text(&reader->file.strings, thread->identity.name), i + 1, index);
        reader->samples++;
        reader->nameless_samples += stack.nameless;
        struct pl_sample sample = {pl_document_ns(since_ms * PL_MS), identity, stack.stack, stack.labels,
                                   stack.truncated ? PL_END_UNSTATED : PL_END_ROOT};
        size_t row;
        PL_TRY(pl_tally_add(&reader->tally, sample, &row));
        for (const struct measure *measure = measures.items; measure < measures.items + measures.count; measure++) {
            double cell = cells[measure->column];
            double value = (isnan(cell) ? measure->absent : cell) * measure->scale;
            PL_TRY(pl_document_add_value(scope->profile, row, measure->metric, measure->rounded ? rint(value) : value));
        }
    }
    return NULL;
}

static int by_start(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_fx_lib *)left)->start, ((const struct pl_fx_lib *)right)->start);
}

static struct pl_error *add_thread(struct reader *reader, const struct pl_fx_thread *thread)
{
    const struct pl_fx_process *process = &reader->file.processes.items[thread->process];
    const struct pl_fx_tables *own = &thread->tables, *shared = &process->shared;
    bool shares_stacks = pl_fx_count(shared, PL_FX_STACK_FRAME);
    struct pl_fx_scope scope = {
        .profile = reader->read->profile,
        .file = &reader->file,
        .process = process,
        .tables = shares_stacks ? shared : own,
        .strings = shares_stacks || !own->strings.count ? &shared->strings : &own->strings,
        .libs = shares_stacks || !own->libs.count ? &shared->libs : &own->libs,
    };
    stack_list *stacks = shares_stacks ? &reader->shared_stacks : &reader->own_stacks;
    if (!shares_stacks || !stacks->items)
        PL_TRY(add_stacks(reader, &scope, stacks));
    PL_TRY(count_text(reader, pl_strings_get(&reader->file.strings, process->product).size +
                                  pl_strings_get(&reader->file.strings, process->metric_name).size));
    return add_samples(reader, &scope, thread, stacks);
}

static void note_times(struct reader *reader, const struct pl_fx_thread *thread)
{
    AUTO_WALK walk = walk_of(&reader->file, thread);
    for (size_t left = thread->samples[walk.has_deltas ? PL_FX_SAMPLE_TIME_DELTA : PL_FX_SAMPLE_TIME].count; left;
         left--) {
        double time_ms = next_time_ms(&walk);
        reader->first_ms = time_ms < reader->first_ms ? time_ms : reader->first_ms;
        reader->last_ms = time_ms > reader->last_ms ? time_ms : reader->last_ms;
    }
}

static void describe_run(struct reader *reader)
{
    struct pl_read *read = reader->read;
    const struct pl_fx_process *outer = reader->file.processes.items;
    read->run.format = pl_profile_add_text(read->profile, pl_format_firefox.name);
    read->run.command = pl_profile_add_bytes(read->profile, pl_strings_get(&reader->file.strings, outer->product));
    read->run.rate_hz = outer->interval_ms > 0 ? pl_document_uint(round(1000 / outer->interval_ms)) : 0;
    if (reader->first_ms <= reader->last_ms) {
        read->run.start_unix_ns =
            outer->start_ms > 0 ? pl_document_ns((outer->start_ms + reader->first_ms) * PL_MS) : 0;
        read->run.duration_ns = pl_document_ns((reader->last_ms - reader->first_ms + outer->interval_ms) * PL_MS);
    }
    if (outer->version > NEWEST_VERSION)
        pl_log(read->options->log, PL_LOG_WARNING,
               "%s is in version %.0f of the processed format, and was read as "
               "version %d, the newest that plateau knows",
               pl_input_name(read->input), outer->version, NEWEST_VERSION);
    if (reader->nameless_samples > reader->samples / 2)
        pl_log(read->options->log, PL_LOG_WARNING,
               "%s holds addresses in place of names; to get names, open it in the "
               "Firefox Profiler (`samply load FILE`) and download it from there",
               pl_input_name(read->input));
}

static struct pl_error *firefox_finish(void *self)
{
    struct reader *reader = self;
    struct pl_fx_file *file = &reader->file;
    if (!reader->has_threads)
        return pl_document_lacks(reader->read, "threads");
    bool is_gecko = false;
    size_t samples = 0;
    for (size_t i = 0; i < file->threads.count; i++) {
        note_times(reader, &file->threads.items[i]);
        samples += file->threads.items[i].samples[PL_FX_SAMPLE_STACK].count;
        is_gecko |= pl_fx_count(&file->threads.items[i].tables, PL_FX_FRAME_LOCATION) > 0;
    }
    pl_document_expect(&reader->tally, samples, pl_document_ns((reader->last_ms - reader->first_ms) * PL_MS));
    for (size_t i = 0; is_gecko && i < file->processes.count; i++)
        PL_VEC_SORT(&file->processes.items[i].shared.libs, by_start);
    for (size_t i = 0; i < file->threads.count; i++)
        PL_TRY(add_thread(reader, &file->threads.items[i]));
    if (!reader->samples && reader->read->run.cut)
        return pl_document_lacks(reader->read, "first whole thread");
    describe_run(reader);
    uint32_t counts;
    return file->threads.count
               ? NULL
               : pl_profile_add_metric(reader->read->profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &counts);
}

const struct pl_json_dialect pl_dialect_firefox = {
    .signs =
        (const struct pl_json_sign[]){
            {"meta", PL_JSON_OBJECT},
            {"libs", PL_JSON_ARRAY},
            {"libs", PL_JSON_STRING},
            {"threads", PL_JSON_ARRAY},
            {"processes", PL_JSON_ARRAY},
            {"stringArray", PL_JSON_ARRAY, true},
            {"stackTable", PL_JSON_OBJECT, true},
            {"frameTable", PL_JSON_OBJECT, true},
            {"funcTable", PL_JSON_OBJECT, true},
            {"resourceTable", PL_JSON_OBJECT, true},
            {"sources", PL_JSON_OBJECT, true},
            {0},
        },
    .begin = firefox_begin,
    .read_member = firefox_read_member,
    .finish = firefox_finish,
    .end = firefox_end,
};

/* Firefox's developer tools put megabytes before the profile, so JSON that has told nothing yet comes here too. */
static bool firefox_matches(struct pl_bytes head)
{
    return pl_document_matches(head, &pl_dialect_firefox) || pl_document_matches(head, NULL);
}

const struct pl_format pl_format_firefox = {
    .name = "firefox",
    .matches = firefox_matches,
    .read = pl_document_read,
    .write = pl_firefox_write,
};
