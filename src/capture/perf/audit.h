/* Corrects the events' count of CPU time by the scheduler's books.
 *
 * The count covers every thread, but it runs on through context switches, and while a hypervisor has taken the CPU. The
 * scheduler charges a thread for neither, so that surplus would pass for CPU time that no sample saw. The books have no
 * surplus, but lack orphans. They are believed while they come close to the count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pl_audit {
    pid_t pid;          /* 0 for a group, which has no such books. */
    uint64_t before_ns; /* In the books when the count began. */
    uint64_t surplus_ns, cpu_ns, next_ns;
};

struct pl_audit pl_audit_begin(pid_t pid);
/* The CPU time used so far, given the count of this moment. A large family's books are slow to read, so except for the
 * last, the answer may be an earlier one. */
uint64_t pl_audit_cpu_ns(struct pl_audit *audit, uint64_t count_ns, bool is_last);
