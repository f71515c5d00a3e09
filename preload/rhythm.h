/* Whether a thread may keep step with the kernel's tick, so that ticks would always find it at the same points.
 *
 * Work that repeats on deadlines must either poll the clock, or wake from waits at the same few places between ticks.
 * All of this is safe in a handler. A zeroed rhythm has seen nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_rhythm {
    uint32_t clock_reads, calls; /* Since the last review. */
    uint64_t reviewed_cpu_ns;
    bool is_hurried; /* It makes so many calls that stopping a timer around each would slow it. */

    uint64_t woke_ns;
    uint64_t places; /* A bit for each part of a tick in which it has woken, */
    uint32_t wakes;  /* out of this many times. */

    uint64_t suspect_until_ns;
};

/* Call when a call that may wait has returned. */
void pl_rhythm_note_wake(struct pl_rhythm *rhythm, uint64_t now_ns);
/* Call from time to time, with the thread's CPU time. */
void pl_rhythm_review(struct pl_rhythm *rhythm, uint64_t now_ns, uint64_t cpu_ns);

static inline bool pl_rhythm_needs_fine_timer(const struct pl_rhythm *rhythm, uint64_t now_ns)
{
    return now_ns < rhythm->suspect_until_ns && !rhythm->is_hurried;
}
