#include "codec/json_reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

enum {
    END = -1
};

static size_t left(const struct pl_json_reader *json)
{
    return (size_t)(json->end - json->at);
}

static uint64_t offset(const struct pl_json_reader *json)
{
    return pl_input_offset(json->input) + (uint64_t)(json->at - json->window);
}

static void set_window(struct pl_json_reader *json, struct pl_bytes bytes)
{
    json->window = json->at = bytes.size ? bytes.data : (const uint8_t *)"";
    json->end = json->at + bytes.size;
}

/* Whether `wanted` bytes can be had. It may move the window. */
static bool have(struct pl_json_reader *json, size_t wanted)
{
    if (left(json) < wanted && !json->stopped) {
        pl_input_consume(json->input, (size_t)(json->at - json->window));
        set_window(json, pl_input_peek(json->input, wanted));
    }
    return left(json) >= wanted;
}

static void stop(struct pl_json_reader *json)
{
    json->stopped = true;
    json->at = json->end;
}

struct pl_json_reader pl_json_reader_of(struct pl_input *input)
{
    struct pl_json_reader json = {.input = input, .line = 1, .line_offset = pl_input_offset(input)};
    set_window(&json, pl_bytes_of(NULL, 0));
    return json;
}

void pl_json_reader_fini(struct pl_json_reader *json)
{
    pl_error_free(json->error);
    pl_buffer_fini(&json->key);
    pl_buffer_fini(&json->text);
    pl_buffer_fini(&json->skipping);
}

void pl_json_fail(struct pl_json_reader *json, const char *format, ...)
{
    if (json->stopped)
        return;
    PL_AUTO_FREE char *message = PL_FORMATTED(format);
    json->error = pl_error_new(PL_ERR_CORRUPT, "line %" PRIu64 ", column %" PRIu64 ": %s", json->line,
                               offset(json) - json->line_offset + 1, message);
    stop(json);
}

static void expected(struct pl_json_reader *json, const char *what)
{
    if (!have(json, 1))
        stop(json);
    else if (*json->at >= ' ' && *json->at <= '~')
        pl_json_fail(json, "expected %s, found `%c`", what, *json->at);
    else
        pl_json_fail(json, "expected %s, found the byte 0x%02x", what, *json->at);
}

static int pass_spaces(struct pl_json_reader *json)
{
    while (have(json, 1)) {
        const uint8_t *at = json->at;
        while (at < json->end && (*at == ' ' || *at == '\t' || *at == '\r'))
            at++;
        json->at = at;
        if (at == json->end)
            continue;
        if (*at != '\n')
            return *at;
        json->at++;
        json->line++;
        json->line_offset = offset(json);
    }
    return END;
}

/* The next byte that isn't white space, which is left unread. */
static inline int look(struct pl_json_reader *json)
{
    return json->end > json->at && *json->at > ' ' ? *json->at : pass_spaces(json);
}

static bool is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

enum pl_json_kind pl_json_peek(struct pl_json_reader *json)
{
    int byte = look(json);
    if (is_digit(byte) || byte == '-')
        return PL_JSON_NUMBER;
    switch (byte) {
    case '"':
        return PL_JSON_STRING;
    case '[':
        return PL_JSON_ARRAY;
    case '{':
        return PL_JSON_OBJECT;
    case 'n':
        return PL_JSON_NULL;
    case 't':
    case 'f':
        return PL_JSON_BOOL;
    default:
        expected(json, "a value");
        return PL_JSON_NOTHING;
    }
}

static bool read_word(struct pl_json_reader *json, const char *word)
{
    for (const char *letter = word; *letter; letter++, json->at++) {
        if (!have(json, 1) || *json->at != (uint8_t)*letter) {
            expected(json, word);
            return false;
        }
    }
    return true;
}

/* Where a value of another kind was wanted. */
static void read_null_for(struct pl_json_reader *json, const char *wanted)
{
    if (look(json) == 'n')
        read_word(json, "null");
    else
        expected(json, wanted);
}

