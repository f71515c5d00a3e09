#include "report/svg/markup.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "report/columns.h"
#include "report/short_name.h"

#define ELLIPSIS "…"

enum {
    CUT_LEAST = 4 /* Columns. */
};

static bool continues_a_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

void pl_svg_add_name(struct pl_buffer *out, struct pl_bytes name)
{
    if (name.size <= PL_SVG_TEXT_LIMIT) {
        pl_text_add_printable(out, name);
        return;
    }
    size_t head = PL_SVG_TEXT_LIMIT / 2, tail = name.size - head;
    for (size_t i = 0; i < 3; i++) {
        head -= continues_a_character(name.data[head]);
        tail += continues_a_character(name.data[tail]);
    }
    pl_text_add_printable(out, pl_bytes_take(name, head));
    pl_buffer_add_text(out, ELLIPSIS);
    pl_text_add_printable(out, pl_bytes_skip(name, tail));
}

void pl_svg_add_escaped(struct pl_buffer *out, struct pl_bytes text)
{
    size_t done = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        /* XML 1.0, section 2.2, has no way to write U+FFFE and U+FFFF. */
        bool is_banned = byte == 0xef && at + 2 < text.size && text.data[at + 1] == 0xbf && text.data[at + 2] >= 0xbe;
        if (byte != '<' && byte != '>' && byte != '&' && !is_banned)
            continue;
        pl_buffer_add(out, pl_bytes_of(text.data + done, at - done));
        pl_buffer_add_text(out, is_banned ? "\ufffd" : byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&amp;");
        done = at + (is_banned ? 3 : 1);
    }
    pl_buffer_add(out, pl_bytes_skip(text, done));
}

void pl_svg_add_number(struct pl_buffer *out, const char *before, double value, unsigned decimals)
{
    for (unsigned i = 0; i < decimals; i++)
        value *= 10;
    uint64_t digits = (uint64_t)llround(value);
    for (; decimals && digits % 10 == 0; decimals--)
        digits /= 10;
    char text[32], *start = text + sizeof(text);
    for (unsigned place = 0; digits || place <= decimals; place++, digits /= 10) {
        if (place && place == decimals)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
    }
    pl_buffer_add_text(out, before);
    pl_buffer_add(out, pl_bytes_of(start, (size_t)(text + sizeof(text) - start)));
}

/* The longest start of `text` that fits. */
static struct pl_bytes take_columns(struct pl_bytes text, size_t columns)
{
    struct pl_bytes rest = text;
    for (size_t width = 0; rest.size;) {
        struct pl_bytes next = rest;
        pl_text_next(&next);
        width += pl_columns_width(pl_bytes_take(rest, rest.size - next.size));
        if (width > columns)
            break;
        rest = next;
    }
    return pl_bytes_take(text, text.size - rest.size);
}

/* What compilers put after the name of a function's part or copy. */
static bool is_suffix(struct pl_bytes rest)
{
    static const char *const words[] = {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    for (size_t i = 0; i < PL_COUNT(words); i++) {
        if (pl_bytes_starts_with(rest, pl_bytes_text(words[i])))
            return true;
    }
    return false;
}

/* As in libc.so.6+0x10. */
static bool is_address(struct pl_bytes name)
{
    while (name.size && isxdigit(name.data[name.size - 1]))
        name.size--;
    return pl_bytes_ends_with(name, PL_LITERAL("+0x"));
}

/* Drops the outer parts of a path such as java.util.HashMap.put, until it fits. */
static struct pl_bytes without_packages(struct pl_bytes name, size_t columns)
{
    if (pl_columns_width(name) <= columns || is_address(name))
        return name;
    for (size_t at = 1; at + 1 < name.size && !strchr("(<[ :", name.data[at - 1]); at++) {
        if (name.data[at] != '.' && name.data[at] != '/')
            continue;
        if (isdigit(name.data[at + 1]) || is_suffix(pl_bytes_skip(name, at)) || pl_columns_width(name) <= columns)
            break;
        name = pl_bytes_skip(name, at + 1);
        at = 0;
    }
    return name;
}

void pl_svg_add_cut(struct pl_buffer *out, struct pl_bytes text, size_t columns)
{
    PL_AUTO_BUFFER printable = {0};
    pl_svg_add_name(&printable, text);
    text = pl_buffer_bytes(&printable);
    if (pl_columns_width(text) <= columns) {
        pl_buffer_add(out, text);
    } else if (columns >= CUT_LEAST) {
        pl_buffer_add(out, take_columns(text, columns - 1));
        pl_buffer_add_text(out, ELLIPSIS);
    }
}

void pl_svg_add_label(struct pl_buffer *out, struct pl_bytes name, size_t columns)
{
    if (columns < CUT_LEAST && name.size > columns)
        return;
    PL_AUTO_BUFFER brief = {0};
    pl_short_name_add_uncut(&brief, name, columns);
    pl_svg_add_cut(out, without_packages(pl_buffer_bytes(&brief), columns), columns);
}

void pl_svg_finish_text(struct pl_buffer *out, struct pl_bytes text, double font_size)
{
    double length = 0;
    bool is_ascii = true;
    for (struct pl_bytes rest = text; rest.size;) {
        struct pl_bytes from = rest;
        uint32_t character = pl_text_next(&rest);
        size_t columns = character < 0x80 ? 1 : pl_columns_width(pl_bytes_take(from, from.size - rest.size));
        is_ascii &= character < 0x80;
        length += columns > 1 ? 1 : (double)columns * PL_SVG_ADVANCE;
    }
    if (!is_ascii) /* Other characters may come from any font. */
        pl_buffer_printf(out, " textLength=\"%.1f\" lengthAdjust=\"spacingAndGlyphs\"", length * font_size);
    pl_buffer_add_byte(out, '>');
    pl_svg_add_escaped(out, text);
    pl_buffer_add_text(out, "</text>");
}

struct pl_bytes pl_svg_take_line(struct pl_bytes *text, size_t columns)
{
    const uint8_t *end = memchr(text->data, '\n', text->size);
    struct pl_bytes whole = end ? pl_bytes_take(*text, (size_t)(end - text->data)) : *text;
    struct pl_bytes line = take_columns(whole, columns);
    const uint8_t *space = line.size < whole.size ? memrchr(line.data, ' ', line.size) : NULL;
    if (space)
        line.size = (size_t)(space - line.data);
    *text = pl_bytes_skip(*text, line.size + (space || (end && line.size == whole.size)));
    return line;
}
