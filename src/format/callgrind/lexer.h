/* The part of reading callgrind's lines that needs nothing from those before them, and so can run on every core. */
#pragma once

#include "codec/blocks.h"
#include "format/callgrind/names.h"

enum {
    PL_CALLGRIND_POSITION_LIMIT = 3 /* "instr", "bb" and "line". */
};

enum pl_callgrind_kind {
    PL_CALLGRIND_NOTHING,
    PL_CALLGRIND_UNREADABLE,
    PL_CALLGRIND_HEADER, /* KEY: VALUE. The whole line is the text. */
    /* These have words. */
    PL_CALLGRIND_COSTS,
    PL_CALLGRIND_CALLS,
    /* These have a name. */
    PL_CALLGRIND_FUNCTION,
    PL_CALLGRIND_FILE,
    PL_CALLGRIND_INLINED_FILE,
    PL_CALLGRIND_OBJECT,
    PL_CALLGRIND_CALLEE,
    PL_CALLGRIND_CALLEE_FILE,
    PL_CALLGRIND_CALLEE_OBJECT,
    PL_CALLGRIND_JUMP_FUNCTION, /* Of a jump. Those are dropped, but their numbers hold for later lines. */
    PL_CALLGRIND_JUMP_FILE,
};

/* Only an earlier line can say how many words are positions, and how many costs. Xdebug's memory can be negative, so
 * "-" fits both; but "+" and "*" fit only a position, and Cachegrind's "." only a cost. */
struct pl_callgrind_words {
    uint16_t count;
    uint16_t least_positions, most_positions;
    uint16_t huge_until; /* From here on, none passes 2^63. */
    uint8_t relative;    /* A bit for each of the first eight. */
    bool goes_on;        /* Something else follows them. */
};

struct pl_callgrind_line {
    enum pl_callgrind_kind kind;
    union {
        struct pl_callgrind_words words;
        struct {
            uint32_t number; /* As in struct pl_callgrind_name. */
            uint32_t start, size;
        } text;
    };
};

/* A zeroed one is ready. */
struct pl_callgrind_lexer {
    PL_VEC(struct pl_callgrind_line) lines;
    PL_VEC(uint64_t) words; /* Of all the lines, end to end. One that is too large is UINT64_MAX. */
    const uint8_t *text;    /* Each line ends in a newline. */
    bool unfinished;        /* The last had none in the input. */
    struct pl_buffer copy;
};

void pl_callgrind_lexer_fini(struct pl_callgrind_lexer *lexer);

/* Replaces the lines with the block's. They may borrow its text. */
void pl_callgrind_lex(struct pl_callgrind_lexer *lexer, struct pl_block *block);

/* The decimal or hexadecimal number at `at`, in a line that has its newline; 0 if there is none. */
uint64_t pl_callgrind_number_at(const uint8_t *at);

#define PL_CALLGRIND_IS(key, literal) \
    ((key).size == sizeof(literal) - 1 && !memcmp((key).data, literal, sizeof(literal) - 1))
