#include "format/native/sections.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "format/native/layout.h"
#include "model/builder.h"

struct metric_column {
    uint32_t index, decimals;
};

struct pl_native_sections {
    struct pl_read *read;
    struct pl_profile *profile;
    pl_ids ids[PL_SECTION_KINDS]; /* For each table: the profile's id for each of the file's. */
    PL_VEC(struct metric_column) metrics;
    PL_VEC(uint64_t) cells; /* The current section, row by row. */
    size_t columns;
    bool dangling; /* A cell referred to a row that doesn't exist. */
};

/* Each takes one row of a section. */
typedef struct pl_error *row_reader(struct pl_native_sections *file, const uint64_t *row);

static uint32_t ref(struct pl_native_sections *file, enum pl_native_section table, uint64_t id)
{
    file->dangling |= id >= file->ids[table].count;
    return id < file->ids[table].count ? file->ids[table].items[id] : 0;
}

static uint32_t string(struct pl_native_sections *file, uint64_t id)
{
    return ref(file, PL_SECTION_STRINGS, id);
}

static struct pl_error *define(struct pl_native_sections *file, enum pl_native_section table, uint32_t id)
{
    PL_VEC_PUSH(&file->ids[table], id);
    return NULL;
}

static struct pl_error *read_module(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_module module = {string(file, row[0]), string(file, row[1]), (uint32_t)row[2]};
    return define(file, PL_SECTION_MODULES, pl_profile_add_module(file->profile, module));
}

static struct pl_error *read_function(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_function function = {string(file, row[0]), ref(file, PL_SECTION_MODULES, row[1]), string(file, row[2]),
                                   (uint32_t)row[3]};
    return define(file, PL_SECTION_FUNCTIONS, pl_profile_add_function(file->profile, function));
}

static struct pl_error *read_site(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_site site = {ref(file, PL_SECTION_FUNCTIONS, row[0]), string(file, row[1]), (uint32_t)row[2],
                           ref(file, PL_SECTION_SITES, row[3])};
    return define(file, PL_SECTION_SITES, pl_profile_add_site(file->profile, site));
}

static struct pl_error *read_frame(struct pl_native_sections *file, const uint64_t *row)
{
    uint32_t module = ref(file, PL_SECTION_MODULES, row[0]);
    return define(file, PL_SECTION_FRAMES, pl_profile_add_unnamed_frame(file->profile, module, row[1]));
}

static struct pl_error *read_frame_site(struct pl_native_sections *file, const uint64_t *row)
{
    uint32_t frame = ref(file, PL_SECTION_FRAMES, row[0]);
    if (frame)
        file->profile->frames.items[frame].site = ref(file, PL_SECTION_SITES, row[1]);
    return NULL;
}

static struct pl_error *read_stack(struct pl_native_sections *file, const uint64_t *row)
{
    uint32_t parent = ref(file, PL_SECTION_STACKS, row[0]), frame = ref(file, PL_SECTION_FRAMES, row[1]);
    return define(file, PL_SECTION_STACKS, pl_profile_add_stack(file->profile, parent, frame));
}

static struct pl_error *read_thread(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_thread thread = {(uint32_t)row[0], (uint32_t)row[1], string(file, row[2]), string(file, row[3])};
    return define(file, PL_SECTION_THREADS, pl_profile_add_thread(file->profile, thread));
}

static struct pl_error *read_label(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_label label = {ref(file, PL_SECTION_LABELS, row[0]), string(file, row[1]), string(file, row[2])};
    return define(file, PL_SECTION_LABELS, pl_profile_add_label(file->profile, label));
}

static struct pl_error *read_metric(struct pl_native_sections *file, const uint64_t *row)
{
    if (row[2] > PL_DECIMALS_LIMIT || file->metrics.count == PL_METRIC_LIMIT)
        return pl_error_new(PL_ERR_CORRUPT, "too many metrics, or too many decimals in one");
    struct metric_column column = {.decimals = (uint32_t)row[2]};
    PL_TRY(pl_profile_add_metric(file->profile, pl_profile_text(file->profile, string(file, row[0])),
                                 pl_profile_text(file->profile, string(file, row[1])), row[3], &column.index));
    PL_VEC_PUSH(&file->metrics, column);
    return NULL;
}

/* How many of the current section's columns, after its `fixed` ones, hold values. */
static size_t value_columns(const struct pl_native_sections *file, size_t fixed)
{
    return PL_MIN(file->columns - fixed, file->metrics.count);
}

static struct pl_error *read_sample(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_sample sample = {row[0], ref(file, PL_SECTION_THREADS, row[1]), ref(file, PL_SECTION_STACKS, row[2]),
                               ref(file, PL_SECTION_LABELS, row[3]),
                               row[4] < PL_END_KINDS ? (enum pl_stack_end)row[4] : PL_END_UNSTATED};
    size_t at = pl_profile_add_sample(file->profile, sample);
    for (size_t i = 0; i < value_columns(file, PL_NATIVE_SAMPLE_COLUMNS); i++) {
        struct metric_column column = file->metrics.items[i];
        int64_t value = (int64_t)row[PL_NATIVE_SAMPLE_COLUMNS + i];
        PL_TRY(pl_profile_add_value(file->profile, at, column.index, value, column.decimals));
    }
    return NULL;
}

static struct pl_error *read_edge(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_edge edge = {ref(file, PL_SECTION_SITES, row[0]), ref(file, PL_SECTION_SITES, row[1]), row[2]};
    size_t at = pl_profile_add_edge(file->profile, edge);
    for (size_t i = 0; i < value_columns(file, PL_NATIVE_EDGE_COLUMNS); i++) {
        struct metric_column column = file->metrics.items[i];
        int64_t value = (int64_t)row[PL_NATIVE_EDGE_COLUMNS + i];
        PL_TRY(pl_profile_add_edge_value(file->profile, at, column.index, value, column.decimals));
    }
    return NULL;
}

