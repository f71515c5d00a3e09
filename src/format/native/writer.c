#include "format/native/writer.h"

#include "codec/compress.h"
#include "format/native/layout.h"

enum {
    CHUNK_TARGET = 1 << 20,
    STRING_LIMIT = PL_NATIVE_CHUNK_LIMIT / 2
};

struct pl_native_writer {
    const struct pl_profile *profile;
    struct pl_output *output;
    size_t next_row[PL_SECTION_KINDS]; /* The first row of each table that isn't in the file yet. */
    bool reset_stacks, last;
    struct pl_buffer section, chunk;
};

struct pl_native_writer *pl_native_writer_new(const struct pl_profile *profile, struct pl_output *output)
{
    struct pl_native_writer *writer = PL_NEW(struct pl_native_writer);
    writer->profile = profile;
    writer->output = output;
    for (int section = PL_SECTION_STRINGS; section <= PL_SECTION_LABELS; section++)
        writer->next_row[section] = 1;
    writer->next_row[PL_SECTION_SOURCES] = 1;
    pl_buffer_add(pl_output_buffer(output), PL_LITERAL(PL_NATIVE_MAGIC));
    pl_buffer_add_uint(pl_output_buffer(output), PL_NATIVE_VERSION, 4);
    return writer;
}

void pl_native_writer_free(struct pl_native_writer *writer)
{
    if (!writer)
        return;
    pl_buffer_fini(&writer->section);
    pl_buffer_fini(&writer->chunk);
    free(writer);
}

void pl_native_writer_forget_samples(struct pl_native_writer *writer)
{
    writer->next_row[PL_SECTION_SAMPLES] = 0;
}

void pl_native_writer_repeat_sites(struct pl_native_writer *writer)
{
    writer->next_row[PL_SECTION_FRAME_SITES] = 1;
}

void pl_native_writer_forget_stacks(struct pl_native_writer *writer)
{
    writer->next_row[PL_SECTION_STACKS] = 1;
    writer->reset_stacks = true;
}

static struct pl_error *seal_chunk(struct pl_native_writer *writer)
{
    PL_AUTO_BUFFER packed = {0};
    pl_zstd_compress(pl_buffer_bytes(&writer->chunk), &packed);
    writer->chunk.size = 0;

    struct pl_buffer *out = pl_output_buffer(writer->output);
    size_t start = out->size;
    pl_buffer_add_uint(out, packed.size, 4);
    pl_buffer_add_uint(out, pl_hash_bytes(pl_buffer_bytes(&packed)), 8);
    pl_buffer_add_uint(out, pl_native_header_check(pl_bytes_skip(pl_buffer_bytes(out), start)), 4);
    pl_buffer_add(out, pl_buffer_bytes(&packed));
    return pl_output_flush(writer->output);
}

static struct pl_error *end_section(struct pl_native_writer *writer, enum pl_native_section section)
{
    pl_buffer_add_varint(&writer->chunk, section);
    pl_buffer_add_varint(&writer->chunk, writer->section.size);
    pl_buffer_add(&writer->chunk, pl_buffer_bytes(&writer->section));
    writer->section.size = 0;
    return writer->chunk.size >= CHUNK_TARGET && section != PL_SECTION_RUN ? seal_chunk(writer) : NULL;
}

static struct pl_error *write_strings(struct pl_native_writer *writer)
{
    size_t count = pl_strings_count(&writer->profile->strings), *next = &writer->next_row[PL_SECTION_STRINGS];
    while (*next < count) {
        struct pl_bytes text = pl_profile_bytes(writer->profile, (uint32_t)(*next)++);
        if (text.size > STRING_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "a name is longer than %d MiB, the limit", STRING_LIMIT >> 20);
        pl_buffer_add_varint(&writer->section, text.size);
        pl_buffer_add(&writer->section, text);
        if (*next == count || writer->section.size >= CHUNK_TARGET)
            PL_TRY(end_section(writer, PL_SECTION_STRINGS));
    }
    return NULL;
}

/* Picks one of a row's values, listed in the file's order. */
#define COLUMN(...) ((const uint64_t[]){__VA_ARGS__}[column])

