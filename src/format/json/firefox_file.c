#include "format/json/firefox_file.h"

enum {
    ROW_WIDTH_LIMIT = 16, /* Gecko's widest table has nine columns. */
    ROW_LIMIT = 1 << 24,  /* Of those tables that are not samples. Even an empty row takes memory in the end. */
    PROCESS_DEPTH_LIMIT = 8
};

static const struct {
    const char *table, *key;
} column_names[PL_FX_COLUMNS] = {
    [PL_FX_SAMPLE_STACK] = {"samples", "stack"},
    [PL_FX_SAMPLE_TIME] = {"samples", "time"},
    [PL_FX_SAMPLE_TIME_DELTA] = {"samples", "timeDeltas"},
    [PL_FX_SAMPLE_WEIGHT] = {"samples", "weight"},
    [PL_FX_SAMPLE_CPU] = {"samples", "threadCPUDelta"},
    [PL_FX_STACK_FRAME] = {"stackTable", "frame"},
    [PL_FX_STACK_PREFIX] = {"stackTable", "prefix"},
    [PL_FX_STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"},
    [PL_FX_FRAME_LOCATION] = {"frameTable", "location"},
    [PL_FX_FRAME_FUNC] = {"frameTable", "func"},
    [PL_FX_FRAME_LINE] = {"frameTable", "line"},
    [PL_FX_FRAME_CATEGORY] = {"frameTable", "category"},
    [PL_FX_FRAME_ADDRESS] = {"frameTable", "address"},
    [PL_FX_FRAME_INLINE_DEPTH] = {"frameTable", "inlineDepth"},
    [PL_FX_FRAME_LIB] = {"frameTable", "lib"},
    [PL_FX_FRAME_FLAGS] = {"frameTable", "flags"},
    [PL_FX_FUNC_NAME] = {"funcTable", "name"},
    [PL_FX_FUNC_RESOURCE] = {"funcTable", "resource"},
    [PL_FX_FUNC_FILE] = {"funcTable", "fileName"},
    [PL_FX_FUNC_SOURCE] = {"funcTable", "source"},
    [PL_FX_FUNC_LINE] = {"funcTable", "lineNumber"},
    [PL_FX_FUNC_COLUMN] = {"funcTable", "columnNumber"},
    [PL_FX_FUNC_FLAGS] = {"funcTable", "flags"},
    [PL_FX_RESOURCE_LIB] = {"resourceTable", "lib"},
    [PL_FX_RESOURCE_NAME] = {"resourceTable", "name"},
    [PL_FX_RESOURCE_TYPE] = {"resourceTable", "type"},
    [PL_FX_SOURCE_FILE] = {"sources", "filename"},
};

struct parser {
    struct pl_fx_file *file;
    struct pl_json_reader *json;
    uint32_t process, depth;
};

void pl_fx_file_init(struct pl_fx_file *file, struct pl_spill *spill)
{
    *file = (struct pl_fx_file){spill};
    PL_VEC_RESIZE(&file->processes, 1);
}

static void tables_fini(struct pl_fx_tables *tables)
{
    for (size_t i = 0; tables->columns && i < PL_FX_COLUMNS; i++)
        free(tables->columns[i].items);
    free(tables->columns);
    pl_ids_fini(&tables->strings);
    free(tables->libs.items);
}

static void thread_fini(struct pl_fx_thread *thread)
{
    tables_fini(&thread->tables);
    for (size_t i = 0; i < PL_FX_SAMPLE_COLUMNS; i++)
        pl_column_clear(&thread->samples[i]);
}

void pl_fx_file_fini(struct pl_fx_file *file)
{
    for (size_t i = 0; i < file->threads.count; i++)
        thread_fini(&file->threads.items[i]);
    for (size_t i = 0; i < file->processes.count; i++) {
        tables_fini(&file->processes.items[i].shared);
        pl_ids_fini(&file->processes.items[i].categories);
    }
    free(file->threads.items);
    free(file->processes.items);
    pl_strings_fini(&file->strings);
}

static struct pl_fx_process *process_of(struct parser parser)
{
    return &parser.file->processes.items[parser.process];
}

/* Many tools write this format, and they differ in the types of fields that the profiler hardly uses. */
static double read_cell(struct pl_json_reader *json)
{
    if (pl_json_peek(json) == PL_JSON_NUMBER)
        return pl_json_read_number(json);
    pl_json_skip(json);
    return NAN;
}

static uint32_t read_text(struct parser parser)
{
    if (pl_json_peek(parser.json) == PL_JSON_STRING)
        return pl_strings_intern(&parser.file->strings, pl_json_read_string(parser.json));
    pl_json_skip(parser.json);
    return 0;
}

/* A number, or a string: "123", or "123.1" for an id that was used twice, or any other. */
static uint32_t read_id(struct parser parser)
{
    enum {
        MADE_UP = 1 << 30
    };
    if (pl_json_peek(parser.json) != PL_JSON_STRING)
        return pl_document_uint(read_cell(parser.json));
    uint32_t string = read_text(parser);
    char *end;
    unsigned long id = strtoul(pl_strings_text(&parser.file->strings, string), &end, 10);
    return (!*end || *end == '.') && id <= UINT32_MAX ? (uint32_t)id : MADE_UP + string;
}

/* Up to Gecko's version 4, libraries and subprocesses are JSON inside a string. */
static void read_quoted_json(struct parser parser, void (*read)(struct parser, void *), void *target)
{
    struct pl_json_reader *outer = parser.json;
    if (pl_json_peek(outer) != PL_JSON_STRING) {
        read(parser, target);
        return;
    }
    PL_AUTO(pl_input) input = pl_input_from_memory("", pl_json_read_string(outer));
    PL_AUTO_JSON_READER inner = pl_json_reader_of(input);
    parser.json = &inner;
    read(parser, target);
    if (inner.stopped)
        pl_json_fail(outer, "in the JSON that this string holds: %s",
                     inner.error ? inner.error->message : "it ends early");
}

static uint64_t read_address(struct pl_json_reader *json)
{
    double address = read_cell(json);
    return address > 0 && address < 0x1p64 ? (uint64_t)address : 0;
}

static void read_libs(struct parser parser, void *libs)
{
    struct pl_json_reader *json = parser.json;
    for (pl_json_enter(json, '['); pl_json_next_item(json);) {
        struct pl_fx_lib lib = {0};
        uint32_t name = 0;
        for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
            if (PL_JSON_KEY_IS(json, "start"))
                lib.start = read_address(json);
            else if (PL_JSON_KEY_IS(json, "end"))
                lib.end = read_address(json);
            else if (PL_JSON_KEY_IS(json, "offset"))
                lib.offset = read_address(json);
            else if (PL_JSON_KEY_IS(json, "path"))
                lib.path = read_text(parser);
            else if (PL_JSON_KEY_IS(json, "name"))
                name = read_text(parser);
            else if (PL_JSON_KEY_IS(json, "codeId"))
                lib.build_id = read_text(parser);
            else
                pl_json_skip(json);
        }
        lib.path = lib.path ? lib.path : name;
        PL_VEC_PUSH((pl_fx_libs *)libs, lib);
    }
}

