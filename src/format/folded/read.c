/* Reading folded stacks. Threads turn frames into numbers of their own; the merge turns those into stacks. */
#include <inttypes.h>

#include "codec/blocks.h"
#include "format/folded/syntax.h"
#include "format/spellings.h"
#include "model/builder.h"

#define METRIC_BEFORE "before"

/* What a frame's text means in the profile. */
struct step {
    uint32_t frame, pid, tid, thread_name;
    bool inlined, truncates;
};

/* Where a line's first few frames lead. */
struct position {
    uint32_t stack, pid, thread;
    enum pl_stack_end end;
};

/* Lines are usually sorted, so most of a line's frames are those of the one before, and cost one comparison. */
struct entry {
    struct pl_folded_line line;
    uint32_t number;
    uint32_t shared, added; /* Frames. */
    bool unfinished;
};

struct worker {
    struct pl_spellings spellings;
    PL_VEC(struct step) steps; /* By spelling. */
    PL_VEC(struct entry) entries;
    PL_VEC(struct pl_bytes) pieces; /* The frames that the entries add, end to end. */
    pl_ids frames;                  /* Their spellings. */
    pl_ids ends;                    /* Where each frame of the last stack ends in its text. */
};

struct row {
    uint32_t stack, thread, end;
    uint32_t plus_one;
};

struct reader {
    struct pl_read *read;
    struct pl_folded_dialect dialect;
    uint32_t samples, before; /* Metrics. */
    /* Most stacks have one row, and new stacks come in order, so an array finds those without missing the cache. */
    pl_ids row_of_stack; /* Plus one. */
    PL_TABLE(struct row) other_rows;
    PL_VEC(struct position) path; /* Of the last stack, by depth. */
    uint64_t stacks;
    struct entry last; /* If it has no line end, it waits here until we know whether the input was cut. */
};

static size_t common_prefix(struct pl_bytes a, struct pl_bytes b)
{
    size_t size = PL_MIN(a.size, b.size), at = 0;
    while (at + 128 <= size && !memcmp(a.data + at, b.data + at, 128))
        at += 128;
    for (; at + 8 <= size; at += 8) {
        uint64_t difference = pl_bytes_uint_at(a, at, 8) ^ pl_bytes_uint_at(b, at, 8);
        if (difference)
            return at + (size_t)__builtin_ctzll(difference) / 8;
    }
    while (at < size && a.data[at] == b.data[at])
        at++;
    return at;
}

static void split_stack(struct worker *worker, struct entry *entry, struct pl_bytes previous)
{
    struct pl_bytes stack = entry->line.stack;
    pl_ids *ends = &worker->ends;
    size_t common = common_prefix(stack, previous);
    while (ends->count && ends->items[ends->count - 1] + 2 > common)
        ends->count--;
    entry->shared = (uint32_t)ends->count;
    for (size_t at = ends->count ? ends->items[ends->count - 1] + 1 : 0;
         at < stack.size && ends->count <= PL_FORMAT_DEPTH_LIMIT; entry->added++) {
        struct pl_bytes text = pl_bytes_skip(stack, at);
        text.size = pl_folded_frame_size(text);
        PL_VEC_PUSH(&worker->pieces, text);
        PL_VEC_PUSH(ends, (uint32_t)(at + text.size));
        at += text.size + 1;
    }
}

static void parse_block(const void *self, void *state, struct pl_block *block)
{
    const struct reader *reader = self;
    struct worker *worker = state;
    if (pl_spellings_trim(&worker->spellings))
        worker->steps.count = 0;
    worker->entries.count = worker->pieces.count = 0;
    struct pl_bytes previous = {0};
    for (struct pl_bytes text; pl_block_next(block, &text);) {
        struct entry entry = {pl_folded_parse_line(text, reader->dialect.differential), block->lines,
                              .unfinished = block->unfinished};
        if (entry.line.kind == PL_FOLDED_STACK) {
            split_stack(worker, &entry, previous);
            previous = entry.line.stack;
        }
        if (entry.line.kind != PL_FOLDED_COMMENT)
            PL_VEC_PUSH(&worker->entries, entry);
    }
    PL_VEC_RESERVE(&worker->frames, worker->pieces.count);
    pl_spellings_number(&worker->spellings, worker->pieces.items, worker->pieces.count, worker->frames.items);
}

