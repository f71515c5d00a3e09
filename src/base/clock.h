/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define PL_US UINT64_C(1000)
#define PL_MS UINT64_C(1000000)
#define PL_SECOND UINT64_C(1000000000)
#define PL_NEVER UINT64_MAX

static inline uint64_t pl_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * PL_SECOND + (uint64_t)time.tv_nsec;
}

/* 0 if the clock can't be read. */
static inline uint64_t pl_clock_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) ? 0 : pl_timespec_ns(time);
}

/* The clock of every timestamp and deadline. */
static inline uint64_t pl_now_ns(void)
{
    return pl_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec pl_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / PL_SECOND), (long)(ns % PL_SECOND)};
}

/* a - b, or 0 if b is the greater. */
static inline uint64_t pl_excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
