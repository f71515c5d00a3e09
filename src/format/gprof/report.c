/* The text that gprof prints: a flat profile and a call graph, in either order, each between paragraphs of explanation.
 * GNU's layout and BSD's differ only in their headings. */
#include <ctype.h>
#include <inttypes.h>

#include "codec/blocks.h"
#include "codec/lines.h"
#include "codec/words.h"
#include "format/format.h"
#include "format/gprof/arcs.h"
#include "model/builder.h"

enum section {
    PROSE,
    FLAT,
    GRAPH
};

/* A function of the call graph. Static functions may share a name, so it goes by its index. */
struct entry {
    uint32_t index;
    uint32_t name, site;
    bool described;
    double self_ns;
};

struct flat_row {
    uint32_t name;
    uint32_t index; /* Only BSD gives it. */
    uint64_t calls;
    double self_ns;
};

/* A line of the call graph. Calls inside a cycle have no times. */
struct graph_row {
    double self_ns, children_ns;
    uint64_t calls;
    uint32_t index;
    struct pl_bytes name;
    bool in_cycle, is_cycle;
};

/* Between entries, or PL_NO_ID for none. */
struct call {
    uint32_t caller, callee;
    uint64_t calls;
    double ns;
};

struct reader {
    struct pl_read *read;
    enum section section;
    bool in_block;    /* Of the call graph: a rule has yet to close it. */
    uint32_t current; /* The block's entry, once its line is read. */
    bool is_cycle;    /* The block sums up a cycle, and repeats what its members' blocks say. */
    PL_TABLE(struct entry) entries;
    PL_VEC(struct flat_row) flat;
    PL_VEC(struct call) calls;
    PL_VEC(struct call) parents; /* Calls as their callee's block lists them. */
    size_t first_parent;         /* Of this block. */
    struct pl_gprof_run run;
};

