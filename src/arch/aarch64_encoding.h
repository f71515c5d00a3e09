/* The few instructions that plateau knows by their bits. Encodings are from the Arm Architecture Reference Manual,
 * chapter C4. The preloaded library includes this too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PL_A64_SVC UINT32_C(0xd4000001)

enum {
    PL_A64_SIZE = 4
};

static inline unsigned pl_a64_field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t pl_a64_signed_field(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return ((int64_t)pl_a64_field(word, lowest, count) ^ sign) - sign;
}

/* mov Xd, #value or mov Wd, #value, for a value of 16 bits. */
static inline bool pl_a64_is_move_constant(uint32_t word, unsigned to, unsigned value)
{
    return (word & 0x7fffffff) == (0x52800000 | value << 5 | to);
}

static inline bool pl_a64_is_direct_call(uint32_t word)
{
    return word >> 26 == 0x25;
}

/* blr, with or without authentication. */
static inline bool pl_a64_is_indirect_call(uint32_t word)
{
    return (word & 0xfefff000) == 0xd63f0000;
}
