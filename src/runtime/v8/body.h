/* One function's bytecode or machine code, with all that is needed to turn an offset in it into a site. */
#pragma once

#include "runtime/v8/calls.h"
#include "runtime/v8/functions.h"
#include "runtime/v8/image.h"

enum pl_v8_tier {
    PL_V8_INTERPRETED,
    PL_V8_BASELINE,
    PL_V8_OPTIMISED,
    PL_V8_REGEXP,
    PL_V8_BUILTIN, /* A copy of the interpreter's entry, which --interpreted-frames-native-stack makes. */
};

struct pl_v8_reader {
    const struct pl_v8_image *image;
    const struct pl_runtime_host *host;
    struct pl_v8_heap heap;
    struct pl_v8_functions functions;
};

/* The pointers in a frame that lead to its function; any may be 0. In a copy of a stack they may be stale, and lead to
 * some other object. So they count only if what they lead to leads back to the code that the frame runs. */
struct pl_v8_clues {
    uint64_t function, interpreted_vector, baseline_vector, regexp;
    uint64_t shared; /* Never from a frame: the function itself, where that is certain. */
    uint64_t passed; /* The function, if the code has yet to build its frame. */
};

struct pl_v8_position {
    uint32_t offset;   /* In the code: it holds from here to the next one's. */
    int32_t in_script; /* Negative if unknown. */
    uint32_t inlining; /* An index. */
    uint32_t site;     /* Once it has been asked for. */
};

struct pl_v8_inlining {
    struct pl_v8_function function;
    struct pl_v8_position call;
};

struct pl_v8_body {
    uint64_t start, end; /* Of the instructions, or of the whole array of bytecode. */
    enum pl_v8_tier tier;
    uint32_t frame_offset; /* Up to here, machine code has not touched the stack. */

    /* What shows that it is still there. */
    uint64_t head_addr, head_digest;
    size_t head_size;
    struct pl_v8_seal seal;

    PL_VEC(struct pl_v8_position) positions; /* The first is at offset 0. */
    PL_VEC(struct pl_v8_inlining) inlinings; /* The first is the function itself. */
    bool has_estimates;                      /* The positions are exact only at calls. */

    /* Of optimised code. */
    pl_v8_calls calls;
    uint32_t exits_offset; /* From here on, the positions don't hold. */
};

/* These return NULL unless all is consistent. The caller owns the result. */
struct pl_v8_body *pl_v8_body_of_bytecode(struct pl_v8_reader *reader, uint64_t bytecode, struct pl_v8_clues clues);
/* `code` is from pl_v8_code_at(). Unless it `is_running` now, it may not be the code that was sampled. */
struct pl_v8_body *pl_v8_body_of_code(struct pl_v8_reader *reader, uint64_t code, struct pl_v8_clues clues,
                                      bool is_running);
void pl_v8_body_free(struct pl_v8_body *body); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_v8_body, pl_v8_body_free)

/* The Code object whose instructions hold the address now, or 0. */
uint64_t pl_v8_code_at(struct pl_v8_heap *heap, uint64_t proc_addr);

/* Whether a closure among the clues is of this function. */
bool pl_v8_body_is_meant(struct pl_v8_heap *heap, const struct pl_v8_body *body, struct pl_v8_clues clues);
/* Dead objects may stay as they were, and code of the same shape may come to the same address; so this is no proof. */
bool pl_v8_body_is_there(struct pl_v8_heap *heap, const struct pl_v8_body *body);
size_t pl_v8_body_size(const struct pl_v8_body *body); /* Of our memory. */

/* The offset just past the call whose exit is at `offset`, or 0. */
uint32_t pl_v8_body_call_of_exit(const struct pl_v8_body *body, uint64_t offset);

/* For bytecode, offset 0 is the function's entry, and its first instruction is at 1. */
uint32_t pl_v8_body_site(struct pl_v8_reader *reader, struct pl_v8_body *body, uint64_t offset);
