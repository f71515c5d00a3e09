/* Busy work for the programs that tests record. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))
/* After a call, this keeps the compiler from turning it into a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double cpu_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

/* How long this thread has been runnable without a CPU, by the scheduler's books. */
static inline double queued_seconds(void)
{
    char text[100] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file) {
        (void)!fgets(text, sizeof(text), file);
        fclose(file);
    }
    return strtod(text + strcspn(text, " "), NULL) / 1e9;
}

/* A clock that stands still while this thread waits for a CPU, so that a busy machine doesn't stretch what it times. */
static inline double unqueued_seconds(void)
{
    for (;;) {
        double queued = queued_seconds(), now = seconds_on(CLOCK_MONOTONIC);
        if (queued_seconds() == queued)
            return now - queued;
    }
}

#if defined(__aarch64__)
#define MULTIPLY "mul %0, %0, %0"
#else
#define MULTIPLY "imul %0, %0"
#endif

struct cpu_timer {
    double until, read_at;
    long stride, left; /* Turns from one reading of the clock to the next. */
};

/* Reading the CPU clock lets the scheduler end a thread's turn there. On a shared core, a thread that did so all the
 * time would run only between the kernel's ticks, where the signal engine can't see it. */
static inline int has_time_left(struct cpu_timer *timer)
{
    if (--timer->left > 0)
        return 1;
    double now = cpu_seconds(), step = (timer->until - now) / 3;
    double turns = (step < 0.02 ? step : 0.02) / (now - timer->read_at + 1e-9) * (double)timer->stride;
    timer->left = timer->stride = turns < 1 ? 1 : turns < 4.0 * (double)timer->stride ? (long)turns : 4 * timer->stride;
    timer->read_at = now;
    return now < timer->until;
}

/* These are macros, so that the time is the using function's own, on the line that uses them. */
#define SPIN_TURNS(turns) \
    for (long turn_ = 0; turn_ < (turns); turn_++) \
    __asm__ volatile(MULTIPLY "; " MULTIPLY : : "r"(0L))
#define FOR_CPU_SECONDS(seconds) \
    for (struct cpu_timer timer_ = {cpu_seconds() + (seconds), 0, 0, 0}; has_time_left(&timer_);)
#define SPIN(seconds) \
    FOR_CPU_SECONDS (seconds) \
    SPIN_TURNS(200000)

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            perror("failed: " #condition); \
            exit(99); \
        } \
    } while (0)
