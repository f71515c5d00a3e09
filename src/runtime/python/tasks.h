/* asyncio's tasks: which await the one that runs, and where they all are while their loop waits. */
#pragma once

#include "base/random.h"
#include "runtime/python/threads.h"

/* Of one process. A zeroed one needs only `codes`. */
struct pl_py_tasks {
    struct pl_py_codes *codes;
    uint32_t coroutine_offset, link_offset; /* In a task. No header declares it, so they are searched for. */
    uint64_t registry;                      /* Before 3.14: the set of weak references to all tasks. */
    pl_py_addresses listed, chosen, awaiters;
    struct pl_random random;
};

void pl_py_tasks_fini(struct pl_py_tasks *tasks);

/* For a frame of Handle._run: appends the sites of the tasks that await the one it runs, innermost first. */
void pl_py_tasks_add_awaiters(struct pl_py_tasks *tasks, uint64_t frame, pl_ids *sites);

/* For a frame of _run_once: adds a branch for each of the loop's tasks that waits for something other than a task,
 * under those that await it. Of very many, it draws some by lot. */
void pl_py_tasks_add_suspended(struct pl_py_tasks *tasks, const struct pl_py_state *state, uint64_t frame,
                               struct pl_runtime_branches *branches);
