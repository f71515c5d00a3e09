/* When a thread is sampled.
 *
 * Usually that is at the kernel's ticks, whose signal can't interrupt a call. A thread that may keep step with them
 * (rhythm.h) is sampled at random gaps of its CPU time instead. That takes a fine timer on the wall clock, whose signal
 * would end a wait early, so it is stopped around every call in guarded_calls.h. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#include "rhythm.h"

struct pl_thread;

struct pl_pace {
    uint64_t ticks_ns; /* The thread's PL_CLOCK_THREAD_TICKS when a timer last fired. */
    struct pl_rhythm rhythm;
    int fine_timer;                       /* -1 until it is needed. */
    volatile sig_atomic_t may_be_running; /* The fine timer. */
    volatile sig_atomic_t is_summoned;    /* The thread has sent itself the signal, which has yet to arrive. */
    volatile uint64_t in_call;            /* Where the frame of the guarded call that it is in begins, or 0. */
    volatile uint64_t return_address;     /* That call's. */
    uint64_t first_argument;              /* Likewise. */
    bool is_barred;          /* The fine timer has interrupted a call that we don't guard, or can't be had. */
    uint64_t rests_until_ns; /* The CPU time before which the fine timer isn't to be used again. */
    uint64_t due_ns;         /* The CPU time of the next sample; 0 while samples go by ticks. */
};

/* For the handler, at either of the thread's timers. */
void pl_pace_on_timer(struct pl_thread *thread, int timer, ucontext_t *context);

/* Around a guarded call. The first takes the wrapper's PL_THIS_FRAME(), and returns what the second takes. They
 * leave errno alone. */
struct pl_thread *pl_pace_enter_call(const void *frame, long first_argument);
void pl_pace_leave_call(struct pl_thread *thread, bool may_wait);

/* For the handler: that of the guarded call whose system call the context follows, or NULL. */
const uint64_t *pl_pace_first_argument(const ucontext_t *context);
