/* The Firefox Profiler's processed format. The profiler upgrades older versions as it loads them, so this writes one
 * that has been current for long enough for other tools to know it. */
#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/json/writers.h"
#include "model/amount.h"
#include "model/call_tree.h"

enum {
    PROCESSED_VERSION = 55,
    GECKO_VERSION = 24,
    NONE = -1
};

enum category {
    OTHER,
    USER,
    KERNEL
};

/* Rows of the tables. Every cell has 64 bits, so that one function writes any column. */
struct stack_row {
    int64_t prefix, frame;
};

struct frame_row {
    int64_t func, address, inline_depth, line, category;
};

struct func_row {
    int64_t name, resource, file, line;
};

struct resource_row {
    int64_t lib, name;
};

struct known_stack {
    uint32_t stack, truncated;
    int64_t row;
};

/* Each thread has tables of its own. */
struct tables {
    struct pl_strings strings;
    PL_TABLE(struct stack_row) stacks;
    PL_TABLE(struct frame_row) frames;
    PL_TABLE(struct func_row) funcs;
    PL_TABLE(struct resource_row) resources;
    PL_TABLE(struct known_stack) known;
    pl_ids pending_stacks, pending_sites;
};

struct writer {
    const struct pl_write *write;
    const struct pl_profile *profile;
    const struct pl_metric *cpu; /* Or NULL. */
    struct pl_json json;
    struct tables tables;
    uint64_t interval_ns;
    bool timed;
};

static void tables_fini(struct tables *tables)
{
    pl_strings_fini(&tables->strings);
    PL_TABLE_FINI(&tables->stacks);
    PL_TABLE_FINI(&tables->frames);
    PL_TABLE_FINI(&tables->funcs);
    PL_TABLE_FINI(&tables->resources);
    PL_TABLE_FINI(&tables->known);
    pl_ids_fini(&tables->pending_stacks);
    pl_ids_fini(&tables->pending_sites);
    *tables = (struct tables){0};
}

static int64_t push_frame(struct tables *tables, int64_t prefix, struct func_row func, struct frame_row frame)
{
    frame.func = PL_TABLE_INTERN(&tables->funcs, func);
    struct stack_row stack = {prefix, PL_TABLE_INTERN(&tables->frames, frame)};
    return PL_TABLE_INTERN(&tables->stacks, stack);
}

static int64_t push_stand_in(struct tables *tables, const char *name)
{
    struct func_row func = {pl_strings_intern(&tables->strings, pl_bytes_text(name)), NONE, NONE, NONE};
    return push_frame(tables, NONE, func, (struct frame_row){0, NONE, 0, NONE, OTHER});
}

static struct func_row func_of(struct writer *writer, const struct pl_site *site)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_strings *strings = &writer->tables.strings;
    const struct pl_function *function = &profile->functions.items[site->function];
    struct func_row func = {pl_strings_intern(strings, pl_profile_bytes(profile, function->name)), NONE, NONE, NONE};
    if (function->module) {
        struct pl_bytes path = pl_profile_bytes(profile, profile->modules.items[function->module].path);
        struct resource_row resource = {function->module - 1, pl_strings_intern(strings, pl_text_basename(path))};
        func.resource = PL_TABLE_INTERN(&writer->tables.resources, resource);
    }
    if (function->file)
        func.file = pl_strings_intern(strings, pl_profile_bytes(profile, function->file));
    if (function->line)
        func.line = function->line;
    return func;
}

static int64_t push_calls(struct writer *writer, int64_t prefix, const struct pl_frame *frame)
{
    const struct pl_profile *profile = writer->profile;
    pl_ids *sites = &writer->tables.pending_sites;
    for (uint32_t site = frame->site; site; site = profile->sites.items[site].inlined_into)
        PL_VEC_PUSH(sites, site);
    for (int64_t depth = 0; sites->count; depth++) {
        const struct pl_site *site = &profile->sites.items[sites->items[--sites->count]];
        /* Addresses have 32 bits there, and a line can only be in its function's file. */
        bool has_address = frame->module && frame->elf_addr && frame->elf_addr <= INT32_MAX;
        bool has_line = site->line && site->file == profile->functions.items[site->function].file;
        struct frame_row row = {0, has_address ? (int64_t)frame->elf_addr : NONE, depth,
                                has_line ? (int64_t)site->line : NONE,
                                pl_profile_is_kernel(profile, site->function) ? KERNEL : USER};
        prefix = push_frame(&writer->tables, prefix, func_of(writer, site), row);
    }
    return prefix;
}

