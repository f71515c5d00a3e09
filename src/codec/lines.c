#include "codec/lines.h"

#include "base/text.h"

enum {
    SNIFF_SIZE = 64 << 10
};

void pl_lines_init(struct pl_lines *lines, struct pl_input *input)
{
    *lines = (struct pl_lines){.input = input, .line_end = '\n'};
    struct pl_bytes head = pl_input_peek(input, SNIFF_SIZE);
    if (head.size < 4)
        return;
    const uint8_t *b = head.data;
    if (pl_bytes_starts_with(head, PL_LITERAL("\xef\xbb\xbf"))) {
        pl_input_consume(input, 3);
    } else if ((b[0] == 0xff && b[1] == 0xfe) || (b[0] == 0xfe && b[1] == 0xff)) {
        lines->wide = true;
        lines->big_endian = b[0] == 0xfe;
        pl_input_consume(input, 2);
    } else if ((b[0] && !b[1] && b[2] && !b[3]) || (!b[0] && b[1] && !b[2] && b[3])) {
        lines->wide = true; /* No mark, but ASCII in 16-bit units. */
        lines->big_endian = !b[0];
    }
    if (!memchr(b, '\n', head.size) && memchr(b, '\r', head.size - 1))
        lines->line_end = '\r';
}

void pl_lines_fini(struct pl_lines *lines)
{
    pl_buffer_fini(&lines->decoded);
}

static bool next_narrow(struct pl_lines *lines, struct pl_bytes *line)
{
    for (size_t searched = 0; searched <= PL_LINE_LIMIT;) {
        struct pl_bytes window = pl_input_peek(lines->input, searched + 1);
        bool at_end = window.size <= searched;
        const uint8_t *end = at_end ? NULL : memchr(window.data + searched, lines->line_end, window.size - searched);
        if (end || at_end) {
            *line = end ? pl_bytes_take(window, (size_t)(end - window.data)) : window;
            pl_input_consume(lines->input, line->size + (end != NULL));
            return window.size;
        }
        searched = window.size;
    }
    lines->too_long = true;
    return false;
}

/* The next UTF-16 unit, left unconsumed, or -1 at the end. */
static int peek_unit(struct pl_lines *lines)
{
    struct pl_bytes window = pl_input_peek(lines->input, 2);
    return window.size < 2 ? -1 : window.data[!lines->big_endian] << 8 | window.data[lines->big_endian];
}

static bool next_wide(struct pl_lines *lines, struct pl_bytes *line)
{
    lines->decoded.size = 0;
    if (peek_unit(lines) < 0)
        return false;
    for (int unit; (unit = peek_unit(lines)) >= 0;) {
        pl_input_consume(lines->input, 2);
        if (unit == lines->line_end)
            break;
        uint32_t character = (uint32_t)unit;
        if (unit >> 10 == 0xd800 >> 10 && peek_unit(lines) >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10) + ((uint32_t)peek_unit(lines) & 0x3ff);
            pl_input_consume(lines->input, 2);
        } else if (unit >= 0xd800 && unit < 0xe000) {
            character = PL_REPLACEMENT_CHARACTER;
        }
        pl_text_add_character(&lines->decoded, character);
        if (lines->decoded.size > PL_LINE_LIMIT) {
            lines->too_long = true;
            return false;
        }
    }
    *line = pl_buffer_bytes(&lines->decoded);
    return true;
}

bool pl_lines_next(struct pl_lines *lines, struct pl_bytes *line)
{
    if (!(lines->wide ? next_wide(lines, line) : next_narrow(lines, line)))
        return false;
    if (pl_bytes_ends_with(*line, PL_LITERAL("\r")))
        line->size--;
    lines->number++;
    return true;
}
