/* The lines of folded stacks, and what tools write into their frames. */
#pragma once

#include "format/folded.h"

enum pl_folded_naming {
    PL_FOLDED_BARE,
    PL_FOLDED_PY_SPY, /* function (file:line) */
    PL_FOLDED_AUSTIN, /* file:function:line, under P123;T456 */
    PL_FOLDED_DTRACE, /* module`function */
};

/* A bare name may look like any of these, so they are judged for a whole file and never for one frame. */
struct pl_folded_dialect {
    enum pl_folded_naming naming;
    bool differential; /* Lines have two counts: before and after. */
};

/* False if `head` isn't the start of folded stacks. `is_all` says that the file ends with it. */
bool pl_folded_judge(struct pl_bytes head, bool is_all, struct pl_folded_dialect *dialect);

struct pl_folded_count {
    int64_t value;
    uint32_t decimals;
};

struct pl_folded_line {
    enum {
        PL_FOLDED_STACK,
        PL_FOLDED_COMMENT,
        PL_FOLDED_UNREADABLE,
        PL_FOLDED_TOO_LARGE,
    } kind;
    struct pl_bytes stack;
    struct pl_folded_count count, before;
};

struct pl_folded_line pl_folded_parse_line(struct pl_bytes text, bool differential);

/* The size of the first frame of `stack`, which must not be empty. It depends on no byte past the one that follows the
 * frame's semicolon. */
size_t pl_folded_frame_size(struct pl_bytes stack);

/* All are optional. A frame without a name only tells the process or thread. A file and line stay in the name too:
 * py-spy and austin are told when recording whether lines should be frames apart, and that choice is kept. */
struct pl_folded_frame {
    struct pl_bytes name, module, file, thread_name;
    uint32_t line, pid, tid;
    bool kernel, inlined;
};

struct pl_folded_frame pl_folded_parse_frame(struct pl_bytes text, enum pl_folded_naming naming);
