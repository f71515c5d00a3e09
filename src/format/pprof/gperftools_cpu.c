/* gperftools' CPU profile (its docs/cpuprofile-fileformat.html): a header, records and a trailer, all in the words of
 * the machine that wrote it, and then its mappings. */
#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"
#include "format/pprof/gperftools.h"

enum {
    HEADER_WORDS = 5,
    HANDLER_FRAME_LIMIT = 2,
    STACKS_FOR_EACH_EXCEPTION = 32
};

struct header {
    size_t word_size;
    bool big_endian;
    uint64_t version, period_us;
};

static uint64_t read_word(struct pl_cursor *in, const struct header *header)
{
    uint64_t word = pl_cursor_uint(in, header->word_size);
    return header->big_endian ? __builtin_bswap64(word) >> (64 - 8 * header->word_size) : word;
}

/* 0; 3, the number of words that follow; the version, which is 1 for Java; the period; 0. */
static bool parse_header(struct pl_bytes head, struct header *header)
{
    for (unsigned kind = 0; kind < 4; kind++) {
        *header = (struct header){kind & 1 ? 4 : 8, kind & 2};
        struct pl_cursor in = pl_cursor_over(head);
        uint64_t count = read_word(&in, header), size = read_word(&in, header);
        if (count != 0 || size != 3)
            continue;
        header->version = read_word(&in, header);
        header->period_us = read_word(&in, header);
        if (header->version <= 1 && header->period_us && header->period_us <= UINT32_MAX && !read_word(&in, header) &&
            !in.failed)
            return true;
    }
    return false;
}

/* A count, a depth and that many addresses, leaf first. */
static struct pl_error *read_record(struct pl_gperftools *file, const struct header *header, bool *ended)
{
    struct pl_input *input = file->read->input;
    struct pl_cursor in = pl_cursor_over(pl_input_peek(input, 2 * header->word_size));
    uint64_t count = read_word(&in, header), depth = read_word(&in, header), address = 0;
    if (depth > PL_FORMAT_DEPTH_LIMIT)
        return pl_error_new(PL_ERR_CORRUPT,
                            "a stack is said to be %" PRIu64 " frames deep, and the limit is %d; "
                            "the file is damaged",
                            depth, PL_FORMAT_DEPTH_LIMIT);
    in.bytes = pl_input_peek(input, (2 + depth) * header->word_size);
    pl_held_begin(&file->samples);
    for (uint64_t i = 0; i < depth && !in.failed; i++) {
        address = read_word(&in, header);
        pl_buffer_add_varint(&file->samples.key, address - (i > 0));
    }
    *ended = in.failed || (!count && depth == 1 && !address);
    file->read->run.cut = in.failed;
    pl_input_consume(input, in.failed ? in.bytes.size : in.offset);
    if (*ended)
        return NULL;
    int64_t values[] = {0, (int64_t)count};
    if (__builtin_mul_overflow(count, header->period_us * 1000, &values[0]))
        return pl_error_new(PL_ERR_CORRUPT, "a time passes 2^63 nanoseconds, the limit");
    return pl_held_add(&file->samples, 0, values);
}

static bool could_be_handler(const struct pl_gperftools *file, uint64_t proc_addr)
{
    const struct pl_profile *profile = file->read->profile;
    uint32_t module = pl_gperftools_mapping_at(file, proc_addr).module;
    struct pl_bytes name = pl_text_basename(pl_profile_bytes(profile, profile->modules.items[module].path));
    return pl_bytes_starts_with(name, PL_LITERAL("libpthread")) ||
           pl_bytes_starts_with(name, PL_LITERAL("libprofiler")) ||
           pl_bytes_starts_with(name, PL_LITERAL("libtcmalloc_and_profiler"));
}

/* Old versions leave the signal handler's frames just above the leaf. Like pprof, we know them by their being in nearly
 * every stack. Unlike pprof, we also ask where they are, or a program with one hot function would lose its callers.
 * `*found` is 0 if there is none at this depth. */
static struct pl_error *find_handler(struct pl_gperftools *file, size_t depth, uint64_t *found)
{
    size_t count = pl_held_count(&file->samples), lead = 0, votes = 0;
    uint64_t leader = 0;
    for (size_t i = 0; i < 2 * count; i++) { /* Boyer and Moore's vote, and then a count. */
        struct pl_held_sample held;
        PL_TRY(pl_held_get(&file->samples, i % count, &file->stack, &held, NULL));
        uint64_t address = depth < file->stack.count ? file->stack.items[depth] : 0;
        if (i == count && !could_be_handler(file, leader))
            break;
        if (i < count && !lead)
            leader = address;
        lead += address == leader ? 1 : -1;
        votes += i >= count && address == leader;
    }
    *found = votes && votes >= count - count / STACKS_FOR_EACH_EXCEPTION ? leader : 0;
    return NULL;
}

static void drop_caller_at(pl_held_stack *stack, uint64_t proc_addr)
{
    if (proc_addr && stack->count > 1 && stack->items[1] == proc_addr)
        memmove(stack->items + 1, stack->items + 2, (--stack->count - 1) * sizeof(*stack->items));
}

static struct pl_error *add_samples(struct pl_gperftools *file)
{
    uint64_t handlers[HANDLER_FRAME_LIMIT] = {0};
    for (size_t i = 0; i < HANDLER_FRAME_LIMIT && (!i || handlers[i - 1]); i++)
        PL_TRY(find_handler(file, 1 + i, &handlers[i]));
    for (size_t i = 0; i < pl_held_count(&file->samples); i++) {
        struct pl_held_sample held;
        PL_TRY(pl_held_get(&file->samples, i, &file->stack, &held, NULL));
        for (size_t j = 0; j < HANDLER_FRAME_LIMIT; j++)
            drop_caller_at(&file->stack, handlers[j]);
        if (file->stack.count) /* The leaf may come twice: from the signal's context, and from the unwinder. */
            drop_caller_at(&file->stack, file->stack.items[0] - 1);
        PL_TRY(pl_gperftools_add_sample(file, held));
    }
    return NULL;
}

static struct pl_error *cpu_read(struct pl_read *read)
{
    struct header header;
    if (!parse_header(pl_input_peek(read->input, HEADER_WORDS * sizeof(uint64_t)), &header) || header.version)
        return pl_error_new(PL_ERR_UNSUPPORTED, "this is the Java form of gperftools' CPU profile; "
                                                "convert it with `pprof -proto`");
    pl_input_consume(read->input, HEADER_WORDS * header.word_size);
    read->run.rate_hz = (uint32_t)((1000000 + header.period_us / 2) / header.period_us);

    PL_AUTO_GPERFTOOLS file = {read};
    PL_TRY(pl_gperftools_add_metric(&file, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true));
    PL_TRY(pl_gperftools_add_metric(&file, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true));
    for (bool ended = false; !ended;) {
        uint64_t offset = pl_input_offset(read->input);
        struct pl_error *err = read_record(&file, &header, &ended);
        if (err)
            return pl_error_wrap(err, "offset %" PRIu64, offset);
    }
    PL_TRY(pl_held_finish(&file.samples));
    struct pl_lines lines;
    pl_lines_init(&lines, read->input);
    PL_TRY(pl_gperftools_read_mappings(&file, &lines));
    return add_samples(&file);
}

static bool cpu_matches(struct pl_bytes head)
{
    struct header header;
    return parse_header(head, &header);
}

const struct pl_format pl_format_gperftools_cpu = {
    .name = "gperftools-cpu",
    .has_file_offsets = true,
    .binary = true,
    .matches = cpu_matches,
    .read = cpu_read,
};