static struct step step_for(struct reader *reader, struct pl_bytes spelling)
{
    struct pl_profile *profile = reader->read->profile;
    struct pl_folded_frame text = pl_folded_parse_frame(spelling, reader->dialect.naming);
    struct step step = {0,
                        text.pid,
                        text.tid,
                        pl_profile_add_bytes(profile, text.thread_name),
                        text.inlined,
                        pl_bytes_equal(spelling, PL_LITERAL(PL_NAME_TRUNCATED))};
    if (!text.name.size)
        return step;
    struct pl_bytes path = text.kernel && !text.module.size ? PL_LITERAL(PL_NAME_KERNEL) : text.module;
    struct pl_module row = {pl_profile_add_bytes(profile, path), 0, text.kernel ? PL_MODULE_KERNEL : PL_MODULE_USER};
    uint32_t module = path.size ? pl_profile_add_module(profile, row) : 0;
    uint32_t file = pl_profile_add_bytes(profile, text.file);
    uint32_t function = pl_profile_add_function(
        profile, (struct pl_function){pl_profile_add_bytes(profile, text.name), module, file, text.line});
    uint32_t site = pl_profile_add_site(profile, (struct pl_site){function, file, text.line});
    step.frame = pl_profile_add_frame(profile, (struct pl_frame){0, module, site});
    return step;
}

/* The same stack, with the code of `frame` inlined into its last frame. */
static uint32_t add_inlined(struct pl_profile *profile, uint32_t stack, uint32_t frame)
{
    struct pl_stack top = profile->stacks.items[stack];
    struct pl_frame host = profile->frames.items[top.frame];
    struct pl_site site = profile->sites.items[profile->frames.items[frame].site];
    site.inlined_into = host.site;
    host.site = pl_profile_add_site(profile, site);
    return pl_profile_add_stack(profile, top.parent, pl_profile_add_frame(profile, host));
}

static struct position take_step(struct pl_profile *profile, struct position at, const struct step *step)
{
    at.pid = step->pid ? step->pid : at.pid;
    if (step->tid)
        at.thread = pl_profile_add_thread(profile, (struct pl_thread){at.pid, step->tid, step->thread_name});
    if (step->truncates && !at.stack)
        at.end = PL_END_UNSTATED;
    else if (step->frame && step->inlined && at.stack)
        at.stack = add_inlined(profile, at.stack, step->frame);
    else if (step->frame)
        at.stack = pl_profile_add_stack(profile, at.stack, step->frame);
    return at;
}

static void follow(struct reader *reader, struct worker *worker, const struct entry *entry, size_t first_frame)
{
    PL_VEC_RESERVE(&reader->path, (size_t)entry->shared + entry->added + 1);
    reader->path.count = entry->shared + 1;
    struct position at = reader->path.items[entry->shared];
    for (size_t i = 0; i < entry->added; i++) {
        uint32_t spelling = worker->frames.items[first_frame + i];
        while (spelling >= worker->steps.count)
            PL_VEC_PUSH(&worker->steps, step_for(reader, pl_spellings_get(&worker->spellings, worker->steps.count)));
        at = take_step(reader->read->profile, at, &worker->steps.items[spelling]);
        reader->path.items[reader->path.count++] = at;
    }
}

/* Equal stacks share a row, so memory follows the distinct stacks. */
static size_t row_for(struct reader *reader, struct position at)
{
    struct pl_profile *profile = reader->read->profile;
    if (at.stack >= reader->row_of_stack.count)
        PL_VEC_RESIZE(&reader->row_of_stack, profile->stacks.count);
    uint32_t *row = &reader->row_of_stack.items[at.stack];
    if (*row && (profile->samples.thread[*row - 1] != at.thread || profile->samples.end[*row - 1] != at.end)) {
        struct row key = {at.stack, at.thread, at.end};
        uint32_t id = PL_TABLE_INTERN_KEY(&reader->other_rows, key, offsetof(struct row, plus_one));
        row = &reader->other_rows.items[id].plus_one;
    }
    if (!*row)
        *row = (uint32_t)pl_profile_add_sample(profile, (struct pl_sample){0, at.thread, at.stack, 0, at.end}) + 1;
    return *row - 1;
}

