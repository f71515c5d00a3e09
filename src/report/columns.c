#include "report/columns.h"

#include <wchar.h>

#include "base/text.h"

static size_t take_character(struct pl_bytes *text)
{
    int width = wcwidth((wchar_t)pl_text_next(text));
    return width < 0 ? 1 : (size_t)width;
}

size_t pl_columns_width(struct pl_bytes text)
{
    size_t width = 0;
    while (text.size)
        width += take_character(&text);
    return width;
}

size_t pl_columns_add(struct pl_buffer *out, struct pl_bytes text, size_t limit)
{
    enum {
        GAP = 3
    };
    size_t width = pl_columns_width(text);
    if (width <= limit || limit < (size_t)GAP * 3) {
        pl_buffer_add(out, text);
        return width;
    }
    /* The end of a qualified name says the most, so it gets more of the room. */
    struct pl_bytes rest = text;
    size_t head = 0;
    while (head < (limit - GAP) / 3)
        head += take_character(&rest);
    pl_buffer_add(out, pl_bytes_take(text, text.size - rest.size));
    pl_buffer_add_text(out, "...");
    size_t tail = width - head;
    while (head + GAP + tail > limit)
        tail -= take_character(&rest);
    pl_buffer_add(out, rest);
    return head + GAP + tail;
}
