#include "format/folded.h"

#include <ctype.h>
#include <inttypes.h>

#include "codec/lines.h"
#include "model/builder.h"

struct entry {
    struct pl_bytes stack;
    int64_t count;
    uint32_t decimals;
};

enum line_kind {
    ENTRY,
    IGNORED,
    UNREADABLE,
    TOO_LARGE
};

/* Equal stacks share a sample, so memory follows the distinct stacks. */
struct known_stack {
    uint32_t stack, end;
    uint32_t sample;
};

struct reader {
    struct pl_profile *profile;
    uint32_t metric;
    pl_ids frame_of_name; /* By string id. */
    PL_TABLE(struct known_stack) known;
};

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static struct pl_bytes trim(struct pl_bytes text)
{
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_blank(text.data[0]))
        text = pl_bytes_skip(text, 1);
    return text;
}

/* Digits with at most one point. Decimals past the limit are dropped. */
static enum line_kind parse_count(struct pl_bytes text, struct entry *entry)
{
    bool in_fraction = false, has_digit = false, overflowed = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.' && !in_fraction) {
            in_fraction = true;
        } else if (!isdigit(text.data[i])) {
            return UNREADABLE;
        } else if (entry->decimals < PL_DECIMALS_LIMIT) {
            has_digit = true;
            entry->decimals += in_fraction;
            overflowed |= __builtin_mul_overflow(entry->count, 10, &entry->count);
            overflowed |= __builtin_add_overflow(entry->count, text.data[i] - '0', &entry->count);
        }
    }
    for (; entry->decimals && entry->count % 10 == 0; entry->decimals--)
        entry->count /= 10;
    return !has_digit ? UNREADABLE : overflowed ? TOO_LARGE : ENTRY;
}

static enum line_kind parse_line(struct pl_bytes line, struct entry *entry)
{
    line = trim(line);
    if (!line.size || line.data[0] == '#' || pl_bytes_starts_with(line, PL_LITERAL("// ")))
        return IGNORED;
    size_t split = line.size;
    while (split && !is_blank(line.data[split - 1]))
        split--;
    *entry = (struct entry){.stack = trim(pl_bytes_take(line, split))};
    return split ? parse_count(pl_bytes_skip(line, split), entry) : UNREADABLE;
}

static uint32_t frame_named(struct reader *reader, struct pl_bytes name)
{
    struct pl_profile *profile = reader->profile;
    uint32_t string = pl_profile_add_bytes(profile, name);
    if (string >= reader->frame_of_name.count)
        PL_VEC_RESIZE(&reader->frame_of_name, string + 1);
    uint32_t *frame = &reader->frame_of_name.items[string];
    if (!*frame) {
        uint32_t module = 0;
        struct pl_bytes suffix = PL_LITERAL(PL_FOLDED_KERNEL_SUFFIX);
        if (name.size > suffix.size && pl_bytes_ends_with(name, suffix)) {
            name.size -= suffix.size;
            module = pl_profile_add_module(
                profile, (struct pl_module){pl_profile_add_text(profile, PL_NAME_KERNEL), 0, PL_MODULE_KERNEL});
        }
        *frame = pl_profile_add_named_frame(profile, name, module);
    }
    return *frame;
}

static struct pl_error *add_entry(struct reader *reader, const struct entry *entry)
{
    struct known_stack key = {.end = PL_END_ROOT, .sample = (uint32_t)reader->profile->samples.count};
    for (struct pl_bytes left = entry->stack; left.size;) {
        const uint8_t *separator = memchr(left.data, ';', left.size);
        struct pl_bytes name = separator ? pl_bytes_take(left, (size_t)(separator - left.data)) : left;
        left = pl_bytes_skip(left, name.size + 1);
        name = trim(name);
        if (!key.stack && pl_bytes_equal(name, PL_LITERAL(PL_NAME_TRUNCATED)))
            key.end = PL_END_UNSTATED;
        else if (name.size)
            key.stack = pl_profile_add_stack(reader->profile, key.stack, frame_named(reader, name));
    }
    uint32_t id = PL_TABLE_INTERN_KEY(&reader->known, key, offsetof(struct known_stack, sample));
    uint32_t sample = reader->known.items[id].sample;
    if (sample == key.sample)
        pl_profile_add_sample(reader->profile, (struct pl_sample){.stack = key.stack, .end = key.end});
    return pl_profile_add_value(reader->profile, sample, reader->metric, entry->count, entry->decimals);
}

static struct pl_error *read_lines(struct reader *reader, struct pl_read *read)
{
    struct pl_lines lines;
    pl_lines_init(&lines, read->input);
    for (struct pl_bytes line; pl_lines_next(&lines, &line);) {
        struct entry entry;
        enum line_kind kind = parse_line(line, &entry);
        if (kind == TOO_LARGE)
            return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 ": the count passes 2^63, the limit", lines.number);
        if (kind == UNREADABLE)
            pl_read_skip_line(read, lines.number);
        struct pl_error *err = kind == ENTRY ? add_entry(reader, &entry) : NULL;
        if (err)
            return pl_error_wrap(err, "line %" PRIu64, lines.number);
    }
    if (lines.too_long)
        return pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 " is longer than %zu MiB, the limit", lines.number + 1,
                            PL_LINE_LIMIT >> 20);
    if (read->skipped_lines > reader->known.count * 2 + 100 || !reader->known.count)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "line %" PRIu64 ": not a profile; expected folded stacks such as \"main;work 12\"",
                            PL_MAX(read->first_skipped_line, UINT64_C(1)));
    return NULL;
}

static struct pl_error *folded_read(struct pl_read *read)
{
    struct reader reader = {.profile = read->profile};
    PL_TRY(pl_profile_add_metric(read->profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &reader.metric));
    struct pl_error *err = read_lines(&reader, read);
    pl_ids_fini(&reader.frame_of_name);
    PL_TABLE_FINI(&reader.known);
    return err;
}

/* Text in which entries are common, or whose first real line is too long to judge. */
static bool folded_matches(struct pl_bytes head)
{
    enum {
        TITLE_LINES = 20
    };
    PL_AUTO(pl_input) input = pl_input_from_memory("", head);
    struct pl_lines lines;
    pl_lines_init(&lines, input);
    size_t entries = 0, others = 0, controls = 0;
    for (struct pl_bytes line; pl_lines_next(&lines, &line);) {
        struct entry entry;
        enum line_kind kind = parse_line(line, &entry);
        bool unfinished = head.size == PL_FORMAT_HEAD_SIZE && !pl_input_peek(input, 1).size;
        entries += kind == ENTRY || kind == TOO_LARGE || (unfinished && !others);
        others += kind == UNREADABLE;
        for (size_t i = 0; i < line.size; i++)
            controls += line.data[i] < ' ' && line.data[i] != '\t';
    }
    return entries && others <= entries + TITLE_LINES && controls <= 8 + head.size / 32;
}

const struct pl_format pl_format_folded = {
    .name = "folded",
    .matches = folded_matches,
    .read = folded_read,
    .write = pl_folded_write,
};
