/* gmon.out, which a program built with -pg writes as it exits. The layout is that of <sys/gmon_out.h>, in the word size
 * and byte order of the program, whose symbols also give the addresses their names. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "binary/elf.h"
#include "format/format.h"
#include "format/gprof/arcs.h"
#include "model/builder.h"
#include "symbol/module_symbols.h"

enum {
    HEADER_SIZE = 20,
    RECORD_SIZE_LIMIT = 41, /* A histogram's header, with its tag. */
    STEP = 2,               /* gprof divides bins among functions in steps of this many bytes. */
    STEPS_LIMIT = 64
};

enum tag {
    HISTOGRAM,
    ARC,
    BLOCK_COUNTS
};

struct named_address {
    uint64_t elf_addr;
    uint32_t site;
    bool has_symbol;
};

struct reader {
    struct pl_read *read;
    const struct pl_elf *elf;
    struct pl_module_symbols *symbols;
    struct pl_symbol_answer answer;
    uint32_t module;
    size_t word_size;
    bool big_endian;
    PL_TABLE(struct named_address) addresses;
    PL_TABLE(struct pl_edge) edges; /* One for each of the run's arcs. */
    pl_ids time_of_site;            /* An index into the run's times, plus one. */
    struct pl_gprof_run run;
};

static uint64_t take_uint(const struct reader *reader, struct pl_cursor *in, size_t width)
{
    uint64_t value = pl_cursor_uint(in, width);
    return reader->big_endian ? __builtin_bswap64(value) >> (64 - 8 * width) : value;
}

/* Calls are counted between real functions, so inlined code goes by the line that it was inlined at. */
static struct named_address name_address(struct reader *reader, uint64_t elf_addr)
{
    struct named_address named = {elf_addr};
    uint32_t id = PL_TABLE_INTERN_KEY(&reader->addresses, named, sizeof(elf_addr));
    if (reader->addresses.items[id].site)
        return reader->addresses.items[id];
    pl_source_frames *frames = &reader->answer.frames;
    pl_module_symbols_find(reader->symbols, elf_addr, &reader->answer);
    frames->items[0] = frames->items[frames->count - 1];
    frames->count = 1;
    named.has_symbol = frames->items[0].name;
    named.site = pl_symbol_answer_add(&reader->answer, reader->read->profile, reader->module);
    return reader->addresses.items[id] = named;
}

static void add_time(struct reader *reader, uint32_t site, double ns)
{
    if (site >= reader->time_of_site.count)
        PL_VEC_RESIZE(&reader->time_of_site, site + 1);
    uint32_t *time = &reader->time_of_site.items[site];
    if (!*time)
        *time = (uint32_t)PL_VEC_PUSH(&reader->run.times, (struct pl_gprof_time){site}) + 1;
    reader->run.times.items[*time - 1].ns += ns;
}

/* A bin's samples are dealt out whole among its addresses, except for padding between functions. */
static void add_bin(struct reader *reader, uint64_t start, uint64_t steps, uint64_t samples)
{
    uint32_t sites[STEPS_LIMIT];
    size_t count = 0;
    uint64_t stride = steps / STEPS_LIMIT + 1;
    for (uint64_t step = 0; step < steps; step += stride) {
        struct named_address named = name_address(reader, start + step * STEP);
        if (named.has_symbol)
            sites[count++] = named.site;
    }
    if (!count)
        sites[count++] = name_address(reader, start).site;
    for (size_t i = 0; i < count && i < samples; i++) {
        uint64_t share = (samples - i + count - 1) / count;
        add_time(reader, sites[i], (double)share * reader->run.period_ns);
    }
}