/* The column that the last key names in `table`; with NULL, the first of the table that it names. */
static size_t column_for_key(const struct pl_json_reader *json, const char *table)
{
    size_t column = 0;
    for (; column < PL_FX_COLUMNS; column++) {
        const char *name = table ? column_names[column].key : column_names[column].table;
        if (pl_bytes_equal(pl_buffer_bytes(&json->key), pl_bytes_text(name)) &&
            (!table || !strcmp(table, column_names[column].table)))
            break;
    }
    return column;
}

/* Gecko's rows, by position, since the schema may come after them. A row may leave out its last cells. */
struct rows {
    struct pl_column cells[ROW_WIDTH_LIMIT];
    size_t column_at[ROW_WIDTH_LIMIT]; /* Plus one. */
    bool has_text[ROW_WIDTH_LIMIT];
    size_t count;
    bool has_schema;
};

static void read_schema(struct pl_json_reader *json, const char *table, struct rows *rows)
{
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        size_t column = column_for_key(json, table);
        double position = column < PL_FX_COLUMNS ? pl_json_read_number(json) : read_cell(json);
        if (column < PL_FX_COLUMNS && position >= 0 && position < ROW_WIDTH_LIMIT)
            rows->column_at[(size_t)position] = column + 1;
    }
    rows->has_schema = true;
}

static void pad(struct pl_column *cells, size_t count)
{
    while (cells->count < count)
        pl_column_add(cells, NAN);
}