static int64_t stack_row_of(struct writer *writer, uint32_t sample)
{
    const struct pl_profile *profile = writer->profile;
    struct tables *tables = &writer->tables;
    struct known_stack key = {profile->samples.stack[sample], profile->samples.end[sample] != PL_END_ROOT, NONE};
    if (!key.stack && !key.truncated)
        return push_stand_in(tables, PL_NAME_UNKNOWN);
    uint32_t found = PL_NO_ID;
    while (key.stack && (found = PL_TABLE_FIND(&tables->known, &key, offsetof(struct known_stack, row))) == PL_NO_ID) {
        PL_VEC_PUSH(&tables->pending_stacks, key.stack);
        key.stack = profile->stacks.items[key.stack].parent;
    }
    if (found < tables->known.count)
        key.row = tables->known.items[found].row;
    else if (key.truncated)
        key.row = push_stand_in(tables, PL_NAME_TRUNCATED);
    while (tables->pending_stacks.count) {
        key.stack = tables->pending_stacks.items[--tables->pending_stacks.count];
        key.row = push_calls(writer, key.row, &profile->frames.items[profile->stacks.items[key.stack].frame]);
        (void)PL_TABLE_INTERN_KEY(&tables->known, key, offsetof(struct known_stack, row));
    }
    return key.row;
}

/* `none` spells NONE, which is null in some columns and -1 in others. */
static void write_cells(struct pl_json *json, const char *key, const void *rows, size_t count, size_t row_size,
                        size_t offset, const char *none)
{
    pl_json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        int64_t cell = *(const int64_t *)((const char *)rows + i * row_size + offset);
        if (cell == NONE)
            pl_buffer_add_text(pl_json_raw(json, NULL), none);
        else
            pl_json_int(json, NULL, cell);
    }
    pl_json_close(json, ']');
}

#define WRITE_COLUMN(json, key, table, field, none) \
    write_cells(json, key, (table).items, (table).count, sizeof(*(table).items), \
                offsetof(__typeof__(*(table).items), field), none)

/* A column that the format requires, and we have nothing for. */
struct constant {
    const char *key, *value;
};

static void open_table(struct pl_json *json, const char *key, size_t length)
{
    pl_json_open(json, key, '{');
    pl_json_int(json, "length", (int64_t)length);
}

static void close_table(struct pl_json *json, size_t length, const struct constant *constants)
{
    for (; constants->key; constants++) {
        pl_json_open(json, constants->key, '[');
        for (size_t i = 0; i < length; i++)
            pl_buffer_add_text(pl_json_raw(json, NULL), constants->value);
        pl_json_close(json, ']');
    }
    pl_json_close(json, '}');
}
#define CLOSE_TABLE(json, table, ...) close_table(json, (table).count, (const struct constant[]){__VA_ARGS__, {0}})

static void write_tables(struct pl_json *json, const struct tables *tables)
{
    pl_json_open(json, "stringArray", '[');
    for (uint32_t i = 0; i < pl_strings_count(&tables->strings); i++)
        pl_json_string(json, NULL, pl_strings_get(&tables->strings, i));
    pl_json_close(json, ']');

    open_table(json, "resourceTable", tables->resources.count);
    WRITE_COLUMN(json, "lib", tables->resources, lib, "null");
    WRITE_COLUMN(json, "name", tables->resources, name, "null");
    CLOSE_TABLE(json, tables->resources, {"host", "null"}, {"type", "1"});

    open_table(json, "funcTable", tables->funcs.count);
    WRITE_COLUMN(json, "name", tables->funcs, name, "null");
    WRITE_COLUMN(json, "resource", tables->funcs, resource, "-1");
    WRITE_COLUMN(json, "fileName", tables->funcs, file, "null");
    WRITE_COLUMN(json, "lineNumber", tables->funcs, line, "null");
    CLOSE_TABLE(json, tables->funcs, {"columnNumber", "null"}, {"isJS", "false"}, {"relevantForJS", "false"});

    open_table(json, "frameTable", tables->frames.count);
    WRITE_COLUMN(json, "func", tables->frames, func, "null");
    WRITE_COLUMN(json, "address", tables->frames, address, "-1");
    WRITE_COLUMN(json, "inlineDepth", tables->frames, inline_depth, "null");
    WRITE_COLUMN(json, "line", tables->frames, line, "null");
    WRITE_COLUMN(json, "category", tables->frames, category, "null");
    CLOSE_TABLE(json, tables->frames, {"subcategory", "0"}, {"column", "null"}, {"nativeSymbol", "null"},
                {"innerWindowID", "0"});

    open_table(json, "stackTable", tables->stacks.count);
    WRITE_COLUMN(json, "prefix", tables->stacks, prefix, "null");
    WRITE_COLUMN(json, "frame", tables->stacks, frame, "null");
    pl_json_close(json, '}');
}

