/* The interpreter's record of each thread: finding it, and what it says. */
#pragma once

#include "runtime/python/codes.h"

/* A PyThreadState. A thread has one for each interpreter that it has entered. */
struct pl_py_state {
    uint64_t proc_addr, pthread, interpreter;
    pid_t tid; /* In its own PID namespace. */
};

typedef PL_VEC(struct pl_py_state) pl_py_states;

/* Replaces `out` with those of all threads, the newest interpreter's first. Returns false if nothing can be read. */
bool pl_py_states_list(struct pl_py_heap *heap, uint64_t runtime, pl_py_states *out);
/* Whether its memory still holds what was listed. */
bool pl_py_state_is_current(struct pl_py_heap *heap, const struct pl_py_state *state);

struct pl_py_frame {
    uint64_t proc_addr;
    struct pl_py_position position;
    bool is_entry;     /* C code called it: it is the outermost that one call of the evaluator runs. */
    uint64_t on_stack; /* For an entry, since 3.12: an address in that call's machine frame. */
};

typedef PL_VEC(struct pl_py_frame) pl_py_frames;

enum {
    PL_PY_FRAME_LIMIT = 16 << 10
};

/* Appends the frames, innermost first, until `frames` has reached the limit. Returns false if they don't form a chain.
 */
bool pl_py_state_frames(struct pl_py_codes *codes, const struct pl_py_state *state, pl_py_frames *frames);

/* The bits of pl_runtime_mark for a thread that has these frames. */
uint32_t pl_py_state_marks(struct pl_py_heap *heap, uint64_t runtime, const struct pl_py_state *state,
                           const pl_py_frames *frames, const struct pl_unwind_input *input);
