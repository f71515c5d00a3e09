/* Reading `perf script`. Threads sort the lines by kind, parse the headings and number the distinct frames. The merge
 * strings those into samples, so a block may end anywhere in one. */
#include <inttypes.h>

#include "codec/blocks.h"
#include "codec/words.h"
#include "format/format.h"
#include "format/perf_script/samples.h"
#include "format/spellings.h"

/* A distinct text is parsed once, by the first merge that meets it. */
struct meaning {
    enum {
        NOT_PARSED,
        AS_FRAME,
        AS_FRAME_IN_MODULE,
        AS_SOURCE
    } state;
    struct pl_script_call call;
};

struct worker {
    struct pl_spellings spellings;
    PL_VEC(struct meaning) meanings;   /* By spelling. */
    PL_VEC(enum pl_script_line) kinds; /* By line, as are the next two. */
    PL_VEC(struct pl_bytes) pieces;    /* Its frame or source line, if it has one. */
    pl_ids numbers;                    /* That piece's spelling. */
    PL_VEC(struct pl_script_heading) headings;
    PL_VEC(struct pl_bytes) notes;
    bool unfinished;
};

struct reader {
    struct pl_read *read;
    struct pl_script_layout layout;
    struct pl_script_samples samples;

    bool is_open;
    struct pl_script_sample sample;
    uint64_t sample_line;
    size_t chain_length; /* Of the open sample. A frame in its heading isn't counted. */
    bool last_had_chain;
    bool had_module, has_module; /* Of the last two frames. */
};

static void parse_block(const void *self, void *state, struct pl_block *block)
{
    const struct reader *reader = self;
    struct worker *worker = state;
    if (pl_spellings_trim(&worker->spellings))
        worker->meanings.count = 0;
    worker->kinds.count = worker->pieces.count = worker->headings.count = worker->notes.count = 0;
    for (struct pl_bytes line; pl_block_next(block, &line);) {
        struct pl_script_heading heading;
        enum pl_script_line kind = pl_script_classify(line, &reader->layout, &heading);
        if (kind == PL_SCRIPT_HEADING)
            PL_VEC_PUSH(&worker->headings, heading);
        else if (kind == PL_SCRIPT_NOTE)
            PL_VEC_PUSH(&worker->notes, line);
        else if (kind == PL_SCRIPT_GAP && block->unfinished && line.data[0] == '\t')
            kind = PL_SCRIPT_UNREADABLE; /* It was cut in a frame's padding. */
        line.size = kind == PL_SCRIPT_FRAME || kind == PL_SCRIPT_SOURCE ? line.size : 0;
        PL_VEC_PUSH(&worker->kinds, kind);
        PL_VEC_PUSH(&worker->pieces, kind == PL_SCRIPT_HEADING ? heading.frame : line);
    }
    PL_VEC_RESERVE(&worker->numbers, worker->pieces.count);
    pl_spellings_number(&worker->spellings, worker->pieces.items, worker->pieces.count, worker->numbers.items);
    PL_VEC_RESIZE(&worker->meanings, pl_spellings_count(&worker->spellings));
    worker->unfinished = block->unfinished;
}

static struct pl_error *close_sample(struct reader *reader)
{
    if (!reader->is_open)
        return NULL;
    reader->is_open = false;
    reader->last_had_chain = reader->chain_length;
    struct pl_error *err = pl_script_add_sample(&reader->samples, reader->sample);
    return err ? pl_error_wrap(err, "line %" PRIu64, reader->sample_line) : NULL;
}

static void open_sample(struct reader *reader, const struct pl_script_heading *heading, uint64_t number)
{
    reader->is_open = true;
    reader->sample = pl_script_begin_sample(&reader->samples, heading);
    reader->sample_line = number;
    reader->samples.calls.count = reader->chain_length = 0;
}

/* NULL if the text is no frame. */
static const struct pl_script_call *call_for(struct reader *reader, struct worker *worker, uint32_t spelling)
{
    struct meaning *meaning = &worker->meanings.items[spelling];
    if (meaning->state == NOT_PARSED || meaning->state == AS_SOURCE) {
        struct pl_script_frame frame;
        if (!pl_script_parse_frame(pl_spellings_get(&worker->spellings, spelling), &frame))
            return NULL;
        *meaning = (struct meaning){frame.module.size ? AS_FRAME_IN_MODULE : AS_FRAME,
                                    pl_script_add_call(reader->read->profile, &frame)};
    }
    reader->had_module = reader->has_module;
    reader->has_module = meaning->state == AS_FRAME_IN_MODULE || meaning->call.inlined;
    return &meaning->call;
}

static bool take_frame(struct reader *reader, struct worker *worker, uint32_t spelling, uint64_t number)
{
    const struct pl_script_call *call = call_for(reader, worker, spelling);
    if (!call || (!reader->is_open && reader->layout.has_headings))
        return false;
    if (!reader->is_open)
        open_sample(reader, &(struct pl_script_heading){0}, number);
    /* Where a chain follows, what looked like a frame in the heading was a data address. */
    reader->samples.calls.count = reader->chain_length++;
    PL_VEC_PUSH(&reader->samples.calls, *call);
    return true;
}

static bool take_source(struct reader *reader, struct worker *worker, uint32_t spelling)
{
    if (!reader->is_open || !reader->samples.calls.count)
        return false;
    struct meaning *meaning = &worker->meanings.items[spelling];
    if (meaning->state != AS_SOURCE) {
        struct pl_script_source source;
        pl_script_parse_source(pl_spellings_get(&worker->spellings, spelling), &source);
        uint32_t file = pl_profile_add_bytes(reader->read->profile, source.file);
        *meaning = (struct meaning){AS_SOURCE, {.file = file, .line = source.line, .inlined = source.inlined}};
    }
    struct pl_script_call *call = &reader->samples.calls.items[reader->samples.calls.count - 1];
    call->file = meaning->call.file;
    call->line = meaning->call.line;
    call->inlined |= meaning->call.inlined;
    return true;
}