/* The value of four hexadecimal digits, or a negative number. */
static int32_t code_unit(const uint8_t *digits)
{
    int32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        if (!isxdigit(digits[i]))
            return -1;
        unit = unit << 4 | (is_digit(digits[i]) ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

/* What follows a backslash (section 7). */
static uint32_t read_escape(struct pl_json_reader *json)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    have(json, sizeof("ud800\\udc00"));
    const char *letter = left(json) ? memchr(letters, *json->at, sizeof(letters) - 1) : NULL;
    if (letter) {
        json->at++;
        return (uint32_t)meanings[letter - letters];
    }
    if (left(json) && *json->at == 'u' && left(json) < 5)
        stop(json);
    int32_t unit = left(json) && *json->at == 'u' ? code_unit(json->at + 1) : -1;
    if (unit < 0) {
        expected(json, "an escape such as \\n or \\u00e9");
        return 0;
    }
    json->at += 5;
    if (unit < 0xd800 || unit >= 0xe000)
        return (uint32_t)unit;
    int32_t low = left(json) >= 6 && !memcmp(json->at, "\\u", 2) ? code_unit(json->at + 2) : -1;
    if (unit >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
        return PL_REPLACEMENT_CHARACTER;
    json->at += 6;
    return (uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
}

static struct pl_bytes read_plain_run(struct pl_json_reader *json)
{
    const uint8_t *start = json->at, *at = start;
    while (at < json->end && *at != '"' && *at != '\\' && *at >= ' ')
        at++;
    json->at = at;
    return pl_bytes_of(start, (size_t)(at - start));
}

/* From the opening quote. A string that isn't `kept` takes no memory. */
static struct pl_bytes read_quoted(struct pl_json_reader *json, bool kept)
{
    struct pl_buffer *text = &json->text;
    json->at++;
    for (text->size = 0; !json->stopped; text->size = kept ? text->size : 0) {
        struct pl_bytes run = read_plain_run(json);
        bool closed = left(json) && *json->at == '"';
        json->at += closed;
        if (closed && !text->size)
            return run;
        pl_buffer_add(text, run);
        if (closed)
            return pl_buffer_bytes(text);
        if (text->size > PL_JSON_STRING_LIMIT) {
            pl_json_fail(json, "a string is longer than %d MiB, the limit", PL_JSON_STRING_LIMIT >> 20);
        } else if (!have(json, 1) || *json->at < ' ') {
            expected(json, "the rest of a string");
        } else if (*json->at == '\\') {
            json->at++;
            pl_text_add_character(text, read_escape(json));
        }
    }
    return PL_LITERAL("");
}

struct pl_bytes pl_json_read_string(struct pl_json_reader *json)
{
    if (look(json) == '"')
        return read_quoted(json, true);
    read_null_for(json, "a string");
    return PL_LITERAL("");
}

/* A number's text (section 6), as a whole number and a power of ten. */
struct decimal {
    const uint8_t *start, *digits_end;
    uint64_t mantissa; /* Meaningless beyond 19 digits. */
    int digits, exponent;
};

/* Returns how many there were, which must be at least one. */
static inline int read_digits(struct pl_json_reader *json, const uint8_t *limit, uint64_t *value)
{
    const uint8_t *start = json->at, *at = start;
    uint64_t sum = *value;
    for (; at < limit && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    json->at = at;
    *value = sum;
    if (at == start && at < limit)
        expected(json, "a digit");
    return (int)(at - start);
}

static int read_exponent(struct pl_json_reader *json, const uint8_t *limit)
{
    enum {
        BEYOND_ANY_DOUBLE = 9999
    };
    bool negative = json->at < limit && *json->at == '-';
    json->at += negative || (json->at < limit && *json->at == '+');
    int exponent = 0;
    if (json->at < limit && !is_digit(*json->at))
        expected(json, "a digit");
    for (; json->at < limit && is_digit(*json->at); json->at++)
        exponent = PL_MIN(exponent * 10 + (*json->at - '0'), BEYOND_ANY_DOUBLE);
    return negative ? -exponent : exponent;
}

static inline bool read_decimal(struct pl_json_reader *json, struct decimal *number)
{
    bool near_end = left(json) <= PL_JSON_NUMBER_LIMIT && !have(json, PL_JSON_NUMBER_LIMIT + 1);
    const uint8_t *limit = near_end ? json->end : json->at + PL_JSON_NUMBER_LIMIT + 1;
    *number = (struct decimal){.start = json->at};
    json->at += *json->at == '-';
    if (json->at < limit && *json->at == '0')
        json->at++;
    else
        number->digits = read_digits(json, limit, &number->mantissa);
    if (json->at < limit && *json->at == '.') {
        json->at++;
        number->exponent = -read_digits(json, limit, &number->mantissa);
        number->digits -= number->exponent;
    }
    number->digits_end = json->at;
    if (json->at < limit && (*json->at | 0x20) == 'e') {
        json->at++;
        number->exponent += read_exponent(json, limit);
    }
    if (json->at == limit && !near_end)
        pl_json_fail(json, "a number is longer than %d characters, the limit", PL_JSON_NUMBER_LIMIT);
    else if (json->at == limit && (json->depth || !is_digit(limit[-1])))
        stop(json); /* It may have lost digits. */
    return !json->stopped;
}

/* Without its point, the text means the same to strtod() in every locale. */
static double convert_slowly(const struct decimal *number)
{
    char text[PL_JSON_NUMBER_LIMIT + 16];
    size_t size = 0;
    for (const uint8_t *at = number->start; at < number->digits_end; at++) {
        if (*at != '.')
            text[size++] = (char)*at;
    }
    snprintf(text + size, sizeof(text) - size, "e%d", number->exponent);
    return strtod(text, NULL);
}

double pl_json_read_number(struct pl_json_reader *json)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int byte = look(json);
    if (!is_digit(byte) && byte != '-') {
        read_null_for(json, "a number");
        return NAN;
    }
    struct decimal number;
    if (!read_decimal(json, &number))
        return NAN;
    /* Where both operands are exact, one operation rounds correctly. */
    if (number.digits > 19 || number.mantissa > UINT64_C(1) << 53 || abs(number.exponent) >= (int)PL_COUNT(powers))
        return convert_slowly(&number);
    double value = (double)(int64_t)number.mantissa;
    value = number.exponent < 0 ? value / powers[-number.exponent] : value * powers[number.exponent];
    return byte == '-' ? -value : value;
}

void pl_json_enter(struct pl_json_reader *json, char bracket)
{
    if (look(json) != bracket) {
        read_null_for(json, bracket == '{' ? "an object" : "an array");
        json->in_null = true;
    } else if (json->depth == PL_JSON_DEPTH_LIMIT) {
        pl_json_fail(json, "values are nested more than %d deep, the limit", PL_JSON_DEPTH_LIMIT);
    } else {
        json->at++;
        json->depth++;
        json->at_first = true;
    }
}

static inline bool advance(struct pl_json_reader *json, char closer)
{
    bool at_first = json->at_first, in_null = json->in_null;
    json->at_first = json->in_null = false;
    if (in_null)
        return false;
    int byte = look(json);
    if (byte == closer) {
        json->at++;
        json->depth--;
        return false;
    }
    if (at_first ? byte == END : byte != ',') {
        expected(json, closer == '}' ? "a comma or }" : "a comma or ]");
        return false;
    }
    json->at += !at_first;
    return true;
}

bool pl_json_next_item(struct pl_json_reader *json)
{
    return advance(json, ']');
}

static bool next_member(struct pl_json_reader *json, bool keep_key)
{
    if (!advance(json, '}'))
        return false;
    if (look(json) != '"') {
        expected(json, "a key in quotes");
        return false;
    }
    struct pl_bytes key = read_quoted(json, keep_key);
    if (keep_key) {
        json->key.size = 0;
        pl_buffer_add(&json->key, key);
    }
    if (look(json) == ':')
        json->at++;
    else
        expected(json, "a colon");
    return !json->stopped;
}

bool pl_json_next_key(struct pl_json_reader *json)
{
    return next_member(json, true);
}

void pl_json_skip(struct pl_json_reader *json)
{
    struct pl_buffer *open = &json->skipping; /* The bracket of each level. */
    do {
        struct decimal number;
        switch (pl_json_peek(json)) {
        case PL_JSON_ARRAY:
        case PL_JSON_OBJECT:
            pl_buffer_add_byte(open, *json->at);
            pl_json_enter(json, (char)*json->at);
            break;
        case PL_JSON_STRING:
            read_quoted(json, false);
            break;
        case PL_JSON_NUMBER:
            read_decimal(json, &number);
            break;
        case PL_JSON_BOOL:
            read_word(json, *json->at == 't' ? "true" : "false");
            break;
        case PL_JSON_NULL:
            read_word(json, "null");
            break;
        case PL_JSON_NOTHING:
            break;
        }
        while (open->size && !(open->data[open->size - 1] == '{' ? next_member(json, false) : advance(json, ']')))
            open->size--;
    } while (open->size);
}

struct pl_bytes pl_json_peek_line(struct pl_json_reader *json)
{
    enum {
        LONGEST = 256
    };
    look(json);
    have(json, LONGEST);
    struct pl_bytes text = pl_bytes_of(json->at, PL_MIN(left(json), (size_t)LONGEST));
    const uint8_t *line_end = memchr(text.data, '\n', text.size);
    return line_end ? pl_bytes_take(text, (size_t)(line_end - text.data)) : text;
}

void pl_json_skip_line(struct pl_json_reader *json)
{
    while (have(json, 1) && *json->at != '\n') {
        const uint8_t *line_end = memchr(json->at, '\n', left(json));
        json->at = line_end ? line_end : json->end;
    }
}
