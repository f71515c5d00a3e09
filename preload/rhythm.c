#include "rhythm.h"

#include "channel.h"

enum {
    PLACES = 64,
    /* By chance, so many wakes fall in half as many places in under one such series in 20,000. */
    FEWEST_WAKES = 12,
    MOST_WAKES = 48,

    POLLING_READ_EVERY_NS = 4000, /* Of CPU time, on average. */
    HURRIED_CALL_EVERY_NS = 80000,
};
#define SUSPECT_FOR_NS UINT64_C(5000000000)

void pl_rhythm_note_wake(struct pl_rhythm *rhythm, uint64_t now_ns)
{
    uint64_t tick_ns = pl_channel_invitation()->tick_ns, gap_ns = now_ns - rhythm->woke_ns;
    rhythm->woke_ns = now_ns;
    if (gap_ns < 2 * tick_ns / PLACES) /* Calls in a row share a place, in step or not. */
        return;
    rhythm->places |= UINT64_C(1) << (now_ns % tick_ns * PLACES / tick_ns);
    bool in_step =
        ++rhythm->wakes >= FEWEST_WAKES && 2 * (uint32_t)__builtin_popcountll(rhythm->places) < rhythm->wakes;
    if (in_step)
        rhythm->suspect_until_ns = now_ns + SUSPECT_FOR_NS;
    if (in_step || rhythm->wakes == MOST_WAKES)
        rhythm->places = rhythm->wakes = 0;
}

void pl_rhythm_review(struct pl_rhythm *rhythm, uint64_t now_ns, uint64_t cpu_ns)
{
    uint64_t span_ns = cpu_ns - rhythm->reviewed_cpu_ns;
    if (span_ns < pl_channel_invitation()->tick_ns / 2)
        return;
    if (rhythm->clock_reads > span_ns / POLLING_READ_EVERY_NS)
        rhythm->suspect_until_ns = now_ns + SUSPECT_FOR_NS;
    rhythm->is_hurried = rhythm->calls > span_ns / HURRIED_CALL_EVERY_NS;
    rhythm->clock_reads = rhythm->calls = 0;
    rhythm->reviewed_cpu_ns = cpu_ns;
}
