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

/* These are macros, so that the time is the using function's own, on the line that uses them. */
#define SPIN_TURNS(turns) \
    for (long turn_ = 0; turn_ < (turns); turn_++) \
    __asm__ volatile(MULTIPLY "; " MULTIPLY : : "r"(0L))
#define FOR_CPU_SECONDS(seconds) for (double until_ = cpu_seconds() + (seconds); cpu_seconds() < until_;)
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
