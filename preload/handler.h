/* The signal that our timers raise.
 *
 * It is the one that glibc keeps for cancelling threads. glibc lets no program block it, wait for it or change its
 * handler, and Go leaves it alone too. So SIGPROF and all other signals stay the program's, and a thread that blocks
 * them all is still sampled. */
#pragma once

#include <stdint.h>
#include <time.h>

#define PL_OUR_SIGNAL_BIT (UINT64_C(1) << (PL_OUR_SIGNAL - 1))

enum {
    PL_OUR_SIGNAL = 32,
    PL_TIMER_OF_SEARCH = -1 /* A timer's value, where it isn't a thread's. */
};

void pl_handler_install(void);

/* Raises the signal in thread `tid`, or in any if that is 0. With an interval of 0 it is made, but not
 * started. Leaves `*timer` alone on failure. Safe in a handler. */
void pl_handler_start_timer(clockid_t clock, pid_t tid, int value, long interval_ns, int *timer);
