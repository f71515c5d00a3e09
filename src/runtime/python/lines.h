/* A code object's table of lines, in each of its three encodings. */
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

/* The bytecode from `offset` up to the next row's is of one line. */
struct pl_py_line {
    uint64_t offset;
    uint32_t line;
    uint32_t site; /* For the caller; 0 at first. */
};

typedef PL_VEC(struct pl_py_line) pl_py_lines;

/* Replaces `out`. Its first row is at offset 0. Code that has no line counts as the line before. */
void pl_py_lines_decode(unsigned minor, struct pl_bytes table, uint32_t first_line, pl_py_lines *out);
