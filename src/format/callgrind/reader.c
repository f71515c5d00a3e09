/* Callgrind's format, of which Cachegrind and Xdebug write subsets: chapter 3 of Valgrind's technical documentation.
 *
 * Names, files and positions all carry over from line to line. So threads only lex, and the merge does the rest. */
#include <inttypes.h>

#include "base/text.h"
#include "codec/words.h"
#include "format/callgrind/events.h"
#include "format/callgrind/lexer.h"
#include "format/callgrind/writer.h"
#include "model/builder.h"

#define POSITION_LIMIT PL_CALLGRIND_POSITION_LIMIT
#define IS PL_CALLGRIND_IS

/* A line of a function. Its costs go straight into a sample, whose stack is filled in once functions are resolved. */
struct place {
    uint32_t mention, file, line, thread;
    uint32_t sample; /* Plus one. */
    uint32_t site;
};

/* One for each of the profile's last edges. */
struct call {
    uint32_t place, callee, callee_line;
};

/* What the next cost line is about. */
struct target {
    struct pl_callgrind_name name;
    uint32_t object, file, mention, line;
    bool has_name, has_object, has_file, has_mention;
    bool pending; /* A "calls=" line was just read. */
    uint64_t calls;
};

/* The line that this file's producer always writes, after the costs. */
enum last_word {
    NO_LAST_WORD,
    TOTALS,
    SUMMARY
};

struct reader {
    struct pl_read *read;
    struct pl_profile *profile;
    uint64_t line;
    struct pl_error *err;
    struct pl_callgrind_events events;
    struct pl_callgrind_names names;
    PL_TABLE(struct place) places;
    PL_TABLE(struct call) calls;

    uint32_t metrics[PL_METRIC_LIMIT], event_count;
    uint64_t part_sum;                /* Of the first event's self costs. */
    uint32_t position_count, line_at; /* The latter is POSITION_LIMIT if there are no lines. */
    struct pl_thread ids;
    uint32_t thread;
    enum last_word last_word;
    bool finished;

    uint64_t position[POSITION_LIMIT + 1];
    uint32_t object, function_file, file, mention, place; /* The last two are PL_NO_ID until known. */
    bool has_function_file;
    struct target target;
};

/* Section 3.1.6: each may be relative to the last cost line's. `first` is the word of the first. */
static inline bool read_positions_at(const struct reader *reader, struct pl_callgrind_words words,
                                     const uint64_t *values, uint32_t first, uint64_t *position)
{
    if (first + reader->position_count > PL_MIN(words.count, words.most_positions))
        return false;
    for (uint32_t i = 0; i < reader->position_count; i++)
        position[i] = values[first + i] + (words.relative >> (first + i) & 1 ? reader->position[i] : 0);
    return true;
}

static uint32_t line_of(const struct reader *reader, const uint64_t *position)
{
    return position[reader->line_at] <= UINT32_MAX ? (uint32_t)position[reader->line_at] : 0;
}

static void describe_function(struct reader *reader, uint32_t index)
{
    struct pl_callgrind_mention *mention = &reader->names.mentions.items[index];
    if (!mention->described)
        mention->file = reader->file;
    mention->described = true;
    reader->mention = index;
}

static struct place *find_place(struct reader *reader)
{
    if (reader->mention == PL_NO_ID)
        describe_function(reader, pl_callgrind_names_mention(&reader->names, (struct pl_callgrind_name){0},
                                                             reader->object, reader->file));
    struct place place = {reader->mention, reader->file, line_of(reader, reader->position), reader->thread};
    size_t key_size = offsetof(struct place, sample);
    if (reader->place == PL_NO_ID || memcmp(&reader->places.items[reader->place], &place, key_size) != 0)
        reader->place = PL_TABLE_INTERN_KEY(&reader->places, place, key_size);
    return &reader->places.items[reader->place];
}

