/* The last line that isn't blank in what a program writes to a terminal, less its escape sequences. */
#pragma once

#include "base/bytes.h"

/* A zeroed one is empty. */
struct pl_last_line {
    char text[512]; /* The start of the line, with a NUL after it. */
    size_t size;    /* 0 from a line's end until the next has more than spaces. */
    uint8_t place;
};

void pl_last_line_add(struct pl_last_line *line, struct pl_bytes output);
