/* What a JIT has said of its code: each piece's place, name and lines, and since when it has been there. A zeroed log
 * is empty. */
#pragma once

#include "base/string_pool.h"

enum {
    PL_JIT_PIECE_SIZE_LIMIT = 256 << 20,
    PL_JIT_ROW_LIMIT = 16 << 20, /* Of pieces, lines and pages, each. What comes after that is left out. */
};

struct pl_jit_line {
    uint32_t offset, file, line;
};

struct pl_jit_piece {
    uint64_t start, size;
    uint64_t since_ns; /* 0 if unknown. */
    uint32_t name;
    uint32_t first_line, line_count;
};

struct pl_jit_page {
    uint64_t number;
    uint32_t link;
};

struct pl_jit_link {
    uint32_t piece, next;
};

struct pl_jit_log {
    struct pl_strings strings;
    PL_VEC(struct pl_jit_piece) pieces;
    PL_VEC(struct pl_jit_line) lines;

    /* For each page, a list of the pieces that touch it, newest first. A link is known by its index plus one. */
    PL_TABLE(struct pl_jit_page) pages;
    PL_VEC(struct pl_jit_link) links;
};

void pl_jit_log_fini(struct pl_jit_log *log);
void pl_jit_log_add(struct pl_jit_log *log, struct pl_jit_piece piece);

/* The last piece to cover the address that wasn't made after `time_ns`, or NULL. Valid until the next is added. */
const struct pl_jit_piece *pl_jit_log_find(const struct pl_jit_log *log, uint64_t proc_addr, uint64_t time_ns);
/* Zeros if the piece has no line there. */
struct pl_jit_line pl_jit_log_line(const struct pl_jit_log *log, const struct pl_jit_piece *piece, uint64_t proc_addr);
