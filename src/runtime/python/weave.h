/* Putting Python's frames among the machine's: each just inside the call of the evaluator that runs it. */
#pragma once

#include "runtime/python/threads.h"

/* A machine frame, as the walk came to it. */
struct pl_py_step {
    uint64_t sp;
    size_t index; /* Among the sample's frames. */
};

/* The machine's side of one sample, innermost first. */
struct pl_py_native {
    PL_VEC(struct pl_py_step) steps;
    pl_ids evaluators; /* Indexes of frames. */
    size_t count;
    bool is_whole;
};

size_t pl_py_count_entries(const pl_py_frames *frames);

/* Replaces `out` with, for each of Python's frames, how many machine frames lie inside it. `*has_strays` is
 * the thread's, and false at first. It is set once its stack has shown an evaluator whose frames belong to another
 * greenlet. */
void pl_py_weave(const struct pl_py_native *native, const pl_py_frames *frames, bool *has_strays, pl_ids *out);