static void read_row(struct pl_json_reader *json, struct rows *rows, bool is_sample)
{
    if (rows->count == ROW_LIMIT && !is_sample)
        pl_json_fail(json, "a table has more than %d rows, the limit", ROW_LIMIT);
    double cells[ROW_WIDTH_LIMIT];
    size_t width = 0;
    for (pl_json_enter(json, '['); pl_json_next_item(json);) {
        if (width == ROW_WIDTH_LIMIT) {
            pl_json_skip(json);
            continue;
        }
        rows->has_text[width] |= pl_json_peek(json) == PL_JSON_STRING;
        cells[width++] = read_cell(json);
    }
    if (json->stopped || (is_sample && !width))
        return;
    for (size_t i = 0; i < width; i++) {
        if (rows->has_schema && !rows->column_at[i])
            continue;
        pad(&rows->cells[i], rows->count);
        pl_column_add(&rows->cells[i], cells[i]);
    }
    rows->count++;
}

static void read_numbers(struct pl_json_reader *json, pl_numbers *numbers)
{
    for (pl_json_enter(json, '['); pl_json_next_item(json); numbers->count -= json->stopped)
        PL_VEC_PUSH(numbers, pl_json_read_number(json));
}

/* Leaves `cells` empty. Samples are read in order, so they can wait in the spill; other tables are looked up by row. */
static void keep_column(struct pl_column *cells, size_t column, struct pl_fx_tables *tables,
                        struct pl_fx_thread *thread)
{
    if (column >= PL_FX_SAMPLE_COLUMNS) {
        pl_numbers *numbers = &tables->columns[column];
        PL_AUTO_COLUMN_READER reader = {cells};
        PL_VEC_RESERVE(numbers, cells->count);
        for (numbers->count = 0; numbers->count < cells->count;)
            numbers->items[numbers->count++] = pl_column_next(&reader);
    } else if (thread) {
        struct pl_column replaced = thread->samples[column];
        pl_column_rest(cells);
        thread->samples[column] = *cells;
        *cells = replaced;
    }
    pl_column_clear(cells);
}

/* `thread` is NULL for shared tables. */
static void read_table(struct parser parser, const char *table, struct pl_fx_tables *tables,
                       struct pl_fx_thread *thread)
{
    struct pl_json_reader *json = parser.json;
    struct rows rows = {0};
    for (size_t i = 0; i < ROW_WIDTH_LIMIT; i++)
        rows.cells[i].spill = parser.file->spill;
    tables->columns = tables->columns ? tables->columns : pl_alloc(PL_FX_COLUMNS, sizeof(*tables->columns));
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        size_t column = column_for_key(json, table);
        if (column < PL_FX_SAMPLE_COLUMNS) {
            struct pl_column cells = {parser.file->spill};
            pl_document_read_numbers(json, &cells);
            keep_column(&cells, column, tables, thread);
        } else if (column < PL_FX_COLUMNS) {
            read_numbers(json, &tables->columns[column]);
        } else if (PL_JSON_KEY_IS(json, "schema")) {
            read_schema(json, table, &rows);
        } else if (PL_JSON_KEY_IS(json, "data")) {
            bool are_samples = !strcmp(table, "samples");
            for (pl_json_enter(json, '['); pl_json_next_item(json);)
                read_row(json, &rows, are_samples);
        } else if (PL_JSON_KEY_IS(json, "weightType") && thread) {
            thread->weight_type = read_text(parser);
        } else {
            pl_json_skip(json);
        }
    }
    for (size_t i = 0; i < ROW_WIDTH_LIMIT; i++) {
        if (rows.column_at[i] && rows.has_text[i])
            pl_json_fail(json, "\"%s\", which ends here, has text for \"%s\" in place of a number", table,
                         column_names[rows.column_at[i] - 1].key);
        if (rows.column_at[i] && !json->error && !pl_input_has_failed(json->input)) {
            pad(&rows.cells[i], rows.count);
            keep_column(&rows.cells[i], rows.column_at[i] - 1, tables, thread);
        }
        pl_column_clear(&rows.cells[i]);
    }
}

static void read_tables_member(struct parser parser, struct pl_fx_tables *tables, struct pl_fx_thread *thread)
{
    struct pl_json_reader *json = parser.json;
    size_t column = column_for_key(json, NULL);
    if (column < PL_FX_COLUMNS) {
        read_table(parser, column_names[column].table, tables, thread);
    } else if (PL_JSON_KEY_IS(json, "stringTable") || PL_JSON_KEY_IS(json, "stringArray")) {
        for (pl_json_enter(json, '['); pl_json_next_item(json);) {
            uint32_t string = read_text(parser);
            if (!json->stopped)
                PL_VEC_PUSH(&tables->strings, string);
        }
    } else if (PL_JSON_KEY_IS(json, "libs")) {
        read_quoted_json(parser, read_libs, &tables->libs);
    } else {
        pl_json_skip(json);
    }
}

