/* Noticing when so many threads want the CPU that we can't keep up.
 *
 * Without privileges we are one thread among them: beside 500 busy ones, we get a CPU for a moment every few hundred
 * milliseconds, and a ring fills in sixty. By the time we have been kept waiting, samples are lost already. So a
 * sharp rise in the number of threads counts as a crowd too, until they turn out to be idle. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_crowd {
    int64_t threads, alarm_at; /* So many threads raise the alarm. */
    unsigned too_many;         /* Runnable threads, for our share of the CPUs. */
    uint64_t until_ns;         /* When to look again; 0 if there is no crowd. */
    bool confirmed, told;
    bool has_priority, is_modest;
    uint64_t pressed_until_ns;
};

void pl_crowd_init(struct pl_crowd *crowd, bool has_priority);
void pl_crowd_count(struct pl_crowd *crowd, int new_threads);
void pl_crowd_note_delay(struct pl_crowd *crowd); /* We woke up much later than we had asked. */

/* The kernel divides the share of a session or cgroup among the CPUs by the weight of its threads on each. At top
 * priority we would draw nearly all of it to our CPU, and on a busy machine the target would starve on the others. So
 * we have that priority only beside many threads, or if `is_needed`. */
void pl_crowd_choose_priority(struct pl_crowd *crowd, bool is_needed);

bool pl_crowd_is_here(struct pl_crowd *crowd);
/* True once: when a crowd has first proved real. */
bool pl_crowd_is_news(struct pl_crowd *crowd);
