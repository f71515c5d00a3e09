#include "base/text.h"

#include <ctype.h>

uint32_t pl_text_next(struct pl_bytes *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    struct pl_bytes from = *text;
    uint32_t character = from.data[0];
    *text = pl_bytes_skip(from, 1);
    if (character < 0x80)
        return character;

    size_t size = character >= 0xf8 ? 0 : character >= 0xf0 ? 4 : character >= 0xe0 ? 3 : character >= 0xc0 ? 2 : 0;
    if (!size || size > from.size)
        return PL_REPLACEMENT_CHARACTER;
    character &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((from.data[i] & 0xc0) != 0x80)
            return PL_REPLACEMENT_CHARACTER;
        character = character << 6 | (from.data[i] & 0x3f);
    }
    if (character < least[size] || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        return PL_REPLACEMENT_CHARACTER;
    *text = pl_bytes_skip(from, size);
    return character;
}

void pl_text_add_character(struct pl_buffer *out, uint32_t character)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    pl_buffer_add_byte(out, lead[more] | (uint8_t)(character >> 6 * more));
    while (more--)
        pl_buffer_add_byte(out, 0x80 | ((character >> 6 * more) & 0x3f));
}

void pl_text_add_printable(struct pl_buffer *out, struct pl_bytes text)
{
    size_t plain = 0;
    while (plain < text.size && text.data[plain] >= 0x20 && text.data[plain] < 0x7f)
        plain++;
    pl_buffer_add(out, pl_bytes_take(text, plain));
    for (text = pl_bytes_skip(text, plain); text.size;) {
        uint32_t character = pl_text_next(&text);
        bool reorders = (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
        if (character < 0x20 || (character >= 0x7f && character < 0xa0))
            pl_buffer_printf(out, "\\x%02x", character);
        else if (reorders)
            pl_buffer_printf(out, "\\u%04x", character);
        else
            pl_text_add_character(out, character);
    }
}

struct pl_bytes pl_text_basename(struct pl_bytes path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? pl_bytes_skip(path, (size_t)(slash + 1 - path.data)) : path;
}

void pl_text_add_shell_word(struct pl_buffer *out, struct pl_bytes text)
{
    bool is_plain = text.size;
    for (size_t i = 0; i < text.size; i++)
        is_plain &= isalnum(text.data[i]) || (text.data[i] && strchr("_-+=./:,@%", text.data[i]));
    PL_AUTO_BUFFER printable = {0};
    pl_text_add_printable(&printable, text);
    pl_buffer_add_text(out, is_plain ? "" : "'");
    for (size_t i = 0; i < printable.size; i++) {
        if (printable.data[i] == '\'')
            pl_buffer_add_text(out, "'\\''");
        else
            pl_buffer_add_byte(out, printable.data[i]);
    }
    pl_buffer_add_text(out, is_plain ? "" : "'");
}
