/* Text, line by line, however it was saved: UTF-8 or UTF-16, with or without a byte-order mark, with LF,
 * CRLF or CR line ends. Lines come out as UTF-8 (or the file's own 8-bit bytes), without their ends. */
#pragma once

#include "base/buffer.h"
#include "codec/input.h"

#define PL_LINE_LIMIT ((size_t)256 << 20)

struct pl_lines {
    struct pl_input *input;
    uint64_t number; /* Of the line last returned, from 1. */
    bool too_long;   /* Reading stopped at a line longer than PL_LINE_LIMIT. */

    bool wide, big_endian;
    uint8_t line_end;
    struct pl_buffer decoded;
};

void pl_lines_init(struct pl_lines *lines, struct pl_input *input);
void pl_lines_fini(struct pl_lines *lines);
#define PL_AUTO_LINES __attribute__((cleanup(pl_lines_fini))) struct pl_lines

/* False at the end. `*line` is valid until the next call. */
bool pl_lines_next(struct pl_lines *lines, struct pl_bytes *line);
