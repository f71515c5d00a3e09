/* Callgrind's format, of which Cachegrind and Xdebug write subsets: chapter 3 of Valgrind's technical documentation.
 *
 * Lines are parsed where they lie in the input's window. Each ends in a newline, which stops every scan. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "codec/lines.h"
#include "format/callgrind/events.h"
#include "format/callgrind/names.h"
#include "format/callgrind/writer.h"
#include "model/builder.h"

enum {
    POSITION_LIMIT = 3 /* "instr", "bb" and "line". */
};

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
    struct pl_lines lines;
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

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static const uint8_t *skip_blanks(const uint8_t *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static struct pl_bytes trimmed(const uint8_t *at, const uint8_t *end)
{
    at = skip_blanks(at);
    while (end > at && is_blank(end[-1]))
        end--;
    return pl_bytes_of(at, (size_t)(end - at));
}

static __attribute__((noinline)) const uint8_t *scan_long_number(const uint8_t *at, uint64_t *number)
{
    unsigned base = at[0] == '0' && at[1] == 'x' && isxdigit(at[2]) ? 16 : 10;
    bool overflowed = false;
    *number = 0;
    for (at += base == 16 ? 2 : 0; base == 16 ? isxdigit(*at) : isdigit(*at); at++) {
        overflowed |= __builtin_mul_overflow(*number, base, number);
        overflowed |= __builtin_add_overflow(*number, *at <= '9' ? *at - '0' : (*at | 0x20) - 'a' + 10, number);
    }
    *number = overflowed ? UINT64_MAX : *number;
    return at;
}

/* Returns what follows the number, or NULL if there is none. One that is too large reads as UINT64_MAX. */
static inline const uint8_t *scan_number(const uint8_t *at, uint64_t *number)
{
    enum {
        SAFE_DIGITS = 18
    };
    const uint8_t *start = at;
    uint64_t value = 0;
    for (unsigned digit; (digit = *at - (unsigned)'0') <= 9; at++)
        value = value * 10 + digit;
    if (__builtin_expect(*at == 'x' || at - start > SAFE_DIGITS, 0)) {
        uint64_t large;
        at = scan_long_number(start, &large);
        value = large;
    }
    *number = value;
    return at == start ? NULL : at;
}

/* The start of the next word or the line's end; NULL if the word before goes on. */
static inline const uint8_t *next_word(const uint8_t *at)
{
    if (at && *at == ' ' && at[1] > ' ')
        return at + 1;
    return at && (is_blank(*at) || *at == '\n') ? skip_blanks(at) : NULL;
}

/* Section 3.1.6: each may be relative to the last cost line's. */
static inline const uint8_t *scan_positions(const struct reader *reader, const uint8_t *at, uint64_t *position)
{
    for (uint32_t i = 0; at && i < reader->position_count; i++) {
        uint8_t sign = *at;
        uint64_t number = 0, base = sign < '0' ? reader->position[i] : 0;
        at = next_word(sign == '*' ? at + 1 : scan_number(at + (sign == '+' || sign == '-'), &number));
        position[i] = sign == '-' ? base - number : base + number;
    }
    return at;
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

/* Returns the line's end, or NULL if it can't be read. Xdebug's memory can be negative, and Cachegrind may write "."
 * for zero. */
static const uint8_t *read_costs(struct reader *reader, const uint8_t *at)
{
    uint64_t position[POSITION_LIMIT] = {0}, all_bits = 0;
    int64_t costs[PL_METRIC_LIMIT];
    uint32_t count = 0;
    bool is_call = reader->target.pending;
    reader->target.pending = false;
    for (at = scan_positions(reader, at, position); at && *at != '\n' && count < reader->event_count; count++) {
        uint64_t size = 0;
        bool negative = *at == '-';
        at = next_word(*at == '.' ? at + 1 : scan_number(at + negative, &size));
        costs[count] = (int64_t)(negative ? -size : size);
        all_bits |= size;
    }
    if (!at || *at != '\n' || !reader->event_count)
        return NULL;
    for (size_t i = 0; i < POSITION_LIMIT; i++)
        reader->position[i] = position[i];
    if (all_bits > INT64_MAX)
        reader->err = pl_error_new(PL_ERR_CORRUPT, "a cost passes 2^63, the limit");
    else if (is_call)
        add_call_costs(reader, costs, count);
    else if (count)
        add_self_costs(reader, costs, count);
    return at;
}

/* Even if the line is unreadable, the cost that follows is a call's, and mustn't pass for the caller's own. */
static bool read_call(struct reader *reader, const uint8_t *at)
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

    uint64_t position[POSITION_LIMIT + 1] = {0};
    at = next_word(scan_number(skip_blanks(at), &target->calls));
    if (scan_positions(reader, at, position))
        target->line = line_of(reader, position);
    return at;
}

static bool read_name(struct reader *reader, enum pl_callgrind_space space, struct pl_bytes text, uint32_t *string)
{
    const struct pl_callgrind_name *name = pl_callgrind_names_read(&reader->names, space, text);
    *string = name ? name->string : 0;
    return name;
}

static bool read_function(struct reader *reader, struct pl_bytes text)
{
    if (reader->has_function_file) /* Some of Python's converters give only "fi=". */
        reader->file = reader->function_file;
    reader->target = (struct target){0};
    reader->mention = PL_NO_ID;
    struct pl_callgrind_name *name = pl_callgrind_names_read(&reader->names, PL_CALLGRIND_FUNCTIONS, text);
    if (!name)
        return false;
    if (!name->mention || reader->names.mentions.items[name->mention - 1].object != reader->object)
        name->mention = pl_callgrind_names_mention(&reader->names, *name, reader->object, reader->file) + 1;
    describe_function(reader, name->mention - 1);
    return true;
}

static bool read_callee(struct reader *reader, struct pl_bytes text)
{
    const struct pl_callgrind_name *name = pl_callgrind_names_read(&reader->names, PL_CALLGRIND_FUNCTIONS, text);
    reader->target.name = name ? *name : (struct pl_callgrind_name){0};
    reader->target.has_name = true;
    return name;
}

#define IS(key, literal) ((key).size == sizeof(literal) - 1 && !memcmp((key).data, literal, sizeof(literal) - 1))

/* A line of the form KEY=VALUE. Jumps are dropped, but the names that they define hold for later lines. */
static bool read_specification(struct reader *reader, struct pl_bytes key, struct pl_bytes value)
{
    struct target *target = &reader->target;
    uint32_t unused;
    if (IS(key, "fn"))
        return read_function(reader, value);
    if (IS(key, "cfn"))
        return read_callee(reader, value);
    if (IS(key, "calls"))
        return read_call(reader, value.data);
    if (IS(key, "fl")) {
        bool known = read_name(reader, PL_CALLGRIND_FILES, value, &reader->file);
        reader->function_file = reader->file;
        reader->has_function_file = true;
        return known;
    }
    if (IS(key, "fi") || IS(key, "fe"))
        return read_name(reader, PL_CALLGRIND_FILES, value, &reader->file);
    if (IS(key, "cfi") || IS(key, "cfl")) {
        target->has_file = true;
        return read_name(reader, PL_CALLGRIND_FILES, value, &target->file);
    }
    if (IS(key, "cob")) {
        target->has_object = true;
        return read_name(reader, PL_CALLGRIND_OBJECTS, value, &target->object);
    }
    if (IS(key, "ob"))
        return read_name(reader, PL_CALLGRIND_OBJECTS, value, &reader->object);
    if (IS(key, "jfi"))
        return read_name(reader, PL_CALLGRIND_FILES, value, &unused);
    if (IS(key, "jfn"))
        return read_name(reader, PL_CALLGRIND_FUNCTIONS, value, &unused);
    return IS(key, "jump") || IS(key, "jcnd");
}

static struct pl_bytes take_word(struct pl_bytes *text)
{
    size_t start = 0, end;
    while (start < text->size && is_blank(text->data[start]))
        start++;
    for (end = start; end < text->size && !is_blank(text->data[end]);)
        end++;
    struct pl_bytes word = pl_bytes_skip(pl_bytes_take(*text, end), start);
    *text = pl_bytes_skip(*text, end);
    return word;
}

static struct pl_error *read_events(struct reader *reader, struct pl_bytes value)
{
    reader->event_count = 0;
    reader->part_sum = 0;
    reader->finished = false;
    for (struct pl_bytes word; (word = take_word(&value)).size;) {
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
    for (struct pl_bytes word; (word = take_word(&value)).size; reader->position_count++) {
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
               pl_input_name(reader->read->input), reader->lines.number, stated, (int64_t)reader->part_sum);
}

static void read_identity(struct reader *reader, uint32_t *field, uint32_t value)
{
    *field = value;
    reader->thread = pl_profile_add_thread(reader->profile, reader->ids);
}

static void read_command(struct reader *reader, struct pl_bytes value)
{
    reader->read->run.command = pl_profile_add_bytes(reader->profile, value);
    reader->ids.name = pl_profile_add_bytes(reader->profile, pl_text_basename(take_word(&value)));
    read_identity(reader, &reader->ids.process_name, reader->ids.name);
}

/* A line of the form KEY: VALUE. Unknown keys are allowed. */
static void read_header(struct reader *reader, struct pl_bytes key, struct pl_bytes value)
{
    uint64_t number;
    scan_number(value.data, &number);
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
    } else if (IS(key, "desc") && reader->lines.number == 1 && pl_bytes_starts_with(value, PL_LITERAL("I1 cache"))) {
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

/* Returns the start of the next line. `limit` is just past some newline. */
static const uint8_t *read_line(struct reader *reader, const uint8_t *at, const uint8_t *limit)
{
    at = skip_blanks(at);
    const uint8_t *end = at;
    bool understood = *at == '#' || *at == '\n';
    if (!understood && *at <= '9' && (end = read_costs(reader, at)))
        return end + 1;

    for (end = at; (unsigned)(*end | 0x20) - 'a' < 26;)
        end++;
    struct pl_bytes key = pl_bytes_of(at, (size_t)(end - at));
    const uint8_t *mark = end;
    end = *end == '\n' ? end : memchr(end, '\n', (size_t)(limit - end));
    if (key.size && *mark == '=') {
        understood = read_specification(reader, key, trimmed(mark + 1, end));
    } else if (key.size && *mark == ':') {
        read_header(reader, key, trimmed(mark + 1, end));
        understood = true;
    }
    /* Xdebug marks each run that it appends to a file. */
    if (!understood && !pl_bytes_starts_with(pl_bytes_of(at, (size_t)(end - at)), PL_LITERAL("==== NEW PROFILING")))
        pl_read_skip_line(reader->read, reader->lines.number);
    return end + 1;
}

/* A line that crosses the window's end, or doesn't end in a newline. False at the end of the input. */
static bool read_odd_line(struct reader *reader, struct pl_buffer *copy)
{
    struct pl_input *input = reader->read->input;
    uint64_t start = pl_input_offset(input);
    struct pl_bytes line;
    if (!pl_lines_next(&reader->lines, &line))
        return false;
    /* A last line without its newline counts, unless the file is known to be cut. A missing summary isn't proof enough:
     * files that were edited or converted often lack one. */
    bool is_cut = (reader->last_word == TOTALS && !reader->finished) || pl_input_is_cut(input);
    if (is_cut && pl_input_offset(input) - start == line.size && !pl_bytes_starts_with(line, PL_LITERAL("totals:")))
        return false;
    copy->size = 0;
    pl_buffer_add(copy, line);
    pl_buffer_add_byte(copy, '\n');
    read_line(reader, copy->data, copy->data + copy->size);
    return true;
}

static struct pl_error *read_lines(struct reader *reader)
{
    struct pl_input *input = reader->read->input;
    PL_AUTO_BUFFER copy = {0};
    pl_lines_init(&reader->lines, input);
    do {
        struct pl_bytes window = pl_input_peek(input, 1);
        const uint8_t *last =
            window.size && reader->lines.line_end == '\n' ? memrchr(window.data, '\n', window.size) : NULL;
        for (const uint8_t *at = window.data; last && at <= last && !reader->err;) {
            reader->lines.number++;
            at = read_line(reader, at, last + 1);
        }
        pl_input_consume(input, last ? (size_t)(last + 1 - window.data) : 0);
    } while (!reader->err && read_odd_line(reader, &copy) && !reader->err);

    if (reader->err)
        return pl_error_wrap(reader->err, "line %" PRIu64, reader->lines.number);
    if (reader->lines.too_long)
        return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 " is longer than %zu MiB, the limit",
                            reader->lines.number + 1, PL_LINE_LIMIT >> 20);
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
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    struct pl_lines lines;
    pl_lines_init(&lines, input);
    bool has_events = false, has_sign = false;
    for (struct pl_bytes line; lines.number < HEADER_LINES && pl_lines_next(&lines, &line);) {
        while (line.size && is_blank(line.data[0]))
            line = pl_bytes_skip(line, 1);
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
