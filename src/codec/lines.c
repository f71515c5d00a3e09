#include "codec/lines.h"

enum {
    SNIFF_SIZE = 64 << 10
};

uint8_t pl_line_end_of(struct pl_bytes head)
{
    head = pl_bytes_take(head, SNIFF_SIZE);
    return head.size && !memchr(head.data, '\n', head.size) && memchr(head.data, '\r', head.size - 1) ? '\r' : '\n';
}

void pl_lines_init(struct pl_lines *lines, struct pl_input *input)
{
    *lines = (struct pl_lines){.input = input, .line_end = pl_line_end_of(pl_input_peek(input, SNIFF_SIZE))};
}

static bool find_line(struct pl_lines *lines, struct pl_bytes *line)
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

bool pl_lines_next(struct pl_lines *lines, struct pl_bytes *line)
{
    if (!find_line(lines, line))
        return false;
    if (pl_bytes_ends_with(*line, PL_LITERAL("\r")))
        line->size--;
    lines->number++;
    return true;
}
