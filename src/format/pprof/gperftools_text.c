/* gperftools' heap and contention profiles, which Go also writes when asked for text:
 *
 *     heap profile: 2: 96 [5: 240] @ heap_v2/524288        --- contention:
 *     1: 48 [3: 144] @ 0x4011f6 0x401234                   cycles/second = 3000000000
 *     MAPPED_LIBRARIES:                                    9000 3 @ 0x4011f6 0x401234
 */
#include <inttypes.h>
#include <math.h>

#include "format/pprof/gperftools.h"

enum {
    TITLE_LINE_LIMIT = 20
};

/* Objects and bytes that are in use, then those ever allocated. */
enum {
    OBJECTS,
    BYTES,
    ALLOCATED,
    HEAP_NUMBERS = 2 * ALLOCATED
};

struct header {
    bool is_heap, has_allocated;
    bool ends_with_mappings;
    uint64_t period; /* Mean bytes, or contentions, between samples. */
    uint64_t cycles_per_second;
};

static bool take_count(struct pl_bytes *line, uint64_t *count)
{
    return pl_gperftools_take_number(line, 10, count) && *count <= INT64_MAX;
}

/* "1: 48 [3: 144] @". In a difference of two profiles, what is in use may be negative. */
static bool take_heap_numbers(struct pl_bytes *line, int64_t *numbers)
{
    static const char *const after[HEAP_NUMBERS] = {":", "[", ":", "]"};
    for (size_t i = 0; i < HEAP_NUMBERS; i++) {
        bool negative = pl_gperftools_take_text(line, "-");
        uint64_t count;
        if (!take_count(line, &count) || !pl_gperftools_take_text(line, after[i]))
            return false;
        numbers[i] = negative ? -(int64_t)count : (int64_t)count;
    }
    return pl_gperftools_take_text(line, "@");
}

static bool parse_header(struct pl_bytes line, struct header *header)
{
    *header = (struct header){.period = 1, .ends_with_mappings = true};
    if (pl_gperftools_take_text(&line, "---")) {
        header->ends_with_mappings = pl_gperftools_take_text(&line, "contentionz ");
        return header->ends_with_mappings || pl_gperftools_take_text(&line, "contention:") ||
               pl_gperftools_take_text(&line, "mutex:");
    }
    int64_t totals[HEAP_NUMBERS];
    if (!pl_gperftools_take_text(&line, "heap") || !pl_gperftools_take_text(&line, "profile:") ||
        !take_heap_numbers(&line, totals))
        return false;
    header->is_heap = true;
    if (pl_gperftools_take_text(&line, "growth") || pl_gperftools_take_text(&line, "fragmentation"))
        return true;
    for (size_t i = OBJECTS; i <= BYTES; i++)
        header->has_allocated |= totals[ALLOCATED + i] && totals[ALLOCATED + i] != totals[i];
    if (pl_gperftools_take_text(&line, "heapprofile"))
        return true;
    bool is_first_version = !pl_gperftools_take_text(&line, "heap_v2") && !pl_gperftools_take_text(&line, "heapz_v2");
    if (is_first_version && !pl_gperftools_take_text(&line, "heap"))
        return false;
    if (pl_gperftools_take_text(&line, "/") && !take_count(&line, &header->period))
        return false;
    if (is_first_version) { /* It stated the longest gap between samples. Go does still, and lists no mappings. */
        header->period /= 2;
        header->ends_with_mappings = false;
    }
    return true;
}

static bool is_comment(struct pl_bytes trimmed)
{
    return !trimmed.size || *trimmed.data == '#';
}

/* `read` may be NULL. */
static bool find_header(struct pl_lines *lines, struct pl_read *read, struct header *header)
{
    size_t titles = 0;
    for (struct pl_bytes line; titles <= TITLE_LINE_LIMIT && pl_lines_next(lines, &line);) {
        if (parse_header(line, header))
            return true;
        if (is_comment(pl_gperftools_trim(line)))
            continue;
        titles++;
        if (read)
            pl_read_skip_line(read, lines->number);
    }
    return false;
}

static struct pl_error *add_metrics(struct pl_gperftools *file, const struct header *header)
{
    if (!header->is_heap) {
        PL_TRY(pl_gperftools_add_metric(file, "delay", PL_UNIT_NANOSECONDS, false));
        return pl_gperftools_add_metric(file, "contentions", PL_UNIT_COUNT, false);
    }
    PL_TRY(pl_gperftools_add_metric(file, header->has_allocated ? "inuse_space" : "space", "bytes", false));
    PL_TRY(pl_gperftools_add_metric(file, header->has_allocated ? "inuse_objects" : "objects", PL_UNIT_COUNT, false));
    if (!header->has_allocated)
        return NULL;
    PL_TRY(pl_gperftools_add_metric(file, "alloc_space", "bytes", false));
    return pl_gperftools_add_metric(file, "alloc_objects", PL_UNIT_COUNT, false);
}

/* Towards zero, as pprof does it. */
static bool to_whole(double number, int64_t *whole)
{
    if (!(fabs(number) < 0x1p63))
        return false;
    *whole = (int64_t)number;
    return true;
}

/* Samples fall on the allocated bytes as a Poisson process, so a block of S bytes has the chance 1 - e^(-S/period).
 * Stores the bytes, then the objects. */
