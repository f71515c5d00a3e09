#include "tui/last_line.h"

enum {
    ESC = 0x1b
};

/* ECMA-48 has sequences in section 5.4, and strings in 5.6. */
enum place {
    IN_TEXT,
    AFTER_ESC,
    IN_SEQUENCE,
    IN_STRING
};

static void add_byte(struct pl_last_line *line, uint8_t byte)
{
    if (byte == ESC) {
        line->place = AFTER_ESC;
    } else if (byte == '\n' || byte == '\r') {
        line->place = IN_TEXT;
        line->size = 0;
    } else if (line->place == AFTER_ESC) {
        line->place = byte == '[' ? IN_SEQUENCE : byte == ']' ? IN_STRING : byte < '0' ? AFTER_ESC : IN_TEXT;
    } else if (line->place != IN_TEXT) {
        if (line->place == IN_SEQUENCE ? byte >= '@' : byte == '\a')
            line->place = IN_TEXT;
    } else if ((byte > ' ' || (line->size && (byte == ' ' || byte == '\t'))) && line->size < sizeof(line->text) - 1) {
        line->text[line->size++] = (char)(byte == '\t' ? ' ' : byte);
        line->text[line->size] = 0;
    }
}

void pl_last_line_add(struct pl_last_line *line, struct pl_bytes output)
{
    for (size_t i = 0; i < output.size; i++)
        add_byte(line, output.data[i]);
}