static void add_self_costs(struct reader *reader, const int64_t *costs, uint32_t count)
{
    struct pl_profile *profile = reader->profile;
    struct place *place = find_place(reader);
    if (!place->sample)
        place->sample = (uint32_t)pl_profile_add_sample(profile, (struct pl_sample){.thread = place->thread}) + 1;
    size_t sample = place->sample - 1;
    reader->part_sum += (uint64_t)costs[0];
    reader->names.mentions.items[place->mention].weight += (uint64_t)costs[0];
    for (uint32_t i = 0; i < count; i++) {
        const struct pl_metric *metric = &profile->metrics.items[reader->metrics[i]];
        int64_t sum;
        if (!metric->decimals && !__builtin_add_overflow(metric->values[sample], costs[i], &sum))
            metric->values[sample] = sum;
        else if (!reader->err)
            reader->err = pl_profile_add_value(profile, sample, reader->metrics[i], costs[i], 0);
    }
}

static void add_call_costs(struct reader *reader, const int64_t *costs, uint32_t count)
{
    struct pl_profile *profile = reader->profile;
    find_place(reader);
    size_t first = profile->edges.count - reader->calls.count;
    struct call call = {reader->place, reader->target.mention, reader->target.line};
    size_t edge = first + PL_TABLE_INTERN(&reader->calls, call);
    if (edge == profile->edges.count)
        pl_profile_add_edge(profile, (struct pl_edge){0});
    profile->edges.items[edge].calls += reader->target.calls;
    for (uint32_t i = 0; i < count && !reader->err; i++)
        reader->err = pl_profile_add_edge_value(profile, edge, reader->metrics[i], costs[i], 0);
}

static bool read_costs(struct reader *reader, struct pl_callgrind_words words, const uint64_t *values)
{
    uint32_t positions = reader->position_count, count = words.count - positions;
    const int64_t *costs = (const int64_t *)values + positions;
    bool is_call = reader->target.pending;
    reader->target.pending = false;
    if (words.goes_on || words.least_positions > positions || count > reader->event_count || !reader->event_count ||
        !read_positions_at(reader, words, values, 0, reader->position))
        return false;
    if (words.huge_until > positions)
        reader->err = pl_error_new(PL_ERR_CORRUPT, "a cost passes 2^63, the limit");
    else if (is_call)
        add_call_costs(reader, costs, count);
    else if (count)
        add_self_costs(reader, costs, count);
    return true;
}

/* Even if the line is unreadable, the cost that follows is a call's, and mustn't pass for the caller's own. */
static bool read_call(struct reader *reader, struct pl_callgrind_words words, const uint64_t *values)
{
    struct target *target = &reader->target;
    if (target->has_name || !target->has_mention) {
        uint32_t object = target->has_object ? target->object : reader->object;
        uint32_t known = target->name.mention;
        target->mention = known && reader->names.mentions.items[known - 1].object == object
                              ? known - 1
                              : pl_callgrind_names_mention(&reader->names, target->name, object,
                                                           target->has_file ? target->file : reader->file);
        reader->names.mentions.items[target->mention].object_stated |= target->has_object;
    }
    *target = (struct target){.mention = target->mention, .has_mention = true, .pending = true};

    if (!words.count || words.relative & 1)
        return false;
    target->calls = values[0];
    uint64_t position[POSITION_LIMIT + 1] = {0};
    if (read_positions_at(reader, words, values, 1, position))
        target->line = line_of(reader, position);
    return true;
}

static bool read_name(struct reader *reader, enum pl_callgrind_space space, uint32_t number, struct pl_bytes text,
                      uint32_t *string)
{
    const struct pl_callgrind_name *name = pl_callgrind_names_read(&reader->names, space, number, text);
    *string = name ? name->string : 0;
    return name;
}

static bool read_function(struct reader *reader, uint32_t number, struct pl_bytes text)
{
    if (reader->has_function_file) /* Some of Python's converters give only "fi=". */
        reader->file = reader->function_file;
    reader->target = (struct target){0};
    reader->mention = PL_NO_ID;
    struct pl_callgrind_name *name = pl_callgrind_names_read(&reader->names, PL_CALLGRIND_FUNCTIONS, number, text);
    if (!name)
        return false;
    if (!name->mention || reader->names.mentions.items[name->mention - 1].object != reader->object)
        name->mention = pl_callgrind_names_mention(&reader->names, *name, reader->object, reader->file) + 1;
    describe_function(reader, name->mention - 1);
    return true;
}

