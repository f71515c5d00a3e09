#include "format/perf_script/syntax.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "codec/words.h"

/* Widths count the blanks before a field. */
enum {
    COMMAND_WIDTH = 16,
    PERIOD_WIDTH = 10, /* A thread's id takes at most 8. */
    ADDRESS_WIDTH = PL_SCRIPT_ADDRESS_WIDTH
};

static bool is_number(struct pl_bytes word)
{
    uint64_t value;
    return pl_words_decimal(word, &value);
}

static bool is_made_of(struct pl_bytes word, const char *bytes)
{
    for (size_t i = 0; i < word.size; i++) {
        if (!word.data[i] || !strchr(bytes, word.data[i]))
            return false;
    }
    return word.size;
}

static bool ends_with_colon(struct pl_bytes word)
{
    return word.size > 1 && word.data[word.size - 1] == ':';
}

static bool parse_time(struct pl_bytes word, uint64_t *time_ns)
{
    struct pl_bytes whole, fraction;
    uint64_t seconds, ns;
    if (!ends_with_colon(word) ||
        !pl_words_split(pl_bytes_take(word, word.size - 1), PL_LITERAL("."), &whole, &fraction))
        return false;
    if (fraction.size > 9 || !pl_words_decimal(whole, &seconds) || !pl_words_decimal(fraction, &ns))
        return false;
    for (size_t i = fraction.size; i < 9; i++)
        ns *= 10;
    return !__builtin_mul_overflow(seconds, PL_SECOND, time_ns) && !__builtin_add_overflow(*time_ns, ns, time_ns);
}

/* A thread that has exited is -1. */
static bool parse_id(struct pl_bytes word, uint32_t *id)
{
    uint64_t value = 0;
    if (!pl_bytes_equal(word, PL_LITERAL("-1")) && (!pl_words_decimal(word, &value) || value > UINT32_MAX))
        return false;
    *id = (uint32_t)value;
    return true;
}

static bool parse_ids(struct pl_bytes word, struct pl_script_heading *heading)
{
    struct pl_bytes first = word, second = word;
    pl_words_split(word, PL_LITERAL("/"), &first, &second);
    uint32_t pid, tid;
    if (!parse_id(first, &pid) || !parse_id(second, &tid))
        return false;
    heading->pid = pid;
    heading->tid = tid;
    return heading->has_tid = true;
}

static bool is_cpu(struct pl_bytes word)
{
    return word.size >= 5 && word.data[0] == '[' && word.data[word.size - 1] == ']' &&
           is_number(pl_bytes_of(word.data + 1, word.size - 2));
}

/* Whether it is one of the fields that can follow the command. */
static bool is_numeric_field(struct pl_bytes word)
{
    return is_number(word) || is_cpu(word) || parse_ids(word, &(struct pl_script_heading){0});
}

static struct pl_bytes last_word(struct pl_bytes text)
{
    return pl_words_take_last(&text);
}

/* The fields before the time, from the last. The command is what remains. */
static void parse_identity(struct pl_bytes text, const struct pl_script_layout *layout,
                           struct pl_script_heading *heading)
{
    struct pl_bytes rest = text, word = pl_words_take_last(&rest);
    if (word.size > 8 && word.data[2] == ':' && is_made_of(word, "0123456789:.") &&
        is_made_of(pl_words_take_last(&rest), "0123456789-"))
        text = rest;
    rest = text;
    if (is_made_of(pl_words_take_last(&rest), "KUHGgMESp") && is_numeric_field(last_word(rest)))
        text = rest;
    if (is_cpu(last_word(text))) {
        word = pl_words_take_last(&text);
        heading->cpu = pl_bytes_of(word.data + 1, word.size - 2);
        while (heading->cpu.size > 1 && heading->cpu.data[0] == '0')
            heading->cpu = pl_bytes_skip(heading->cpu, 1);
    }
    if (layout->has_tid && parse_ids(last_word(text), heading))
        pl_words_take_last(&text);
    heading->command = pl_words_trim(text);
}

/* Without a time between them, the period comes straight after the identity. */
static void parse_untimed(struct pl_bytes text, const struct pl_script_layout *layout,
                          struct pl_script_heading *heading)
{
    while (text.size && pl_is_blank(text.data[text.size - 1]))
        text.size--;
    struct pl_bytes rest = text, word = pl_words_take_last(&rest), before = last_word(rest);
    bool is_placed = text.size - rest.size >= PERIOD_WIDTH || (is_numeric_field(before) && !is_number(before));
    heading->has_period = is_placed && pl_words_decimal(word, &heading->period);
    parse_identity(heading->has_period ? rest : text, layout, heading);
}

