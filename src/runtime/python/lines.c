/* See Objects/lnotab_notes.txt for 3.9 and 3.10, and InternalDocs/code_objects.md for the others. */
#include "runtime/python/lines.h"

#include "base/cursor.h"

enum form {
    FORM_ONE_LINE = 10, /* This and the next two add 0, 1 or 2 to the line. */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
};

static void add(pl_py_lines *lines, uint64_t offset, uint32_t line)
{
    struct pl_py_line *last = &lines->items[lines->count - 1];
    if (last->offset == offset)
        last->line = line;
    else if (last->line != line)
        PL_VEC_PUSH(lines, (struct pl_py_line){offset, line});
}

static uint32_t read_delta(struct pl_cursor *in)
{
    uint32_t bits = 0;
    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
        byte = (unsigned)pl_cursor_uint(in, 1);
        bits |= (byte & 63) << shift;
    }
    return bits & 1 ? -(bits >> 1) : bits >> 1;
}

static void decode_locations(struct pl_cursor *in, uint32_t line, pl_py_lines *out)
{
    for (uint64_t offset = 0; pl_cursor_left(in) && !in->failed;) {
        unsigned first = (unsigned)pl_cursor_uint(in, 1), form = first >> 3 & 15;
        if (!(first & 128)) /* The columns of the entry before. */
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_delta(in);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        add(out, offset, line);
        offset += UINT64_C(2) * ((first & 7) + 1);
    }
}

static void decode_pairs(struct pl_cursor *in, bool lengths_follow, uint32_t line, pl_py_lines *out)
{
    for (uint64_t offset = 0; pl_cursor_left(in) >= 2;) {
        uint64_t length = pl_cursor_uint(in, 1);
        int64_t delta = pl_cursor_int(in, 1);
        line += lengths_follow && delta == INT8_MIN ? 0 : (uint32_t)delta;
        add(out, lengths_follow ? offset : offset + length, line);
        offset += length;
    }
}

void pl_py_lines_decode(unsigned minor, struct pl_bytes table, uint32_t first_line, pl_py_lines *out)
{
    struct pl_cursor in = pl_cursor_over(table);
    out->count = 0;
    PL_VEC_PUSH(out, (struct pl_py_line){0, first_line});
    if (minor >= 11)
        decode_locations(&in, first_line, out);
    else
        decode_pairs(&in, minor == 10, first_line, out);
}