static struct pl_error *read_run(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_run *run = &file->read->run;
    run->engine = string(file, row[0]);
    run->command = string(file, row[1]);
    run->rate_hz = (uint32_t)row[2];
    run->start_unix_ns = row[3];
    run->duration_ns = row[4];
    run->lost = row[5];
    run->cut = !row[6];
    run->whole = file->columns > 7 && row[7];
    return NULL;
}

static struct pl_error *read_source(struct pl_native_sections *file, const uint64_t *row)
{
    struct pl_source source = {.file = string(file, row[0]), .digest = row[1], .is_newer = row[2] != 0};
    pl_profile_add_source(file->profile, source);
    return NULL;
}

static const struct table {
    const char *name;
    size_t columns;
    row_reader *read;
} tables[PL_SECTION_KINDS] = {
    [PL_SECTION_MODULES] = {"modules", 3, read_module},
    [PL_SECTION_FUNCTIONS] = {"functions", 4, read_function},
    [PL_SECTION_SITES] = {"sites", 4, read_site},
    [PL_SECTION_FRAMES] = {"frames", 2, read_frame},
    [PL_SECTION_FRAME_SITES] = {"frame sites", 2, read_frame_site},
    [PL_SECTION_STACKS] = {"stacks", 2, read_stack},
    [PL_SECTION_THREADS] = {"threads", 4, read_thread},
    [PL_SECTION_LABELS] = {"labels", 3, read_label},
    [PL_SECTION_METRICS] = {"metrics", 4, read_metric},
    [PL_SECTION_SAMPLES] = {"samples", PL_NATIVE_SAMPLE_COLUMNS, read_sample},
    [PL_SECTION_EDGES] = {"edges", PL_NATIVE_EDGE_COLUMNS, read_edge},
    [PL_SECTION_RUN] = {"run", 7, read_run},
    [PL_SECTION_SOURCES] = {"sources", 3, read_source},
};

static struct pl_error *read_table(struct pl_native_sections *file, const struct table *table, struct pl_cursor *in)
{
    uint64_t rows = pl_cursor_varint(in), columns = pl_cursor_varint(in);
    /* A cell takes at least one byte, so the input's size bounds the allocation. */
    if (rows > PL_NATIVE_ROW_LIMIT || columns > PL_NATIVE_COLUMN_LIMIT || columns < table->columns ||
        rows * columns > pl_cursor_left(in))
        return pl_error_new(PL_ERR_CORRUPT, "%s: %" PRIu64 " rows of %" PRIu64 " columns declared, %zu bytes left",
                            table->name, rows, columns, pl_cursor_left(in));
    PL_VEC_RESERVE(&file->cells, rows * columns);
    file->columns = columns;
    for (size_t column = 0; column < columns; column++) {
        uint64_t value = 0;
        for (size_t row = 0; row < rows; row++)
            file->cells.items[row * columns + column] = value += (uint64_t)pl_cursor_zigzag(in);
    }
    for (size_t row = 0; row < rows && !in->failed; row++) {
        PL_TRY(table->read(file, file->cells.items + row * columns));
        if (file->dangling)
            return pl_error_new(PL_ERR_CORRUPT, "%s: row %zu refers to something that doesn't exist", table->name, row);
    }
    return NULL;
}

struct pl_error *pl_native_sections_read(struct pl_native_sections *sections, struct pl_bytes chunk)
{
    for (struct pl_cursor all = pl_cursor_over(chunk); pl_cursor_left(&all);) {
        uint64_t kind = pl_cursor_varint(&all);
        struct pl_cursor in = pl_cursor_over(pl_cursor_bytes(&all, pl_cursor_varint(&all)));
        if (kind == PL_SECTION_STRINGS) {
            while (pl_cursor_left(&in) && !in.failed) {
                struct pl_bytes text = pl_cursor_bytes(&in, pl_cursor_varint(&in));
                PL_VEC_PUSH(&sections->ids[kind], pl_profile_add_bytes(sections->profile, text));
            }
        } else if (kind == PL_SECTION_STACK_RESET) {
            sections->ids[PL_SECTION_STACKS].count = 1;
        } else if (kind < PL_SECTION_KINDS && tables[kind].read) {
            PL_TRY(read_table(sections, &tables[kind], &in));
        }
        if (all.failed || in.failed)
            return pl_error_new(PL_ERR_CORRUPT, "a section of kind %" PRIu64 " ends early", kind);
    }
    return NULL;
}

void pl_native_sections_finish(struct pl_native_sections *sections)
{
    const pl_ids *frames = &sections->ids[PL_SECTION_FRAMES];
    for (size_t i = 1; i < frames->count; i++) {
        struct pl_frame *frame = &sections->profile->frames.items[frames->items[i]];
        if (!frame->site)
            frame->site = pl_profile_add_nameless_site(sections->profile, frame->module, frame->elf_addr);
    }
}

struct pl_native_sections *pl_native_sections_new(struct pl_read *read)
{
    struct pl_native_sections *sections = PL_NEW(struct pl_native_sections);
    sections->read = read;
    sections->profile = read->profile;
    for (size_t i = 0; i < PL_SECTION_KINDS; i++)
        PL_VEC_PUSH(&sections->ids[i], 0);
    return sections;
}

void pl_native_sections_free(struct pl_native_sections *sections)
{
    if (!sections)
        return;
    for (size_t i = 0; i < PL_SECTION_KINDS; i++)
        pl_ids_fini(&sections->ids[i]);
    free(sections->metrics.items);
    free(sections->cells.items);
    free(sections);
}