static bool unsample(const int64_t *numbers, uint64_t period, int64_t *values)
{
    values[0] = numbers[BYTES];
    values[1] = numbers[OBJECTS];
    if (period <= 1 || !numbers[BYTES])
        return true;
    double objects = (double)numbers[OBJECTS], bytes = (double)numbers[BYTES];
    double scale = 1 / (1 - exp(-(bytes / objects) / (double)period));
    return to_whole(bytes * scale, &values[0]) && to_whole(objects * scale, &values[1]);
}

static bool take_heap_values(struct pl_bytes *line, const struct header *header, int64_t *values, uint64_t *block_size)
{
    int64_t numbers[HEAP_NUMBERS];
    if (!take_heap_numbers(line, numbers))
        return false;
    for (size_t i = 0; i <= (header->has_allocated ? ALLOCATED : 0); i += ALLOCATED) {
        if (!numbers[i + OBJECTS] && numbers[i + BYTES])
            return false;
        if (numbers[i + OBJECTS] && !*block_size)
            *block_size = (uint64_t)llabs(numbers[i + BYTES] / numbers[i + OBJECTS]);
        if (!unsample(numbers + i, header->period, values + i))
            return false;
    }
    return true;
}

/* "CYCLES COUNT @". */
static bool take_contention_values(struct pl_bytes *line, const struct header *header, int64_t *values)
{
    uint64_t cycles, count;
    if (!take_count(line, &cycles) || !take_count(line, &count) || !pl_gperftools_take_text(line, "@") ||
        __builtin_mul_overflow(count, PL_MAX(header->period, UINT64_C(1)), &values[1]))
        return false;
    values[0] = (int64_t)cycles;
    return !header->period || !header->cycles_per_second ||
           to_whole((double)cycles * (double)header->period / ((double)header->cycles_per_second / 1e9), &values[0]);
}

static bool take_setting(struct pl_bytes line, const char *name, uint64_t *value)
{
    return pl_gperftools_take_text(&line, name) && pl_gperftools_take_text(&line, "=") && take_count(&line, value);
}

static bool read_setting(struct pl_bytes line, struct header *header, struct pl_run *run)
{
    uint64_t ms;
    if (take_setting(line, "ms since reset", &ms))
        return !__builtin_mul_overflow(ms, 1000000, &run->duration_ns);
    return take_setting(line, "cycles/second", &header->cycles_per_second) ||
           take_setting(line, "sampling period", &header->period) ||
           take_setting(line, "discarded samples", &run->lost);
}

/* Each is a return address, even the first. */
static bool read_addresses(struct pl_bytes line, struct pl_held *samples)
{
    pl_held_begin(samples);
    for (uint64_t address; pl_gperftools_take_number(&line, 16, &address);)
        pl_buffer_add_varint(&samples->key, address - 1);
    return !line.size;
}

static struct pl_error *read_samples(struct pl_gperftools *file, struct pl_lines *lines, struct header *header)
{
    struct pl_read *read = file->read;
    uint64_t offset = pl_input_offset(read->input);
    for (struct pl_bytes line; pl_lines_next(lines, &line); offset = pl_input_offset(read->input)) {
        bool is_unfinished = pl_input_offset(read->input) - offset == line.size;
        line = pl_gperftools_trim(line);
        if (pl_bytes_starts_with(line, PL_LITERAL("MAPPED_LIBRARIES:")) ||
            pl_bytes_starts_with(line, PL_LITERAL("--- Memory map:")))
            return NULL;
        if (is_unfinished && (header->ends_with_mappings || pl_input_is_cut(read->input)))
            break;
        if (is_comment(line) || (!header->is_heap && read_setting(line, header, &read->run)))
            continue;
        int64_t values[PL_GPERFTOOLS_WIDTH_LIMIT];
        uint64_t block_size = 0;
        bool has_values = header->is_heap ? take_heap_values(&line, header, values, &block_size)
                                          : take_contention_values(&line, header, values);
        if (!has_values || !read_addresses(line, &file->samples)) {
            pl_read_skip_line(read, lines->number);
            continue;
        }
        struct pl_error *err = pl_held_add(&file->samples, block_size, values);
        if (err)
            return pl_error_wrap(err, "line %" PRIu64, lines->number);
    }
    read->run.cut = header->ends_with_mappings;
    return NULL;
}

static struct pl_error *text_read(struct pl_read *read)
{
    struct pl_lines lines;
    pl_lines_init(&lines, read->input);
    struct header header;
    if (!find_header(&lines, read, &header))
        return pl_error_new(PL_ERR_CORRUPT, "the header of this heap or contention profile is damaged");
    PL_AUTO_GPERFTOOLS file = {read};
    PL_TRY(add_metrics(&file, &header));
    PL_TRY(read_samples(&file, &lines, &header));
    PL_TRY(pl_held_finish(&file.samples));
    PL_TRY(pl_gperftools_read_mappings(&file, &lines));
    for (size_t i = 0; i < pl_held_count(&file.samples); i++) {
        struct pl_held_sample held;
        PL_TRY(pl_held_get(&file.samples, i, &file.stack, &held, NULL));
        PL_TRY(pl_gperftools_add_sample(&file, held));
    }
    return NULL;
}

static bool text_matches(struct pl_bytes head)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    struct pl_lines lines;
    pl_lines_init(&lines, input);
    struct header header;
    return find_header(&lines, NULL, &header);
}

const struct pl_format pl_format_gperftools_text = {
    .name = "gperftools-text",
    .has_file_offsets = true,
    .matches = text_matches,
    .read = text_read,
};