static struct pl_bytes trim(struct pl_bytes text)
{
    while (text.size && isspace(text.data[0]))
        text = pl_bytes_skip(text, 1);
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool take_text(struct pl_bytes *text, const char *prefix)
{
    bool found = pl_bytes_starts_with(*text, pl_bytes_text(prefix));
    if (found)
        *text = trim(pl_bytes_skip(*text, strlen(prefix)));
    return found;
}

/* Returns how many digits there were. */
static size_t take_digits(struct pl_bytes *text, uint64_t *number)
{
    enum {
        DIGIT_LIMIT = 18
    };
    size_t size = 0;
    for (*number = 0; size < text->size && size < DIGIT_LIMIT && isdigit(text->data[size]); size++)
        *number = *number * 10 + text->data[size] - '0';
    *text = pl_bytes_skip(*text, size);
    return size;
}

/* The point is a comma in some locales. */
static bool take_seconds(struct pl_bytes *text, double *ns)
{
    struct pl_bytes left = *text;
    uint64_t seconds, fraction;
    if (!take_digits(&left, &seconds) || !left.size || (left.data[0] != '.' && left.data[0] != ','))
        return false;
    left = pl_bytes_skip(left, 1);
    double fraction_ns = 1e9;
    for (size_t digits = take_digits(&left, &fraction); digits; digits--)
        fraction_ns /= 10;
    *ns = (double)seconds * 1e9 + (double)fraction * fraction_ns;
    *text = trim(left);
    return true;
}

/* "12", "12/40" or "12+3": the first number is what counts. */
static bool take_calls(struct pl_bytes *text, uint64_t *calls)
{
    struct pl_bytes left = *text;
    uint64_t first, second;
    if (!take_digits(&left, &first))
        return false;
    if (take_text(&left, "/") || take_text(&left, "+"))
        take_digits(&left, &second);
    if (!left.size || !isspace(left.data[0]))
        return false;
    *calls = first;
    *text = trim(left);
    return true;
}

/* Takes " OPENING NUMBER CLOSING" off the end. */
static bool take_suffix(struct pl_bytes *text, const char *opening, uint8_t closing, uint32_t *number)
{
    if (!text->size || text->data[text->size - 1] != closing)
        return false;
    size_t start = text->size - 1;
    while (start && isdigit(text->data[start - 1]))
        start--;
    struct pl_bytes before = pl_bytes_take(*text, start), digits = pl_bytes_skip(*text, start);
    uint64_t value;
    if (!pl_bytes_ends_with(before, pl_bytes_text(opening)) || !take_digits(&digits, &value))
        return false;
    before.size -= strlen(opening);
    if (!before.size || !isspace(before.data[before.size - 1]))
        return false;
    *number = (uint32_t)value;
    *text = trim(before);
    return true;
}

/* Takes the cycle's number and the index off a name. The index is in round brackets if the function has no block. */
static bool take_index(struct pl_bytes *name, uint32_t *index, bool *in_cycle)
{
    uint32_t cycle;
    bool found = take_suffix(name, "[", ']', index) || take_suffix(name, "(", ')', index);
    *in_cycle = take_suffix(name, "<cycle ", '>', &cycle);
    return found;
}

/* PERCENT CUMULATIVE SELF [CALLS SELF_EACH TOTAL_EACH] NAME */
static bool read_flat_row(struct reader *reader, struct pl_bytes line)
{
    struct flat_row row = {0};
    double self_each, total_each;
    bool in_cycle;
    for (int column = 0; column < 3; column++) {
        if (!take_seconds(&line, &row.self_ns))
            return false;
    }
    if (take_calls(&line, &row.calls) && !(take_seconds(&line, &self_each) && take_seconds(&line, &total_each)))
        return false;
    take_index(&line, &row.index, &in_cycle);
    row.name = pl_profile_add_bytes(reader->read->profile, line);
    if (row.name)
        PL_VEC_PUSH(&reader->flat, row);
    return row.name;
}

/* [SELF CHILDREN] [CALLS] NAME [INDEX] */
static bool parse_graph_row(struct pl_bytes line, struct graph_row *row)
{
    bool timed = take_seconds(&line, &row->self_ns);
    if (timed && !take_seconds(&line, &row->children_ns))
        return false;
    if ((!take_calls(&line, &row->calls) && !timed) || !take_index(&line, &row->index, &row->in_cycle))
        return false;
    row->name = line;
    row->is_cycle = pl_bytes_starts_with(line, PL_LITERAL("<cycle "));
    return true;
}

static uint32_t entry_for(struct reader *reader, const struct graph_row *row)
{
    struct entry entry = {row->index, pl_profile_add_bytes(reader->read->profile, row->name)};
    return PL_TABLE_INTERN_KEY(&reader->entries, entry, sizeof(entry.index));
}

static void begin_entry(struct reader *reader, const struct graph_row *row)
{
    reader->is_cycle = row->is_cycle;
    if (row->is_cycle) {
        reader->parents.count = reader->first_parent;
        return;
    }
    reader->current = entry_for(reader, row);
    struct entry *entry = &reader->entries.items[reader->current];
    entry->described = true;
    entry->self_ns = row->self_ns;
    for (size_t i = reader->first_parent; i < reader->parents.count; i++)
        reader->parents.items[i].callee = reader->current;
    /* Each line is rounded, so the children's need not add up to the total. A member's total leaves out its cycle. */
    if (!row->in_cycle)
        PL_VEC_PUSH(&reader->calls, (struct call){reader->current, PL_NO_ID, 0, row->self_ns + row->children_ns});
}

static void end_block(struct reader *reader)
{
    reader->current = PL_NO_ID;
    reader->is_cycle = reader->in_block = false;
    reader->first_parent = reader->parents.count;
}

static bool read_graph_line(struct reader *reader, struct pl_bytes line)
{
    if (pl_bytes_starts_with(line, PL_LITERAL("-----"))) {
        end_block(reader);
        return true;
    }
    double percent;
    bool is_own = line.data[0] == '[';
    while (is_own && line.size && !isspace(line.data[0])) /* From 10,000 on, this copy of the index is cut short. */
        line = pl_bytes_skip(line, 1);
    line = trim(line);
    if (is_own && !take_seconds(&line, &percent))
        return false;
    struct graph_row row = {0};
    if (!parse_graph_row(line, &row))
        return pl_bytes_equal(line, PL_LITERAL("<spontaneous>"));

    reader->in_block = true;
    if (is_own) {
        begin_entry(reader, &row);
    } else if (!reader->is_cycle && !row.is_cycle) {
        struct call call = {reader->current, entry_for(reader, &row), row.calls, row.self_ns + row.children_ns};
        if (reader->current != PL_NO_ID)
            PL_VEC_PUSH(&reader->calls, call);
        else
            PL_VEC_PUSH(&reader->parents, (struct call){call.callee, PL_NO_ID, call.calls, call.ns});
    }
    return true;
}

/* The section that follows this line, if it is the heading of a table. */
static enum section heading_of(struct pl_bytes line)
{
    if (take_text(&line, "index"))
        return take_text(&line, "%") && take_text(&line, "time") && take_text(&line, "self") ? GRAPH : PROSE;
    return take_text(&line, "time") && take_text(&line, "seconds") && take_text(&line, "seconds") &&
                   take_text(&line, "calls")
               ? FLAT
               : PROSE;
}

static void read_line(struct reader *reader, struct pl_bytes line, uint64_t number)
{
    enum section next = heading_of(line);
    if (next != PROSE) {
        reader->section = next;
        end_block(reader);
    } else if (take_text(&line, "Each sample counts as")) {
        /* Times have two decimals, so shorter samples can't be counted from them. */
        if (take_seconds(&line, &reader->run.period_ns) && reader->run.period_ns < 1e7)
            reader->run.period_ns = 0;
    } else if (pl_bytes_starts_with(line, PL_LITERAL("Index by function name"))) {
        reader->section = PROSE;
    } else if (reader->section != PROSE && line.size &&
               !(reader->section == FLAT ? read_flat_row : read_graph_line)(reader, line) &&
               (isdigit(line.data[0]) || (reader->in_block && line.data[0] != '#'))) {
        pl_read_skip_line(reader->read, number); /* Anything else is explanation. */
    }
}

static struct pl_error *read_lines(struct reader *reader)
{
    struct pl_input *input = reader->read->input;
    struct pl_lines lines;
    pl_lines_init(&lines, input);
    for (struct pl_bytes line; pl_lines_next(&lines, &line);)
        read_line(reader, trim(line), lines.number);
    if (lines.too_long)
        return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 " is longer than %zu MiB, the limit", lines.number + 1,
                            PL_LINE_LIMIT >> 20);
    reader->read->run.cut = reader->in_block;
    return NULL;
}