/* The file has no build id, but its histogram ends where the program's code does, rounded up to a bin. */
static void check_program(const struct reader *reader, uint64_t high)
{
    enum {
        ROUNDING = 16
    };
    struct pl_elf_part last = pl_elf_section(reader->elf, ".fini");
    uint64_t end = last.elf_addr + last.bytes.size;
    /* Only GNU ld puts nothing after .fini; with other linkers, the code ends with its segment. */
    struct pl_elf_part code = pl_elf_segment(reader->elf, PT_LOAD, PF_X, 0);
    if (high - end >= ROUNDING && high - (code.elf_addr + code.bytes.size) >= ROUNDING)
        pl_log(reader->read->options->log, PL_LOG_WARNING,
               "%s doesn't seem to be from %s, as its code ends elsewhere; if that was rebuilt, the names are wrong",
               pl_input_name(reader->read->input), reader->read->options->exe);
}

static struct pl_error *read_histogram(struct reader *reader, struct pl_cursor *in)
{
    struct pl_input *input = reader->read->input;
    uint64_t low = take_uint(reader, in, reader->word_size), high = take_uint(reader, in, reader->word_size);
    uint64_t bins = take_uint(reader, in, 4), rate_hz = take_uint(reader, in, 4);
    struct pl_bytes dimension = pl_cursor_bytes(in, 16);
    if (in->failed)
        return NULL;
    if (high < low || high - low > INT64_MAX || !rate_hz)
        return pl_error_new(PL_ERR_CORRUPT, "a histogram has an impossible range or rate");
    if (!pl_bytes_starts_with(dimension, PL_LITERAL("seconds")))
        return pl_error_new(PL_ERR_UNSUPPORTED, "a histogram counts something other than seconds");
    if (reader->read->run.rate_hz && reader->read->run.rate_hz != rate_hz)
        return pl_error_new(PL_ERR_CORRUPT, "the histograms have different rates");
    if (!reader->read->run.rate_hz)
        check_program(reader, high);
    reader->read->run.rate_hz = (uint32_t)rate_hz;
    reader->run.period_ns = 1e9 / (double)rate_hz;

    unsigned __int128 steps = (high - low) / STEP;
    for (uint64_t bin = 0; bin < bins && !in->failed; bin++) {
        if (pl_cursor_left(in) < 2) {
            pl_input_consume(input, in->offset);
            *in = pl_cursor_over(pl_input_peek(input, 2));
        }
        uint64_t samples = take_uint(reader, in, 2);
        if (!samples)
            continue;
        uint64_t first = (uint64_t)(steps * bin / bins), end = (uint64_t)(steps * (bin + 1) / bins);
        add_bin(reader, low + first * STEP, end - first, samples);
    }
    return NULL;
}

static void read_arc(struct reader *reader, struct pl_cursor *in)
{
    uint64_t from = take_uint(reader, in, reader->word_size), to = take_uint(reader, in, reader->word_size);
    uint64_t calls = take_uint(reader, in, 4);
    if (in->failed)
        return;
    struct pl_edge edge = {from ? name_address(reader, from).site : 0, name_address(reader, to).site};
    uint32_t id = PL_TABLE_INTERN(&reader->edges, edge);
    if (id == reader->run.arcs.count)
        PL_VEC_PUSH(&reader->run.arcs, (struct pl_gprof_arc){edge});
    reader->run.arcs.items[id].edge.calls += calls;
}

/* Only compilers older than GCC 3.3 count basic blocks. */
static void skip_block_counts(struct reader *reader, struct pl_cursor *in)
{
    for (uint64_t left = take_uint(reader, in, 4); left && !in->failed; left--) {
        pl_input_consume(reader->read->input, in->offset);
        *in = pl_cursor_over(pl_input_peek(reader->read->input, 2 * reader->word_size));
        pl_cursor_bytes(in, 2 * reader->word_size);
    }
}

static struct pl_error *read_record(struct reader *reader, struct pl_cursor *in)
{
    uint64_t tag = pl_cursor_uint(in, 1);
    if (tag == HISTOGRAM)
        return read_histogram(reader, in);
    if (tag == ARC)
        read_arc(reader, in);
    else if (tag == BLOCK_COUNTS)
        skip_block_counts(reader, in);
    else
        return pl_error_new(PL_ERR_CORRUPT, "a record of unknown kind %" PRIu64, tag);
    return NULL;
}

