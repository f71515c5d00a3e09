#include "os/scheduling.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/proc.h"

enum {
    TEXT_SIZE = 512,
    SPARE_DESCRIPTORS = 256
};

void pl_thread_probe_init(struct pl_thread_probe *probe, pid_t tid)
{
    *probe = (struct pl_thread_probe){tid, -1, -1, -1};
}

void pl_thread_probe_fini(struct pl_thread_probe *probe)
{
    pl_close_cleanup(&probe->usage_fd);
    pl_close_cleanup(&probe->state_fd);
    pl_close_cleanup(&probe->call_fd);
    pl_thread_probe_init(probe, probe->tid);
}

static bool may_keep(int fd)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

static bool read_text(pid_t tid, int *kept, const char *name, char text[TEXT_SIZE])
{
    PL_AUTO_CLOSE int opened = *kept < 0 ? pl_proc_open(tid, name) : -1;
    ssize_t size = *kept < 0 && opened < 0 ? -1 : pread(*kept < 0 ? opened : *kept, text, TEXT_SIZE - 1, 0);
    if (opened >= 0 && size > 0 && may_keep(opened))
        *kept = pl_move_fd(&opened);
    text[PL_MAX(size, 0)] = 0;
    return size > 0;
}

/* For kernels without `schedstat`: CPU time in whole ticks, and no more. */
static bool read_coarse_usage(struct pl_thread_probe *probe, struct pl_thread_usage *out)
{
    enum {
        USER_TICKS = 14,
        SYSTEM_TICKS = 15
    };
    char text[TEXT_SIZE];
    if (!read_text(probe->tid, &probe->state_fd, "stat", text))
        return false;
    uint64_t ticks = pl_proc_stat_field(text, USER_TICKS) + pl_proc_stat_field(text, SYSTEM_TICKS);
    *out = (struct pl_thread_usage){.cpu_ns = pl_proc_ticks_ns(ticks)};
    return true;
}

bool pl_thread_probe_usage(struct pl_thread_probe *probe, struct pl_thread_usage *out)
{
    char text[TEXT_SIZE], *at = text;
    if (!read_text(probe->tid, &probe->usage_fd, "schedstat", text))
        return read_coarse_usage(probe, out);
    out->cpu_ns = strtoull(at, &at, 10);
    out->queued_ns = strtoull(at, &at, 10);
    out->runs = strtoull(at, &at, 10);
    return true;
}

char pl_thread_probe_state(struct pl_thread_probe *probe)
{
    /* "ID (NAME) STATE", where the name may itself hold spaces and brackets. */
    char text[TEXT_SIZE];
    const char *name = read_text(probe->tid, &probe->state_fd, "stat", text) ? strchr(text, '(') : NULL;
    const char *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || !name_end[1] || !name_end[2])
        return 'X';
    size_t size = PL_MIN((size_t)(name_end - name - 1), sizeof(probe->name) - 1);
    memcpy(probe->name, name + 1, size);
    probe->name[size] = 0;
    return name_end[2];
}

bool pl_thread_probe_is_runnable(struct pl_thread_probe *probe)
{
    return pl_thread_probe_state(probe) == 'R';
}

/* "running", "-1 SP PC", or the number, six arguments, SP and PC. */
int pl_thread_probe_call(struct pl_thread_probe *probe, struct pl_blocked_call *out)
{
    char text[TEXT_SIZE], *at;
    errno = EIO;
    if (!read_text(probe->tid, &probe->call_fd, "syscall", text))
        return errno;
    *out = (struct pl_blocked_call){.number = strtol(text, &at, 10)};
    for (size_t i = 0; i < PL_COUNT(out->arguments) && out->number >= 0; i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->pc = strtoull(at, &at, 16);
    return out->sp ? 0 : EAGAIN;
}

uint64_t pl_scheduling_process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) ? 0 : pl_clock_ns(clock);
}

bool pl_scheduling_be_prompt(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_getscheduler(0) != SCHED_OTHER)
        return false;
    bool has_priority = !setpriority(PRIO_PROCESS, 0, PRIO_MIN); /* On Linux, of this thread alone. */
    /* Since Linux 6.12 a short slice gets a waking thread onto the CPU sooner, for the same share of it. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof(attributes), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = 100 * PL_US};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    return has_priority;
}

void pl_scheduling_be_modest(bool is_modest)
{
    const int lead = 5; /* Three times the weight of our other threads, and of a program that we launched. */
    setpriority(PRIO_PROCESS, 0, is_modest ? getpriority(PRIO_PROCESS, (id_t)getpid()) - lead : PRIO_MIN);
}

unsigned pl_scheduling_runnable_count(void)
{
    /* Three averages, then "RUNNABLE/ALL". */
    PL_AUTO_BUFFER text = {0};
    const char *at = pl_proc_read_path("/proc/loadavg", &text) ? pl_buffer_text(&text) : NULL;
    for (int i = 0; at && i < 3; i++)
        at = strchr(at + 1, ' ');
    return at ? (unsigned)strtoul(at, NULL, 10) : 0;
}

unsigned pl_scheduling_cpu_count(void)
{
    cpu_set_t set;
    return (unsigned)(sched_getaffinity(0, sizeof(set), &set) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&set));
}