static bool read_callee(struct reader *reader, uint32_t number, struct pl_bytes text)
{
    const struct pl_callgrind_name *name =
        pl_callgrind_names_read(&reader->names, PL_CALLGRIND_FUNCTIONS, number, text);
    reader->target.name = name ? *name : (struct pl_callgrind_name){0};
    reader->target.has_name = true;
    return name;
}

static bool read_named(struct reader *reader, enum pl_callgrind_kind kind, uint32_t number, struct pl_bytes text)
{
    struct target *target = &reader->target;
    uint32_t unused;
    switch (kind) {
    case PL_CALLGRIND_FUNCTION:
        return read_function(reader, number, text);
    case PL_CALLGRIND_CALLEE:
        return read_callee(reader, number, text);
    case PL_CALLGRIND_FILE: {
        bool known = read_name(reader, PL_CALLGRIND_FILES, number, text, &reader->file);
        reader->function_file = reader->file;
        reader->has_function_file = true;
        return known;
    }
    case PL_CALLGRIND_INLINED_FILE:
        return read_name(reader, PL_CALLGRIND_FILES, number, text, &reader->file);
    case PL_CALLGRIND_CALLEE_FILE:
        target->has_file = true;
        return read_name(reader, PL_CALLGRIND_FILES, number, text, &target->file);
    case PL_CALLGRIND_CALLEE_OBJECT:
        target->has_object = true;
        return read_name(reader, PL_CALLGRIND_OBJECTS, number, text, &target->object);
    case PL_CALLGRIND_OBJECT:
        return read_name(reader, PL_CALLGRIND_OBJECTS, number, text, &reader->object);
    default:
        return read_name(reader, kind == PL_CALLGRIND_JUMP_FILE ? PL_CALLGRIND_FILES : PL_CALLGRIND_FUNCTIONS, number,
                         text, &unused);
    }
}

static struct pl_error *read_events(struct reader *reader, struct pl_bytes value)
{
    reader->event_count = 0;
    reader->part_sum = 0;
    reader->finished = false;
    for (struct pl_bytes word; (word = pl_words_take_first(&value)).size;) {
        if (reader->event_count == PL_METRIC_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "more than %d events, the limit", PL_METRIC_LIMIT);
        PL_TRY(pl_callgrind_events_add(&reader->events, word, &reader->metrics[reader->event_count++]));
    }
    return NULL;
}

static struct pl_error *read_positions(struct reader *reader, struct pl_bytes value)
{
    reader->position_count = 0;
    reader->line_at = POSITION_LIMIT;
    for (struct pl_bytes word; (word = pl_words_take_first(&value)).size; reader->position_count++) {
        if (reader->position_count == POSITION_LIMIT)
            return pl_error_new(PL_ERR_CORRUPT, "too many positions; the format has \"instr\", \"bb\" and \"line\"");
        if (IS(word, "line"))
            reader->line_at = reader->position_count;
    }
    return NULL;
}

static void check_totals(const struct reader *reader, uint64_t stated)
{
    if (stated && stated != reader->part_sum)
        pl_log(reader->read->options->log, PL_LOG_WARNING,
               "%s: line %" PRIu64 " gives a total of %" PRIu64 ", but the costs above it add up to %" PRId64,
               pl_input_name(reader->read->input), reader->line, stated, (int64_t)reader->part_sum);
}

static void read_identity(struct reader *reader, uint32_t *field, uint32_t value)
{
    *field = value;
    reader->thread = pl_profile_add_thread(reader->profile, reader->ids);
}

