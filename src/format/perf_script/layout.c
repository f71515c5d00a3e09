#include "format/perf_script/syntax.h"

#include "codec/blocks.h"
#include "codec/words.h"

enum {
    TITLE_LINES = 20
};

/* Most lines: a tab, then an address that ends in a fixed column. */
static bool is_padded_frame(struct pl_bytes line)
{
    size_t end = PL_SCRIPT_ADDRESS_WIDTH;
    uint64_t digit;
    return line.size >= end && line.data[0] == '\t' && line.data[1] != '\t' &&
           (line.size == end || line.data[end] == ' ') && pl_words_hex(pl_bytes_of(line.data + end - 1, 1), &digit);
}

static bool is_source(struct pl_bytes line)
{
    return line.size > 2 && line.data[0] == ' ' && line.data[1] == ' ' && line.data[2] != ' ' &&
           pl_script_parse_source(line, &(struct pl_script_source){0});
}

/* Registers, instructions, branch stacks, counts and source code. */
static bool is_trailer(struct pl_bytes line)
{
    static const char *const starts[] = {"ABI:", "ilen:", "insn:", "IPC:", "0x", "|", "metric:"};
    for (size_t i = 0; i < PL_COUNT(starts); i++) {
        if (pl_bytes_starts_with(line, pl_bytes_text(starts[i])))
            return true;
    }
    return false;
}

enum pl_script_line pl_script_classify(struct pl_bytes line, const struct pl_script_layout *layout,
                                       struct pl_script_heading *heading)
{
    if (is_padded_frame(line))
        return PL_SCRIPT_FRAME;
    struct pl_bytes text = pl_words_trim(line), rest = text;
    if (!text.size)
        return PL_SCRIPT_GAP;
    bool is_comment = text.data[0] == '#';
    if ((is_comment && (text.size == 1 || text.data[1] == ' ')) ||
        pl_words_contain(text, PL_LITERAL(PL_SCRIPT_RECORD_PREFIX)))
        return PL_SCRIPT_NOTE;
    bool is_anchored = layout->anchor != PL_SCRIPT_BY_WIDTH;
    uint64_t address;
    bool has_address = pl_words_hex(pl_words_take_first(&rest), &address);
    if (layout->anchor != PL_SCRIPT_BY_TIME && is_source(line))
        return PL_SCRIPT_SOURCE;
    if (!is_anchored && has_address && line.data[0] == '\t')
        return PL_SCRIPT_FRAME;
    if ((layout->anchor == PL_SCRIPT_BY_TIME || !is_trailer(text)) && pl_script_parse_heading(line, layout, heading) &&
        (heading->has_time || (heading->has_tid == layout->has_tid && (heading->command.size || !layout->has_command))))
        return PL_SCRIPT_HEADING;
    if (is_source(line))
        return PL_SCRIPT_SOURCE;
    if (has_address && is_anchored && (pl_is_blank(line.data[0]) || pl_bytes_ends_with(text, PL_LITERAL(")"))))
        return PL_SCRIPT_FRAME;
    return is_trailer(text) ? PL_SCRIPT_GAP : is_comment ? PL_SCRIPT_NOTE : PL_SCRIPT_UNREADABLE;
}

struct census {
    size_t headings, with_tid, with_command;
    size_t frames, records, others;
};

/* The less a heading has to know it by, the more we ask of the frames. */
static bool is_surely_frame(struct pl_bytes line, enum pl_script_anchor anchor)
{
    struct pl_script_frame frame;
    return pl_script_parse_frame(line, &frame) &&
           (is_padded_frame(line) || (anchor != PL_SCRIPT_BY_WIDTH && (frame.module.size || frame.inlined)));
}

static bool is_surely_heading(struct pl_bytes line, struct pl_bytes next, enum pl_script_anchor anchor,
                              struct pl_script_heading *heading)
{
    if (is_padded_frame(line) || !pl_script_parse_heading(line, &(struct pl_script_layout){anchor, true}, heading))
        return false;
    uint64_t number; /* Listings such as readelf's number their rows, and go on with an address. */
    if (pl_words_hex(heading->event, &number))
        return false;
    if (heading->has_time)
        return heading->event.size || heading->frame.size || heading->cpu.size || is_surely_frame(next, anchor) ||
               (heading->has_tid && pl_bytes_ends_with(line, PL_LITERAL(": ")));
    /* A symbol may end with a colon, as V8's "RegExp:" does. */
    if (anchor == PL_SCRIPT_BY_EVENT && !heading->frame.size && is_surely_frame(line, anchor))
        return false;
    if (heading->frame.size)
        return anchor == PL_SCRIPT_BY_EVENT || line.data[0] == ' ' || heading->has_tid || heading->has_period;
    bool is_tracepoint = pl_words_contain(heading->event, PL_LITERAL(":")) && line.data[0] == ' ';
    return is_surely_frame(next, anchor) ||
           (heading->event.size && heading->has_tid && (is_tracepoint || pl_bytes_ends_with(line, PL_LITERAL(": "))));
}

static struct census take_census(struct pl_bytes head, enum pl_script_anchor anchor)
{
    struct census census = {0};
    struct pl_block block = pl_block_of(head);
    for (struct pl_bytes line; pl_block_next(&block, &line);) {
        struct pl_block ahead = block;
        struct pl_bytes text = pl_words_trim(line), next = {0};
        pl_block_next(&ahead, &next);
        struct pl_script_heading heading;
        if (pl_words_contain(text, PL_LITERAL(": " PL_SCRIPT_RECORD_PREFIX)) ||
            pl_bytes_starts_with(text, PL_LITERAL("# perf version :"))) {
            census.records++;
        } else if (!text.size || text.data[0] == '#' || is_source(line) || is_trailer(text)) {
            continue;
        } else if (is_surely_heading(line, next, anchor, &heading)) {
            census.headings++;
            census.with_tid += heading.has_tid;
            census.with_command += heading.command.size > 0;
        } else if (is_surely_frame(line, anchor)) {
            census.frames++;
        } else {
            census.others++;
        }
    }
    return census;
}

bool pl_script_judge(struct pl_bytes head, struct pl_script_layout *layout)
{
    struct census census;
    for (enum pl_script_anchor anchor = PL_SCRIPT_BY_TIME; anchor <= PL_SCRIPT_BY_WIDTH; anchor++) {
        census = take_census(head, anchor);
        size_t understood = census.headings + census.frames, titles = anchor == PL_SCRIPT_BY_TIME ? TITLE_LINES : 0;
        if (!(anchor == PL_SCRIPT_BY_WIDTH ? understood : census.headings) || census.others > understood + titles)
            continue;
        /* A damaged heading must not decide for the rest. */
        size_t most = census.headings * 3 / 4;
        *layout =
            (struct pl_script_layout){anchor, census.with_tid > most, census.with_command > most, census.headings};
        return true;
    }
    /* A long header, or a machine's mappings, can fill the head. The usual fields are then the best guess. */
    *layout = (struct pl_script_layout){PL_SCRIPT_BY_TIME, true, true, true};
    return census.records > census.others;
}
