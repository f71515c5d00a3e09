/* Each line ends in a newline, which stops every scan. */
#include "format/callgrind/lexer.h"

#include <ctype.h>

enum {
    WORD_LIMIT = PL_CALLGRIND_POSITION_LIMIT + PL_METRIC_LIMIT
};

void pl_callgrind_lexer_fini(struct pl_callgrind_lexer *lexer)
{
    free(lexer->lines.items);
    free(lexer->words.items);
    pl_buffer_fini(&lexer->copy);
}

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

uint64_t pl_callgrind_number_at(const uint8_t *at)
{
    uint64_t number;
    scan_number(at, &number);
    return number;
}

/* Returns the end of the line, or the first word that is no number. */
static inline const uint8_t *lex_words(struct pl_callgrind_lexer *lexer, const uint8_t *at,
                                       struct pl_callgrind_words *out)
{
    PL_VEC_RESERVE(&lexer->words, lexer->words.count + WORD_LIMIT);
    uint64_t *values = lexer->words.items + lexer->words.count;
    struct pl_callgrind_words words = {.most_positions = WORD_LIMIT};
    unsigned count = 0;
    for (const uint8_t *next; *at != '\n' && count < WORD_LIMIT; at = next) {
        uint8_t sign = *at;
        uint64_t size = 0;
        if (sign >= '0')
            next = scan_number(at, &size);
        else
            next = sign == '+' || sign == '-' ? scan_number(at + 1, &size) : sign == '*' || sign == '.' ? at + 1 : NULL;
        if (!(next = next_word(next)))
            break;
        values[count++] = sign == '-' ? -size : size;
        if (__builtin_expect(size > INT64_MAX, 0))
            words.huge_until = (uint16_t)count;
        if (sign >= '0')
            continue;
        words.relative |= count <= 8 ? 1 << (count - 1) : 0;
        if (sign == '.')
            words.most_positions = PL_MIN(words.most_positions, count - 1);
        else if (sign != '-')
            words.least_positions = (uint16_t)count;
    }
    words.count = (uint16_t)count;
    words.goes_on = *at != '\n';
    lexer->words.count += count;
    *out = words;
    return at;
}

/* Takes "(NUMBER)" and the blanks after it off the front, and returns the number plus one; or returns 0. */
static uint32_t take_number(struct pl_bytes *text)
{
    if (!text->size || text->data[0] != '(')
        return 0;
    uint64_t number = 0;
    size_t at = 1;
    for (; at < text->size && text->data[at] >= '0' && text->data[at] <= '9' && number < UINT32_MAX; at++)
        number = number * 10 + text->data[at] - '0';
    if (at == 1 || at == text->size || text->data[at++] != ')' || number >= UINT32_MAX)
        return 0;
    while (at < text->size && (text->data[at] == ' ' || text->data[at] == '\t'))
        at++;
    *text = pl_bytes_skip(*text, at);
    return (uint32_t)number + 1;
}

/* Of a line of the form KEY=VALUE. The commonest come first. */
static inline enum pl_callgrind_kind kind_of(struct pl_bytes key)
{
#define IS(literal) PL_CALLGRIND_IS(key, literal)
    return IS("fn")                   ? PL_CALLGRIND_FUNCTION
           : IS("cfn")                ? PL_CALLGRIND_CALLEE
           : IS("calls")              ? PL_CALLGRIND_CALLS
           : IS("fl")                 ? PL_CALLGRIND_FILE
           : IS("fi") || IS("fe")     ? PL_CALLGRIND_INLINED_FILE
           : IS("cfi") || IS("cfl")   ? PL_CALLGRIND_CALLEE_FILE
           : IS("cob")                ? PL_CALLGRIND_CALLEE_OBJECT
           : IS("ob")                 ? PL_CALLGRIND_OBJECT
           : IS("jfi")                ? PL_CALLGRIND_JUMP_FILE
           : IS("jfn")                ? PL_CALLGRIND_JUMP_FUNCTION
           : IS("jump") || IS("jcnd") ? PL_CALLGRIND_NOTHING
                                      : PL_CALLGRIND_UNREADABLE;
#undef IS
}

static const uint8_t *line_end(const uint8_t *at)
{
    return *at == '\n' ? at : rawmemchr(at, '\n');
}

/* Returns its newline. */
static inline const uint8_t *lex_line(struct pl_callgrind_lexer *lexer, const uint8_t *at,
                                      struct pl_callgrind_line *line)
{
    at = skip_blanks(at);
    line->kind = *at == '#' || *at == '\n' ? PL_CALLGRIND_NOTHING : PL_CALLGRIND_COSTS;
    if (*at <= '9')
        return line_end(line->kind == PL_CALLGRIND_COSTS ? lex_words(lexer, at, &line->words) : at);

    const uint8_t *mark = at;
    while ((unsigned)(*mark | 0x20) - 'a' < 26)
        mark++;
    struct pl_bytes key = pl_bytes_of(at, (size_t)(mark - at));
    line->kind = *mark == '=' ? kind_of(key) : key.size && *mark == ':' ? PL_CALLGRIND_HEADER : PL_CALLGRIND_UNREADABLE;
    if (line->kind == PL_CALLGRIND_CALLS)
        return line_end(lex_words(lexer, skip_blanks(mark + 1), &line->words));

    const uint8_t *end = line_end(mark);
    bool has_name = line->kind >= PL_CALLGRIND_FUNCTION;
    struct pl_bytes text = trimmed(has_name ? mark + 1 : at, end);
    line->text.number = has_name ? take_number(&text) : 0;
    line->text.start = text.size ? (uint32_t)(text.data - lexer->text) : 0;
    line->text.size = (uint32_t)text.size;
    /* Xdebug marks each run that it appends to a file. */
    if (!key.size && pl_bytes_starts_with(text, PL_LITERAL("==== NEW PROFILING")))
        line->kind = PL_CALLGRIND_NOTHING;
    return end;
}

static struct pl_bytes with_newlines(struct pl_callgrind_lexer *lexer, struct pl_block block)
{
    if (block.line_end == '\n' && !lexer->unfinished)
        return block.left;
    lexer->copy.size = 0;
    for (struct pl_bytes line; pl_block_next(&block, &line);) {
        pl_buffer_add(&lexer->copy, line);
        pl_buffer_add_byte(&lexer->copy, '\n');
    }
    return pl_buffer_bytes(&lexer->copy);
}

void pl_callgrind_lex(struct pl_callgrind_lexer *lexer, struct pl_block *block)
{
    lexer->unfinished = !pl_bytes_ends_with(block->left, pl_bytes_of(&block->line_end, 1));
    struct pl_bytes text = with_newlines(lexer, *block);
    lexer->text = text.data;
    lexer->lines.count = lexer->words.count = 0;
    PL_VEC_RESERVE(&lexer->words, 1);
    for (const uint8_t *at = text.data; at < text.data + text.size;) {
        PL_VEC_RESERVE(&lexer->lines, lexer->lines.count + 1);
        at = lex_line(lexer, at, &lexer->lines.items[lexer->lines.count++]) + 1;
    }
    block->lines = (uint32_t)lexer->lines.count;
    block->left.size = 0;
}