static struct pl_error *count_path(struct reader *reader, const struct pl_folded_line *line)
{
    struct pl_profile *profile = reader->read->profile;
    size_t row = row_for(reader, reader->path.items[reader->path.count - 1]);
    reader->stacks++;
    if (reader->dialect.differential)
        PL_TRY(pl_profile_add_value(profile, row, reader->before, line->before.value, line->before.decimals));
    return pl_profile_add_value(profile, row, reader->samples, line->count.value, line->count.decimals);
}

static struct pl_error *merge_block(void *self, void *state, uint64_t lines_before)
{
    struct reader *reader = self;
    struct worker *worker = state;
    size_t first_frame = 0;
    for (size_t i = 0; i < worker->entries.count; i++) {
        const struct entry *entry = &worker->entries.items[i];
        uint64_t number = lines_before + entry->number;
        if (entry->line.kind == PL_FOLDED_TOO_LARGE)
            return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 ": the count passes 2^63, the limit", number);
        if (entry->line.kind == PL_FOLDED_UNREADABLE) {
            pl_read_skip_line(reader->read, number);
            reader->read->run.cut |= entry->unfinished;
            continue;
        }
        if (entry->shared + entry->added > PL_FORMAT_DEPTH_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "line %" PRIu64 ": a stack is more than %d frames deep, the limit",
                                number, PL_FORMAT_DEPTH_LIMIT);
        follow(reader, worker, entry, first_frame);
        first_frame += entry->added;
        if (entry->unfinished) {
            reader->last = *entry;
            break;
        }
        struct pl_error *err = count_path(reader, &entry->line);
        if (err)
            return pl_error_wrap(err, "line %" PRIu64, number);
    }
    return NULL;
}

static void worker_fini(void *state)
{
    struct worker *worker = state;
    pl_spellings_fini(&worker->spellings);
    free(worker->steps.items);
    free(worker->entries.items);
    free(worker->pieces.items);
    pl_ids_fini(&worker->frames);
    pl_ids_fini(&worker->ends);
}

static struct pl_error *read_stacks(struct reader *reader)
{
    struct pl_read *read = reader->read;
    PL_TRY(pl_profile_add_metric(read->profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &reader->samples));
    if (reader->dialect.differential) {
        PL_TRY(pl_profile_add_metric(read->profile, METRIC_BEFORE, PL_UNIT_COUNT, true, &reader->before));
        pl_log(read->options->log, PL_LOG_WARNING,
               "%s has two counts a line: \"" PL_METRIC_SAMPLES
               "\" is the second; for the first, use --metric " METRIC_BEFORE,
               pl_input_name(read->input));
    }
    PL_VEC_RESIZE(&reader->path, 1);
    PL_TRY(pl_blocks_run(read->input,
                         &(struct pl_block_job){reader, sizeof(struct worker), parse_block, merge_block, worker_fini}));
    if (reader->last.unfinished && !pl_input_is_cut(read->input))
        PL_TRY(count_path(reader, &reader->last.line));
    if (read->skipped_lines > reader->stacks * 2 + 100 || !reader->stacks)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "line %" PRIu64 ": not a profile; expected folded stacks such as \"main;work 12\"",
                            PL_MAX(read->first_skipped_line, UINT64_C(1)));
    return NULL;
}

static struct pl_error *folded_read(struct pl_read *read)
{
    struct reader reader = {.read = read};
    struct pl_bytes head = pl_format_head(read->input);
    pl_folded_judge(head, head.size < PL_FORMAT_HEAD_SIZE, &reader.dialect);
    struct pl_error *err = read_stacks(&reader);
    pl_ids_fini(&reader.row_of_stack);
    PL_TABLE_FINI(&reader.other_rows);
    free(reader.path.items);
    return err;
}

static bool folded_matches(struct pl_bytes head)
{
    struct pl_folded_dialect dialect;
    return pl_folded_judge(head, head.size < PL_FORMAT_HEAD_SIZE, &dialect);
}

const struct pl_format pl_format_folded = {
    .name = "folded",
    .matches = folded_matches,
    .read = folded_read,
    .write = pl_folded_write,
};
