/* Quick pseudo-random numbers (SplitMix64), for jitter. Any seed will do. */
#pragma once

#include <stdint.h>

struct pl_random {
    uint64_t state;
};

static inline uint64_t pl_random_next(struct pl_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Uniform in [low, high). */
static inline uint64_t pl_random_between(struct pl_random *random, uint64_t low, uint64_t high)
{
    return low + (uint64_t)(((unsigned __int128)pl_random_next(random) * (high - low)) >> 64);
}