static bool number_after(struct pl_bytes line, struct pl_bytes mark, uint64_t *number)
{
    struct pl_bytes before, after;
    if (!pl_words_split(line, mark, &before, &after))
        return false;
    struct pl_bytes word = pl_words_take_first(&after);
    pl_words_drop_suffix(&word, PL_LITERAL(","));
    return pl_words_decimal(word, number);
}

/* What --header and --show-lost-events print. */
static void take_note(struct pl_read *read, struct pl_bytes line)
{
    uint64_t number;
    if (pl_words_drop_prefix(&line, PL_LITERAL("# cmdline :")))
        read->run.command = pl_profile_add_bytes(read->profile, pl_words_trim(line));
    else if (number_after(line, PL_LITERAL(PL_SCRIPT_RECORD_PREFIX "LOST lost "), &number))
        read->run.lost += number;
    else if (!read->run.rate_hz && pl_words_contain(line, PL_LITERAL(", freq = 1")) &&
             number_after(line, PL_LITERAL("sample_freq } = "), &number) && number <= UINT32_MAX)
        read->run.rate_hz = (uint32_t)number;
}

static struct pl_error *take_heading(struct reader *reader, struct worker *worker,
                                     const struct pl_script_heading *heading, uint32_t spelling, uint64_t number)
{
    PL_TRY(close_sample(reader));
    open_sample(reader, heading, number);
    const struct pl_script_call *call = spelling ? call_for(reader, worker, spelling) : NULL;
    if (call)
        PL_VEC_PUSH(&reader->samples.calls, *call);
    return NULL;
}

/* A last line without a line end is often whole. It isn't if it lacks what its neighbours have. */
static bool looks_cut(const struct reader *reader, enum pl_script_line kind)
{
    if (kind == PL_SCRIPT_HEADING && !reader->samples.calls.count)
        return reader->last_had_chain || reader->has_module;
    return (kind == PL_SCRIPT_HEADING || kind == PL_SCRIPT_FRAME) && reader->had_module && !reader->has_module;
}

static struct pl_error *merge_block(void *self, void *state, uint64_t lines_before)
{
    struct reader *reader = self;
    struct worker *worker = state;
    bool taken = true;
    for (size_t i = 0, headings = 0, notes = 0; i < worker->kinds.count; i++) {
        enum pl_script_line kind = worker->kinds.items[i];
        uint32_t spelling = worker->numbers.items[i];
        uint64_t number = lines_before + i + 1;
        taken = kind != PL_SCRIPT_UNREADABLE;
        if (kind == PL_SCRIPT_FRAME)
            taken = take_frame(reader, worker, spelling, number);
        else if (kind == PL_SCRIPT_SOURCE)
            taken = take_source(reader, worker, spelling);
        else if (kind == PL_SCRIPT_HEADING)
            PL_TRY(take_heading(reader, worker, &worker->headings.items[headings++], spelling, number));
        else if (kind == PL_SCRIPT_NOTE)
            take_note(reader->read, worker->notes.items[notes++]);
        else if (kind == PL_SCRIPT_GAP)
            PL_TRY(close_sample(reader));
        if (!taken)
            pl_read_skip_line(reader->read, number);
        if (reader->chain_length > PL_FORMAT_DEPTH_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "line %" PRIu64 ": a stack is more than %d frames deep, the limit",
                                reader->sample_line, PL_FORMAT_DEPTH_LIMIT);
    }
    if (worker->unfinished)
        reader->read->run.cut |= !taken || looks_cut(reader, worker->kinds.items[worker->kinds.count - 1]);
    return NULL;
}

static void worker_fini(void *state)
{
    struct worker *worker = state;
    pl_spellings_fini(&worker->spellings);
    free(worker->meanings.items);
    free(worker->kinds.items);
    free(worker->pieces.items);
    pl_ids_fini(&worker->numbers);
    free(worker->headings.items);
    free(worker->notes.items);
}

static struct pl_error *read_samples(struct reader *reader)
{
    struct pl_read *read = reader->read;
    PL_TRY(pl_blocks_run(read->input,
                         &(struct pl_block_job){reader, sizeof(struct worker), parse_block, merge_block, worker_fini}));
    if (!read->run.cut && !pl_input_is_cut(read->input)) /* Otherwise its outer frames may be missing. */
        PL_TRY(close_sample(reader));
    read->run.duration_ns = reader->samples.duration_ns;
    if (!reader->samples.count)
        return pl_error_new(PL_ERR_CORRUPT, "this output of `perf script` has no whole sample; "
                                            "see whether `perf report` finds any in the recording");
    return NULL;
}

static struct pl_error *script_read(struct pl_read *read)
{
    struct reader reader = {.read = read, .samples.tally.profile = read->profile};
    pl_script_judge(pl_format_head(read->input), &reader.layout);
    struct pl_error *err = read_samples(&reader);
    pl_script_samples_close(&reader.samples);
    return err;
}

static bool script_matches(struct pl_bytes head)
{
    struct pl_script_layout layout;
    return pl_script_judge(head, &layout);
}

const struct pl_format pl_format_perf_script = {
    .name = "perf-script",
    .matches = script_matches,
    .read = script_read,
};