static struct pl_error *read_records(struct reader *reader)
{
    struct pl_input *input = reader->read->input;
    struct pl_cursor in = pl_cursor_over(pl_input_peek(input, HEADER_SIZE));
    pl_cursor_bytes(&in, HEADER_SIZE);
    while (!in.failed) {
        pl_input_consume(input, in.offset);
        uint64_t offset = pl_input_offset(input);
        in = pl_cursor_over(pl_input_peek(input, RECORD_SIZE_LIMIT));
        if (!in.bytes.size)
            break;
        struct pl_error *err = read_record(reader, &in);
        if (err)
            return pl_error_advise(pl_error_wrap(err, "offset %" PRIu64, offset), "check that %s wrote it",
                                   reader->read->options->exe);
    }
    reader->read->run.cut = in.failed;
    return pl_gprof_run_add(&reader->run, reader->read->profile);
}

static int open_debug_file(void *self, unsigned view, const char *path)
{
    (void)self, (void)view;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int download_nothing(void *self, struct pl_bytes build_id)
{
    (void)self, (void)build_id;
    return -1;
}

static struct pl_error *open_program(struct reader *reader)
{
    static const char *const usual_folders[] = {"/usr/lib/debug", NULL};
    const struct pl_read_options *options = reader->read->options;
    struct pl_profile *profile = reader->read->profile;
    if (!options->exe)
        return pl_error_new(PL_ERR_USAGE, "gprof's data holds only addresses; name the program that wrote it, with "
                                          "--exe PROGRAM");
    PL_AUTO_FREE char *path = realpath(options->exe, NULL);
    int fd = path ? open_debug_file(NULL, 0, path) : -1;
    if (fd < 0)
        return pl_error_system(errno, "--exe %s", options->exe);
    struct pl_elf *elf = pl_elf_adopt(fd);
    if (!elf)
        return pl_error_new(PL_ERR_UNSUPPORTED, "--exe %s: not an ELF file; name the program that was built with -pg",
                            options->exe);

    reader->elf = elf;
    reader->word_size = pl_bytes_uint_at(pl_elf_image(elf), EI_CLASS, 1) == ELFCLASS32 ? 4 : 8;
    reader->big_endian = pl_bytes_uint_at(pl_elf_image(elf), EI_DATA, 1) == ELFDATA2MSB;
    PL_AUTO_BUFFER build_id = {0};
    pl_buffer_add_hex(&build_id, pl_elf_build_id(elf));
    struct pl_module module = {pl_profile_add_text(profile, path),
                               pl_profile_add_bytes(profile, pl_buffer_bytes(&build_id))};
    reader->module = pl_profile_add_module(profile, module);
    struct pl_debug_search search = {path, options->debug_folders ? options->debug_folders : usual_folders, 1,
                                     open_debug_file, download_nothing};
    reader->symbols = pl_module_symbols_open(elf, &search, options->log);
    return NULL;
}

static struct pl_error *gmon_read(struct pl_read *read)
{
    struct reader reader = {.read = read};
    PL_TRY(open_program(&reader));
    struct pl_error *err = read_records(&reader);
    pl_module_symbols_close(reader.symbols);
    free(reader.answer.frames.items);
    PL_TABLE_FINI(&reader.addresses);
    PL_TABLE_FINI(&reader.edges);
    pl_ids_fini(&reader.time_of_site);
    pl_gprof_run_fini(&reader.run);
    return err;
}

static bool gmon_matches(struct pl_bytes head)
{
    return pl_bytes_starts_with(head, PL_LITERAL("gmon\1\0\0\0")) ||
           pl_bytes_starts_with(head, PL_LITERAL("gmon\0\0\0\1"));
}

const struct pl_format pl_format_gmon = {
    .name = "gmon",
    .binary = true,
    .matches = gmon_matches,
    .read = gmon_read,
};