static void read_thread(struct parser parser)
{
    struct pl_json_reader *json = parser.json;
    struct pl_fx_thread thread = {.process = parser.process};
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "name"))
            thread.identity.name = read_text(parser);
        else if (PL_JSON_KEY_IS(json, "processName"))
            thread.identity.process_name = read_text(parser);
        else if (PL_JSON_KEY_IS(json, "pid"))
            thread.identity.pid = read_id(parser);
        else if (PL_JSON_KEY_IS(json, "tid"))
            thread.identity.tid = read_id(parser);
        else
            read_tables_member(parser, &thread.tables, &thread);
    }
    if (thread.samples[PL_FX_SAMPLE_STACK].count)
        PL_VEC_PUSH(&parser.file->threads, thread);
    else
        thread_fini(&thread);
}

/* Of an object, the one string that is wanted. */
static uint32_t read_text_in(struct parser parser, struct pl_bytes key)
{
    uint32_t string = 0;
    for (pl_json_enter(parser.json, '{'); pl_json_next_key(parser.json);) {
        if (pl_bytes_equal(pl_buffer_bytes(&parser.json->key), key))
            string = read_text(parser);
        else
            pl_json_skip(parser.json);
    }
    return string;
}

static void read_meta(struct parser parser)
{
    struct pl_json_reader *json = parser.json;
    struct pl_fx_process *process = process_of(parser);
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "startTime")) {
            process->start_ms = read_cell(json);
        } else if (PL_JSON_KEY_IS(json, "interval")) {
            process->interval_ms = read_cell(json);
        } else if (PL_JSON_KEY_IS(json, "preprocessedProfileVersion")) {
            process->version = read_cell(json);
        } else if (PL_JSON_KEY_IS(json, "product")) {
            process->product = read_text(parser);
        } else if (PL_JSON_KEY_IS(json, PL_JSON_METRIC_KEY)) {
            process->metric_name = read_text(parser);
        } else if (PL_JSON_KEY_IS(json, PL_JSON_GRAIN_KEY)) {
            process->grain = read_cell(json);
        } else if (PL_JSON_KEY_IS(json, "sampleUnits")) {
            process->cpu_unit = read_text_in(parser, PL_LITERAL("threadCPUDelta"));
        } else if (PL_JSON_KEY_IS(json, "categories")) {
            for (pl_json_enter(json, '['); pl_json_next_item(json);)
                PL_VEC_PUSH(&process->categories, read_text_in(parser, PL_LITERAL("name")));
        } else {
            pl_json_skip(json);
        }
    }
}

static void read_process_member(struct parser parser);

static void read_subprocess(struct parser parser, __attribute__((unused)) void *target)
{
    if (++parser.depth > PROCESS_DEPTH_LIMIT)
        pl_json_fail(parser.json, "processes are nested more than %d deep, the limit", PROCESS_DEPTH_LIMIT);
    parser.process = (uint32_t)PL_VEC_PUSH(&parser.file->processes, (struct pl_fx_process){0});
    for (pl_json_enter(parser.json, '{'); pl_json_next_key(parser.json);)
        read_process_member(parser);
}

static void read_process_member(struct parser parser)
{
    struct pl_json_reader *json = parser.json;
    bool are_threads = PL_JSON_KEY_IS(json, "threads");
    if (are_threads || PL_JSON_KEY_IS(json, "processes")) {
        for (pl_json_enter(json, '['); pl_json_next_item(json);) {
            if (are_threads && pl_json_peek(json) != PL_JSON_STRING)
                read_thread(parser);
            else
                read_quoted_json(parser, read_subprocess, NULL);
        }
    } else if (PL_JSON_KEY_IS(json, "meta")) {
        read_meta(parser);
    } else if (PL_JSON_KEY_IS(json, "libs")) {
        read_quoted_json(parser, read_libs, &process_of(parser)->shared.libs);
    } else {
        pl_json_skip(json);
    }
}

void pl_fx_file_read_member(struct pl_fx_file *file, struct pl_json_reader *json, bool shared)
{
    struct parser parser = {file, json};
    if (shared)
        read_tables_member(parser, &process_of(parser)->shared, NULL);
    else
        read_process_member(parser);
}
