/* Two pieces of work on two cores. */
#pragma once

struct pl_work {
    void (*run)(void *self);
    void *self;
};

/* Does the first on this thread and the second on another, and returns when both are done. If no thread can be had,
 * they run in turn. */
void pl_run_both(struct pl_work first, struct pl_work second);
