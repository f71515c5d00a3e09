#include "capture/perf/audit.h"

#include "base/clock.h"
#include "os/books.h"

enum {
    SURPLUS_LIMIT_ONE_IN = 10,
    READING_ONE_IN = 2000, /* Of the time. */
};

struct pl_audit pl_audit_begin(pid_t pid)
{
    return (struct pl_audit){pid, pid ? pl_books_at_least_ns(pid) : 0};
}

uint64_t pl_audit_cpu_ns(struct pl_audit *audit, uint64_t count_ns, bool is_last)
{
    if (!audit->pid)
        return count_ns;
    uint64_t began_ns = pl_now_ns();
    if (began_ns < audit->next_ns && !is_last)
        return audit->cpu_ns;
    uint64_t work_began_ns = pl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t lead_ns = pl_excess(count_ns, pl_excess(pl_books_at_least_ns(audit->pid), audit->before_ns));
    audit->next_ns = began_ns + READING_ONE_IN * (pl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - work_began_ns);
    if (lead_ns <= count_ns / SURPLUS_LIMIT_ONE_IN)
        audit->surplus_ns = lead_ns;
    return audit->cpu_ns = pl_excess(count_ns, audit->surplus_ns);
}