static void read_command(struct reader *reader, struct pl_bytes value)
{
    reader->read->run.command = pl_profile_add_bytes(reader->profile, value);
    reader->ids.name = pl_profile_add_bytes(reader->profile, pl_text_basename(pl_words_take_first(&value)));
    read_identity(reader, &reader->ids.process_name, reader->ids.name);
}

/* A line of the form KEY: VALUE. Unknown keys are allowed. */
static void read_header(struct reader *reader, struct pl_bytes line)
{
    struct pl_bytes key = {0}, value = {0};
    pl_words_split(line, PL_LITERAL(":"), &key, &value);
    value = pl_words_trim(value);
    uint64_t number = value.size ? pl_callgrind_number_at(value.data) : 0;
    if (IS(key, "events")) {
        reader->err = read_events(reader, value);
    } else if (IS(key, "event")) {
        pl_callgrind_events_describe(&reader->events, value);
    } else if (IS(key, "positions")) {
        reader->err = read_positions(reader, value);
    } else if (IS(key, "version") && number > 1) {
        reader->err =
            pl_error_new(PL_ERR_UNSUPPORTED, "version %" PRIu64 " of the callgrind format; 1 is known", number);
    } else if (IS(key, "creator")) {
        bool totals = pl_bytes_starts_with(value, PL_LITERAL("callgrind-")) || IS(value, "plateau");
        reader->last_word = totals                                              ? TOTALS
                            : pl_bytes_starts_with(value, PL_LITERAL("xdebug")) ? SUMMARY
                                                                                : NO_LAST_WORD;
    } else if (IS(key, "desc") && reader->line == 1 && pl_bytes_starts_with(value, PL_LITERAL("I1 cache"))) {
        reader->last_word = SUMMARY; /* Cachegrind. */
    } else if (IS(key, "cmd")) {
        read_command(reader, value);
    } else if (IS(key, "pid") || IS(key, "thread")) {
        read_identity(reader, IS(key, "pid") ? &reader->ids.pid : &reader->ids.tid, (uint32_t)number);
    } else if (IS(key, "summary")) {
        reader->finished |= reader->last_word == SUMMARY;
    } else if (IS(key, "totals")) {
        check_totals(reader, number);
        reader->finished = true;
    }
}

static struct pl_bytes text_of(const struct pl_callgrind_lexer *lexer, const struct pl_callgrind_line *line)
{
    return pl_bytes_of(lexer->text + line->text.start, line->text.size);
}

/* A last line without its newline counts, unless the file is known to be cut. A missing summary isn't proof enough:
 * files that were edited or converted often lack one. */
static bool is_cut_short(const struct reader *reader, const struct pl_callgrind_lexer *lexer,
                         const struct pl_callgrind_line *last)
{
    if (last->kind == PL_CALLGRIND_HEADER && pl_bytes_starts_with(text_of(lexer, last), PL_LITERAL("totals:")))
        return false;
    return (reader->last_word == TOTALS && !reader->finished) || pl_input_is_cut(reader->read->input);
}

static struct pl_error *merge_block(void *self, void *state, uint64_t lines_before)
{
    struct reader *reader = self;
    const struct pl_callgrind_lexer *lexer = state;
    const uint64_t *values = lexer->words.items;
    const struct pl_callgrind_line *end = lexer->lines.items + lexer->lines.count;
    reader->line = lines_before;
    for (const struct pl_callgrind_line *line = lexer->lines.items; line < end && !reader->err; line++) {
        if (line + 1 == end && lexer->unfinished && is_cut_short(reader, lexer, line))
            break;
        reader->line++;
        bool understood = line->kind != PL_CALLGRIND_UNREADABLE;
        if (line->kind == PL_CALLGRIND_COSTS) {
            understood = read_costs(reader, line->words, values);
            values += line->words.count;
        } else if (line->kind == PL_CALLGRIND_CALLS) {
            understood = read_call(reader, line->words, values);
            values += line->words.count;
        } else if (line->kind >= PL_CALLGRIND_FUNCTION) {
            understood = read_named(reader, line->kind, line->text.number, text_of(lexer, line));
        } else if (line->kind == PL_CALLGRIND_HEADER) {
            read_header(reader, text_of(lexer, line));
        }
        if (!understood)
            pl_read_skip_line(reader->read, reader->line);
    }
    return reader->err ? pl_error_wrap(reader->err, "line %" PRIu64, reader->line) : NULL;
}

