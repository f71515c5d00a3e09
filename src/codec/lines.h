/* Text, line by line, whether it has LF, CRLF or CR line ends. Lines come without them. */
#pragma once

#include "base/buffer.h"
#include "codec/input.h"

#define PL_LINE_LIMIT ((size_t)256 << 20)

struct pl_lines {
    struct pl_input *input;
    uint64_t number; /* Of the line last returned, from 1. */
    bool too_long;   /* Reading stopped at a line longer than PL_LINE_LIMIT. */

    uint8_t line_end;
};

/* The byte that ends lines in a text that starts with `head`. */
uint8_t pl_line_end_of(struct pl_bytes head);

void pl_lines_init(struct pl_lines *lines, struct pl_input *input);

/* False at the end. `*line` is valid until the next call. */
bool pl_lines_next(struct pl_lines *lines, struct pl_bytes *line);