/* `value` / 10^`decimals` nanoseconds, exactly, as milliseconds. */
static void write_ms(struct pl_json *json, const char *key, int64_t value, uint32_t decimals)
{
    struct pl_buffer *out = pl_json_raw(json, key);
    if (decimals)
        pl_buffer_printf(out, "%" PRId64 "e-%" PRIu32, value, decimals + 6);
    else
        pl_amount_add_exact(out, &(struct pl_metric){.decimals = 6}, value);
}

static void write_samples(struct writer *writer, const struct pl_track *track, const pl_ids *stacks)
{
    const struct pl_metric *metric = writer->write->metric;
    struct pl_json *json = &writer->json;
    bool is_time = pl_writer_unit_is(writer->write, PL_UNIT_NANOSECONDS);
    open_table(json, "samples", track->count);
    pl_json_text(json, "weightType",
                 is_time                                           ? "tracing-ms"
                 : pl_writer_unit_is(writer->write, PL_UNIT_BYTES) ? "bytes"
                                                                   : "samples");
    pl_json_open(json, "weight", '[');
    for (size_t i = 0; i < track->count; i++) {
        if (is_time)
            write_ms(json, NULL, metric->values[track->rows[i]], metric->decimals);
        else
            pl_amount_add_exact(pl_json_raw(json, NULL), metric, metric->values[track->rows[i]]);
    }
    pl_json_close(json, ']');
    pl_json_open(json, "time", '[');
    for (size_t i = 0; i < track->count; i++) {
        uint64_t time_ns = writer->timed ? writer->profile->samples.time_ns[track->rows[i]] : i * writer->interval_ns;
        write_ms(json, NULL, (int64_t)(time_ns & INT64_MAX), 0);
    }
    pl_json_close(json, ']');
    if (writer->cpu) {
        pl_json_open(json, "threadCPUDelta", '[');
        for (size_t i = 0; i < track->count; i++)
            pl_amount_add_exact(pl_json_raw(json, NULL), writer->cpu, writer->cpu->values[track->rows[i]]);
        pl_json_close(json, ']');
    }
    pl_json_open(json, "stack", '[');
    for (size_t i = 0; i < stacks->count; i++)
        pl_json_int(json, NULL, stacks->items[i]);
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

static void write_thread(struct writer *writer, const struct pl_track *track)
{
    struct pl_json *json = &writer->json;
    struct pl_thread thread = track->thread;
    PL_AUTO_IDS stacks = {0};
    for (size_t i = 0; i < track->count; i++)
        PL_VEC_PUSH(&stacks, (uint32_t)stack_row_of(writer, track->rows[i]));

    pl_json_open(json, NULL, '{');
    pl_json_string(json, "name", thread.name ? pl_profile_bytes(writer->profile, thread.name) : PL_LITERAL("thread"));
    pl_json_string(json, "processName", pl_profile_bytes(writer->profile, thread.process_name));
    pl_buffer_printf(pl_json_raw(json, "pid"), "\"%" PRIu32 "\"", thread.pid);
    pl_json_int(json, "tid", thread.tid);
    pl_json_bool(json, "isMainThread", thread.pid == thread.tid);
    pl_buffer_add_text(
        json->out, ",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
                   "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
                   "\"markers\":{\"length\":0,\"category\":[],\"data\":[],\"endTime\":[],\"name\":[],\"phase\":[],"
                   "\"startTime\":[]},"
                   "\"nativeSymbols\":{\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]}");
    write_tables(json, &writer->tables);
    write_samples(writer, track, &stacks);
    pl_json_close(json, '}');
    tables_fini(&writer->tables);
}

/* Breakpad's id is the build id's first 16 bytes, read as a little-endian GUID, and an age of 0. */
static void write_breakpad_id(struct pl_json *json, struct pl_bytes build_id)
{
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    char id[2 * sizeof(order) + 1];
    for (size_t i = 0; i < sizeof(id); i++) {
        size_t from = i / 2 < sizeof(order) ? 2 * (size_t)order[i / 2] + i % 2 : SIZE_MAX;
        id[i] = from < build_id.size ? (char)toupper(build_id.data[from]) : '0';
    }
    pl_json_string(json, "breakpadId", pl_bytes_of(id, sizeof(id)));
}

static void write_libs(struct pl_json *json, const struct pl_profile *profile)
{
    pl_json_open(json, "libs", '[');
    for (size_t i = 1; i < profile->modules.count; i++) {
        struct pl_bytes path = pl_profile_bytes(profile, profile->modules.items[i].path);
        struct pl_bytes build_id = pl_profile_bytes(profile, profile->modules.items[i].build_id);
        pl_json_open(json, NULL, '{');
        pl_json_string(json, "name", pl_text_basename(path));
        pl_json_string(json, "path", path);
        pl_json_string(json, "debugName", pl_text_basename(path));
        pl_json_string(json, "debugPath", path);
        write_breakpad_id(json, build_id);
        if (build_id.size)
            pl_json_string(json, "codeId", build_id);
        else
            pl_json_null(json, "codeId");
        pl_json_null(json, "arch");
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
}

static void write_meta(struct writer *writer)
{
    const struct pl_profile *profile = writer->profile;
    struct pl_json *json = &writer->json;
    pl_json_open(json, "meta", '{');
    pl_json_int(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    pl_json_int(json, "version", GECKO_VERSION);
    pl_json_string(json, "product",
                   profile->run.command ? pl_profile_bytes(profile, profile->run.command) : PL_LITERAL("plateau"));
    pl_json_string(json, PL_JSON_METRIC_KEY, pl_profile_bytes(profile, writer->write->metric->name));
    if (writer->write->grain > 0)
        pl_json_double(json, PL_JSON_GRAIN_KEY, writer->write->grain);
    write_ms(json, "startTime", (int64_t)(profile->run.start_unix_ns & INT64_MAX), 0);
    write_ms(json, "interval", (int64_t)writer->interval_ns, 0);
    /* The categories are in the order of `enum category`. */
    pl_buffer_add_text(
        json->out,
        ",\"importedFrom\":\"plateau " PL_VERSION "\",\"processType\":0,\"stackwalk\":1,"
        "\"symbolicated\":true,\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
        "\"markerSchema\":[],\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
        "\"categories\":[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
        "{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
        "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]}]");
    pl_json_close(json, '}');
}

struct pl_error *pl_firefox_write(const struct pl_write *write)
{
    const struct pl_profile *profile = write->profile;
    struct writer writer = {write, profile, .json = {pl_output_buffer(write->output)}};
    writer.interval_ns = profile->run.rate_hz ? PL_MAX(PL_SECOND / profile->run.rate_hz, UINT64_C(1)) : PL_MS;
    /* Beside the weights there is room for one more metric: CPU time, which draws the graph of activity. */
    const struct pl_metric *cpu = pl_profile_find_metric(profile, PL_METRIC_CPU);
    if (cpu && cpu != write->metric && !strcmp(pl_profile_text(profile, cpu->unit), PL_UNIT_NANOSECONDS))
        writer.cpu = cpu;
    for (size_t i = 0; i < profile->samples.count; i++)
        writer.timed |= profile->samples.time_ns[i] > 0;
    PL_AUTO_TRACKS tracks = pl_tracks_of(profile, write->metric, writer.cpu);

    pl_json_open(&writer.json, NULL, '{');
    write_meta(&writer);
    write_libs(&writer.json, profile);
    pl_json_open(&writer.json, "threads", '[');
    for (size_t i = 0; i < tracks.all.count; i++) {
        write_thread(&writer, &tracks.all.items[i]);
        PL_TRY(pl_output_spill(write->output));
    }
    pl_json_close(&writer.json, ']');
    pl_json_close(&writer.json, '}');
    pl_buffer_add_byte(writer.json.out, '\n');
    return NULL;
}