static void lex_block(__attribute__((unused)) const void *self, void *lexer, struct pl_block *block)
{
    pl_callgrind_lex(lexer, block);
}

static void lexer_fini(void *lexer)
{
    pl_callgrind_lexer_fini(lexer);
}

static struct pl_error *read_lines(struct reader *reader)
{
    struct pl_block_job job = {reader, sizeof(struct pl_callgrind_lexer), lex_block, merge_block, lexer_fini};
    PL_TRY(pl_blocks_run(reader->read->input, &job));
    reader->read->run.cut =
        (reader->last_word != NO_LAST_WORD && !reader->finished) || reader->target.pending || reader->target.has_name;
    return NULL;
}

static void link_costs(struct reader *reader)
{
    struct pl_profile *profile = reader->profile;
    pl_callgrind_names_resolve(&reader->names, !reader->calls.count);
    const struct pl_callgrind_mention *mentions = reader->names.mentions.items;
    for (size_t i = 0; i < reader->places.count; i++) {
        struct place *place = &reader->places.items[i];
        uint32_t function = mentions[place->mention].function;
        place->site = pl_profile_add_site(profile, (struct pl_site){function, place->file, place->line});
        if (!place->sample)
            continue;
        struct pl_frame frame = {.module = profile->functions.items[function].module, .site = place->site};
        profile->samples.stack[place->sample - 1] =
            pl_profile_add_stack(profile, 0, pl_profile_add_frame(profile, frame));
    }
    for (size_t i = 0; i < reader->calls.count; i++) {
        struct call call = reader->calls.items[i];
        struct pl_edge *edge = &profile->edges.items[profile->edges.count - reader->calls.count + i];
        uint32_t callee = mentions[call.callee].function;
        edge->caller = reader->places.items[call.place].site;
        edge->callee = pl_profile_add_site(
            profile, (struct pl_site){callee, profile->functions.items[callee].file, call.callee_line});
    }
}

static struct pl_error *callgrind_read(struct pl_read *read)
{
    struct reader reader = {
        .read = read,
        .profile = read->profile,
        .events.profile = read->profile,
        .names.profile = read->profile,
        .position_count = 1,
        .mention = PL_NO_ID,
        .place = PL_NO_ID,
    };
    size_t first_sample = read->profile->samples.count, first_edge = read->profile->edges.count;
    struct pl_error *err = read_lines(&reader);
    if (!err) {
        link_costs(&reader);
        err = pl_callgrind_events_derive(&reader.events, first_sample, first_edge);
    }
    pl_callgrind_names_fini(&reader.names);
    PL_TABLE_FINI(&reader.places);
    PL_TABLE_FINI(&reader.calls);
    return err;
}

/* The one line that is required, "events:", near the top, and another that only this format has. */
static bool callgrind_matches(struct pl_bytes head)
{
    enum {
        HEADER_LINES = 500
    };
    static const char *const signs[] = {"# callgrind format", "creator:", "positions:", "cmd:", "fl=", "fn="};
    struct pl_block block = pl_block_of(head);
    bool has_events = false, has_sign = false;
    for (struct pl_bytes line; block.lines < HEADER_LINES && pl_block_next(&block, &line);) {
        line = pl_words_trim(line);
        has_events |= pl_bytes_starts_with(line, PL_LITERAL("events:"));
        for (size_t i = 0; i < PL_COUNT(signs); i++)
            has_sign |= pl_bytes_starts_with(line, pl_bytes_text(signs[i]));
    }
    return has_events && has_sign;
}

const struct pl_format pl_format_callgrind = {
    .name = "callgrind",
    .matches = callgrind_matches,
    .read = callgrind_read,
    .write = pl_callgrind_write,
};
