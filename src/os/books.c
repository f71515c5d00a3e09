#include "os/books.h"

#include "os/descriptors.h"
#include "os/proc.h"
#include "os/scheduling.h"

/* Fields of `stat`, as proc(5) numbers them. */
enum {
    REAPED_FAULTS = 11,
    REAPED_USER_TICKS = 16,
    REAPED_SYSTEM_TICKS = 17,
    THREADS = 20
};

static uint64_t process_ns(pid_t pid, bool round_up)
{
    PL_AUTO_BUFFER text = {0};
    if (!pl_proc_read(pid, "stat", &text))
        return 0;
    const char *stat = pl_buffer_text(&text);
    uint64_t ticks = pl_proc_stat_field(stat, REAPED_USER_TICKS) + pl_proc_stat_field(stat, REAPED_SYSTEM_TICKS);
    if (round_up) /* Both were rounded down, and each running thread's clock may be a tick behind. */
        ticks += (pl_proc_stat_field(stat, REAPED_FAULTS) ? 2 : 0) +
                 PL_MIN(pl_proc_stat_field(stat, THREADS), (uint64_t)pl_scheduling_cpu_count());
    return pl_proc_ticks_ns(ticks) + pl_scheduling_process_cpu_ns(pid);
}

/* A child that is reaped meanwhile counts twice if children come first, and not at all if parents do. */
static uint64_t family_ns(pid_t pid, bool at_most)
{
    PL_AUTO_IDS pids = {0};
    pl_proc_family(pid, &pids);
    uint64_t total_ns = 0;
    for (size_t i = 0; i < pids.count; i++)
        total_ns += process_ns((pid_t)pids.items[at_most ? pids.count - 1 - i : i], at_most);
    return total_ns;
}

uint64_t pl_books_at_most_ns(pid_t pid)
{
    uint64_t total_ns = family_ns(pid, true);
    return pl_descriptors_are_short() ? UINT64_MAX : total_ns; /* Some of it may have been out of reach. */
}

uint64_t pl_books_at_least_ns(pid_t pid)
{
    return family_ns(pid, false);
}