/* What -F can add after a frame. */
static struct pl_bytes drop_trailers(struct pl_bytes frame)
{
    static const char *const marks[] = {" ABI:", " ilen: ", " insn: ", " IPC: "};
    struct pl_bytes dropped;
    frame = pl_words_trim(frame);
    if (pl_bytes_ends_with(frame, PL_LITERAL(")")))
        return frame;
    const uint8_t *close = frame.size ? memrchr(frame.data, ')', frame.size) : NULL;
    if (close && (pl_words_contain(frame, PL_LITERAL(" (/")) || pl_words_contain(frame, PL_LITERAL(" (["))))
        return pl_bytes_take(frame, (size_t)(close - frame.data) + 1);
    for (size_t i = 0; i < PL_COUNT(marks); i++)
        pl_words_split(frame, pl_bytes_text(marks[i]), &frame, &dropped);
    return frame;
}

/* Finds the frame among an event's details. A data address has the same form and comes first, a branch's target
 * comes after "=>", and a physical address comes last with nothing after it. Returns where the first of them starts. */
static size_t find_frame(struct pl_bytes details, struct pl_bytes *frame)
{
    size_t first = details.size, end = details.size, start = SIZE_MAX;
    uint64_t address;
    for (struct pl_bytes left = details; left.size;) {
        size_t at = details.size - left.size;
        struct pl_bytes word = pl_words_take_first(&left);
        if (start != SIZE_MAX && pl_bytes_equal(word, PL_LITERAL("=>"))) {
            end = at;
            break;
        }
        /* perf pads addresses with spaces, never with zeros. */
        if (details.size - left.size - at < ADDRESS_WIDTH || !pl_words_hex(word, &address) ||
            (word.size > 1 && word.data[0] == '0'))
            continue;
        first = PL_MIN(first, at);
        if (left.size || start == SIZE_MAX || details.data[at - 1] != ')')
            start = at;
    }
    *frame = drop_trailers(pl_bytes_skip(pl_bytes_take(details, end), start));
    return first;
}

static void parse_details(struct pl_bytes details, struct pl_script_heading *heading)
{
    find_frame(details, &heading->frame);
    if (heading->frame.size)
        return;
    /* The padding may have been lost on the way here. */
    struct pl_bytes rest = details = pl_words_trim(details);
    uint64_t address;
    if (pl_words_hex(pl_words_take_first(&rest), &address) && pl_bytes_ends_with(rest, PL_LITERAL(")")))
        heading->frame = details;
}

static bool parse_by_time(struct pl_bytes line, const struct pl_script_layout *layout,
                          struct pl_script_heading *heading)
{
    struct pl_bytes left = line;
    size_t before;
    do {
        if (!left.size)
            return false;
        before = line.size - left.size;
    } while (!parse_time(pl_words_take_first(&left), &heading->time_ns));
    heading->has_time = true;
    parse_identity(pl_bytes_take(line, before), layout, heading);

    struct pl_bytes rest = left, word = pl_words_take_first(&rest), after = rest;
    if (left.size - rest.size < ADDRESS_WIDTH || ends_with_colon(pl_words_take_first(&after)))
        heading->has_period = pl_words_decimal(word, &heading->period);
    if (heading->has_period) {
        left = rest;
        word = pl_words_take_first(&rest);
    }
    if (ends_with_colon(word)) {
        heading->event = pl_bytes_take(word, word.size - 1);
        left = rest;
    }
    parse_details(left, heading);
    return true;
}

static bool parse_by_event(struct pl_bytes line, const struct pl_script_layout *layout,
                           struct pl_script_heading *heading)
{
    struct pl_bytes left = line, previous = {0};
    while (left.size) {
        size_t before = line.size - left.size;
        struct pl_bytes word = pl_words_take_first(&left), rest = left, next = pl_words_take_first(&rest);
        /* Commands have colons too, as in "nginx: worker". */
        bool is_past_command = is_numeric_field(previous) || line.size - left.size > COMMAND_WIDTH || !next.size ||
                               left.size - rest.size >= ADDRESS_WIDTH;
        if (ends_with_colon(word) && is_past_command) {
            heading->event = pl_bytes_take(word, word.size - 1);
            parse_untimed(pl_bytes_take(line, before), layout, heading);
            parse_details(left, heading);
            return true;
        }
        previous = word;
    }
    return false;
}

bool pl_script_parse_heading(struct pl_bytes line, const struct pl_script_layout *layout,
                             struct pl_script_heading *heading)
{
    *heading = (struct pl_script_heading){0};
    if (layout->anchor == PL_SCRIPT_BY_TIME)
        return parse_by_time(line, layout, heading);
    if (layout->anchor == PL_SCRIPT_BY_EVENT)
        return parse_by_event(line, layout, heading);
    parse_untimed(pl_bytes_take(line, find_frame(line, &heading->frame)), layout, heading);
    /* perf ends each field with a space. Without one, any text could pass for a command. */
    return heading->frame.size || heading->has_tid || heading->has_period || pl_bytes_ends_with(line, PL_LITERAL(" "));
}