static uint64_t cell(const struct pl_native_writer *writer, enum pl_native_section section, size_t row, size_t column)
{
    const struct pl_profile *profile = writer->profile;
    switch (section) {
    case PL_SECTION_MODULES: {
        const struct pl_module *module = &profile->modules.items[row];
        return COLUMN(module->path, module->build_id, module->kind);
    }
    case PL_SECTION_FUNCTIONS: {
        const struct pl_function *function = &profile->functions.items[row];
        return COLUMN(function->name, function->module, function->file, function->line);
    }
    case PL_SECTION_SITES: {
        const struct pl_site *site = &profile->sites.items[row];
        return COLUMN(site->function, site->file, site->line, site->inlined_into);
    }
    case PL_SECTION_FRAMES:
        return COLUMN(profile->frames.items[row].module, profile->frames.items[row].elf_addr);
    case PL_SECTION_FRAME_SITES:
        return COLUMN(row, profile->frames.items[row].site);
    case PL_SECTION_STACKS:
        return COLUMN(profile->stacks.items[row].parent, profile->stacks.items[row].frame);
    case PL_SECTION_THREADS: {
        const struct pl_thread *thread = &profile->threads.items[row];
        return COLUMN(thread->pid, thread->tid, thread->name, thread->process_name);
    }
    case PL_SECTION_LABELS: {
        const struct pl_label *label = &profile->labels.items[row];
        return COLUMN(label->rest, label->key, label->value);
    }
    case PL_SECTION_SOURCES: {
        const struct pl_source *source = &profile->sources.items[row];
        return COLUMN(source->file, source->digest, source->is_newer);
    }
    case PL_SECTION_METRICS: {
        const struct pl_metric *metric = &profile->metrics.items[row];
        return COLUMN(metric->name, metric->unit, metric->decimals, metric->sampled);
    }
    case PL_SECTION_SAMPLES: {
        const struct pl_samples *all = &profile->samples;
        if (column >= PL_NATIVE_SAMPLE_COLUMNS)
            return (uint64_t)profile->metrics.items[column - PL_NATIVE_SAMPLE_COLUMNS].values[row];
        return COLUMN(all->time_ns[row], all->thread[row], all->stack[row], all->labels[row], all->end[row]);
    }
    case PL_SECTION_EDGES: {
        const struct pl_edge *edge = &profile->edges.items[row];
        if (column >= PL_NATIVE_EDGE_COLUMNS)
            return (uint64_t)profile->metrics.items[column - PL_NATIVE_EDGE_COLUMNS].edge_values.items[row];
        return COLUMN(edge->caller, edge->callee, edge->calls);
    }
    default: {
        const struct pl_run *run = &profile->run;
        return COLUMN(run->engine, run->command, run->rate_hz, run->start_unix_ns, run->duration_ns, run->lost,
                      writer->last, run->whole);
    }
    }
}

/* Writes a table's new rows, up to row `end`. */
static struct pl_error *write_rows(struct pl_native_writer *writer, enum pl_native_section section, size_t end,
                                   size_t columns)
{
    for (size_t *next = &writer->next_row[section]; *next < end;) {
        size_t rows = PL_MIN(end - *next, (size_t)PL_NATIVE_ROW_LIMIT);
        pl_buffer_add_varint(&writer->section, rows);
        pl_buffer_add_varint(&writer->section, columns);
        for (size_t column = 0; column < columns; column++) {
            uint64_t previous = 0;
            for (size_t row = *next; row < *next + rows; row++) {
                uint64_t value = cell(writer, section, row, column);
                pl_buffer_add_zigzag(&writer->section, (int64_t)(value - previous));
                previous = value;
            }
        }
        *next += rows;
        PL_TRY(end_section(writer, section));
    }
    return NULL;
}

struct pl_error *pl_native_writer_append(struct pl_native_writer *writer, bool last)
{
    const struct pl_profile *profile = writer->profile;
    size_t named = writer->next_row[PL_SECTION_FRAME_SITES], metrics = profile->metrics.count;
    while (named < profile->frames.count && profile->frames.items[named].site)
        named++;
    writer->last = last;
    writer->next_row[PL_SECTION_RUN] = 0;

    PL_TRY(write_strings(writer));
    PL_TRY(write_rows(writer, PL_SECTION_MODULES, profile->modules.count, 3));
    PL_TRY(write_rows(writer, PL_SECTION_FUNCTIONS, profile->functions.count, 4));
    PL_TRY(write_rows(writer, PL_SECTION_SITES, profile->sites.count, 4));
    PL_TRY(write_rows(writer, PL_SECTION_FRAMES, profile->frames.count, 2));
    PL_TRY(write_rows(writer, PL_SECTION_FRAME_SITES, named, 2));
    if (writer->reset_stacks)
        PL_TRY(end_section(writer, PL_SECTION_STACK_RESET));
    writer->reset_stacks = false;
    PL_TRY(write_rows(writer, PL_SECTION_STACKS, profile->stacks.count, 2));
    PL_TRY(write_rows(writer, PL_SECTION_THREADS, profile->threads.count, 4));
    PL_TRY(write_rows(writer, PL_SECTION_LABELS, profile->labels.count, 3));
    PL_TRY(write_rows(writer, PL_SECTION_SOURCES, profile->sources.count, 3));
    PL_TRY(write_rows(writer, PL_SECTION_METRICS, metrics, 4));
    PL_TRY(write_rows(writer, PL_SECTION_SAMPLES, profile->samples.count, PL_NATIVE_SAMPLE_COLUMNS + metrics));
    PL_TRY(write_rows(writer, PL_SECTION_EDGES, profile->edges.count, PL_NATIVE_EDGE_COLUMNS + metrics));
    PL_TRY(write_rows(writer, PL_SECTION_RUN, 1, 8));
    return seal_chunk(writer);
}

struct pl_error *pl_native_write(const struct pl_write *write)
{
    PL_AUTO(pl_native_writer) writer = pl_native_writer_new(write->profile, write->output);
    return pl_native_writer_append(writer, true);
}