/* A second function of the same name gets its index after it. */
static uint32_t add_site(struct pl_profile *profile, uint32_t name, uint32_t index, bool is_second)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_add(&text, pl_profile_bytes(profile, name));
    if (is_second)
        pl_buffer_printf(&text, " [%" PRIu32 "]", index);
    uint32_t frame = pl_profile_add_named_frame(profile, pl_buffer_bytes(&text), 0);
    return profile->frames.items[frame].site;
}

static void add_call(struct reader *reader, struct call call)
{
    const struct entry *entries = reader->entries.items;
    struct pl_edge edge = {entries[call.caller].site, call.callee == PL_NO_ID ? 0 : entries[call.callee].site,
                           call.calls};
    PL_VEC_PUSH(&reader->run.arcs, (struct pl_gprof_arc){edge, call.ns});
}

/* The call graph says all that the flat profile does, but can leave functions out: those of profiling itself, or all.
 */
static void gather(struct reader *reader)
{
    enum {
        NAMED = 1,
        TIMED = 2
    };
    struct pl_profile *profile = reader->read->profile;
    PL_AUTO_FREE uint8_t *seen = pl_alloc(pl_strings_count(&profile->strings), sizeof(*seen)); /* By name. */
    for (size_t i = 0; i < reader->entries.count; i++) {
        struct entry *entry = &reader->entries.items[i];
        entry->site = add_site(profile, entry->name, entry->index, seen[entry->name]);
        seen[entry->name] |= entry->described ? NAMED | TIMED : NAMED;
        if (entry->described)
            PL_VEC_PUSH(&reader->run.times, (struct pl_gprof_time){entry->site, entry->self_ns});
    }
    for (size_t i = 0; i < reader->flat.count; i++) {
        struct flat_row row = reader->flat.items[i];
        if (seen[row.name] & TIMED)
            continue;
        uint32_t site = add_site(profile, row.name, 0, false);
        PL_VEC_PUSH(&reader->run.times, (struct pl_gprof_time){site, row.self_ns});
        if (row.calls && !seen[row.name])
            PL_VEC_PUSH(&reader->run.arcs, (struct pl_gprof_arc){.edge = {0, site, row.calls}});
    }
    for (size_t i = 0; i < reader->calls.count; i++)
        add_call(reader, reader->calls.items[i]);
    for (size_t i = 0; i < reader->parents.count; i++) {
        struct call call = reader->parents.items[i];
        if (call.callee != PL_NO_ID && !reader->entries.items[call.caller].described)
            add_call(reader, call);
    }
}

static struct pl_error *gprof_read(struct pl_read *read)
{
    struct reader reader = {.read = read, .current = PL_NO_ID, .run.has_arc_times = true};
    struct pl_error *err = read_lines(&reader);
    if (!err) {
        gather(&reader);
        read->run.rate_hz = reader.run.period_ns > 0 ? (uint32_t)(1e9 / reader.run.period_ns + 0.5) : 0;
        err = pl_gprof_run_add(&reader.run, read->profile);
    }
    PL_TABLE_FINI(&reader.entries);
    free(reader.flat.items);
    free(reader.calls.items);
    free(reader.parents.items);
    pl_gprof_run_fini(&reader.run);
    return err;
}

static bool gprof_matches(struct pl_bytes head)
{
    if (!pl_words_contain(head, PL_LITERAL("self")))
        return false;
    struct pl_block block = pl_block_of(head);
    for (struct pl_bytes line; pl_block_next(&block, &line);) {
        if (heading_of(trim(line)) != PROSE)
            return true;
    }
    return false;
}

const struct pl_format pl_format_gprof = {
    .name = "gprof",
    .matches = gprof_matches,
    .read = gprof_read,
};
