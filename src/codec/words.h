/* Taking a line of text apart. Nothing here copies, or reads outside the bytes given. */
#pragma once

#include "base/bytes.h"

static inline bool pl_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static inline bool pl_is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static inline struct pl_bytes pl_words_trim(struct pl_bytes text)
{
    while (text.size && pl_is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size && pl_is_blank(text.data[0]))
        text = pl_bytes_of(text.data + 1, text.size - 1);
    return text;
}

/* Takes the first word, and the blanks before it, off `*text`. Empty if there is none. */
static inline struct pl_bytes pl_words_take_first(struct pl_bytes *text)
{
    size_t start = 0;
    while (start < text->size && pl_is_blank(text->data[start]))
        start++;
    size_t end = start;
    while (end < text->size && !pl_is_blank(text->data[end]))
        end++;
    struct pl_bytes word = pl_bytes_skip(pl_bytes_take(*text, end), start);
    *text = pl_bytes_skip(*text, end);
    return word;
}

/* The same from the end. `*text` must not end with a blank, and won't afterwards. */
static inline struct pl_bytes pl_words_take_last(struct pl_bytes *text)
{
    size_t start = text->size;
    while (start && !pl_is_blank(text->data[start - 1]))
        start--;
    struct pl_bytes word = pl_bytes_skip(*text, start);
    while (start && pl_is_blank(text->data[start - 1]))
        start--;
    text->size = start;
    return word;
}

/* These two remove what they are given, and say whether it was there. */
static inline bool pl_words_drop_prefix(struct pl_bytes *text, struct pl_bytes prefix)
{
    bool found = pl_bytes_starts_with(*text, prefix);
    *text = found ? pl_bytes_skip(*text, prefix.size) : *text;
    return found;
}

static inline bool pl_words_drop_suffix(struct pl_bytes *text, struct pl_bytes suffix)
{
    bool found = pl_bytes_ends_with(*text, suffix);
    text->size -= found ? suffix.size : 0;
    return found;
}

/* Splits `text` around the first `mark`. Without one, the results are untouched. */
static inline bool pl_words_split(struct pl_bytes text, struct pl_bytes mark, struct pl_bytes *before,
                                  struct pl_bytes *after)
{
    const uint8_t *at = text.size ? memmem(text.data, text.size, mark.data, mark.size) : NULL;
    if (at) {
        *before = pl_bytes_take(text, (size_t)(at - text.data));
        *after = pl_bytes_skip(text, (size_t)(at - text.data) + mark.size);
    }
    return at;
}

static inline bool pl_words_contain(struct pl_bytes text, struct pl_bytes mark)
{
    return text.size && memmem(text.data, text.size, mark.data, mark.size);
}

/* Whether all of `word` is a number that fits. If not, `*out` is untouched. */
static inline bool pl_words_decimal(struct pl_bytes word, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!pl_is_digit(word.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, word.data[i] - '0', &value))
            return false;
    }
    if (word.size)
        *out = value;
    return word.size;
}

/* The same in lower-case hexadecimal, without "0x". */
static inline bool pl_words_hex(struct pl_bytes word, uint64_t *out)
{
    if (!word.size || word.size > 16)
        return false;
    uint64_t value = 0;
    for (size_t i = 0; i < word.size; i++) {
        uint8_t byte = word.data[i];
        if (!pl_is_digit(byte) && (byte < 'a' || byte > 'f'))
            return false;
        value = value << 4 | (pl_is_digit(byte) ? byte - '0' : byte - 'a' + 10);
    }
    *out = value;
    return true;
}

/* Takes ":LINE" off the end of a place in the source, if it is there. */
static inline bool pl_words_drop_line_number(struct pl_bytes *place, uint32_t *line)
{
    size_t start = place->size;
    while (start && pl_is_digit(place->data[start - 1]))
        start--;
    uint64_t number;
    if (!start || place->data[start - 1] != ':' || !pl_words_decimal(pl_bytes_skip(*place, start), &number) ||
        number > UINT32_MAX)
        return false;
    place->size = start - 1;
    *line = (uint32_t)number;
    return true;
}
