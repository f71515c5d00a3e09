/* The threads of this process, each with a timer on its own CPU time. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/random.h"
#include "pace.h"
#include "stack.h"

struct pl_thread {
    atomic_bool taken;
    bool is_known; /* The recorder has heard of it. */
    pid_t tid;
    int timer; /* -1 if it has none. */
    struct pl_pace pace;
    struct pl_random random;
    struct pl_stack_bounds stack;
    void *signal_stack;      /* Kept for the next thread that takes this place. */
    struct pl_thread *guest; /* Its child of vfork(), which runs in this memory. */

    /* From the thread that creates it. */
    void *routine, *argument;
    size_t stack_size;
};

/* NULL in a thread that libc didn't create. */
extern __thread struct pl_thread *pl_current_thread;

/* Starts to sample the calling thread, the first of a new program. */
void pl_timers_start(void);
/* Call in the child. */
void pl_timers_after_fork(bool sample);
/* What vfork() returns, given what the kernel did. */
pid_t pl_timers_after_vfork(int result);

/* The rest are safe in a handler. */

/* The thread whose timer carries this value, or NULL. */
struct pl_thread *pl_timers_at(int value);
int pl_timers_index(const struct pl_thread *thread);
/* Starts to sample a thread that libc didn't create, unless that was done before. */
void pl_timers_adopt(pid_t tid);
void pl_thread_stop_timers(struct pl_thread *thread);
