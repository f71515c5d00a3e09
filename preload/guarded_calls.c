#include "guarded_calls.h"

#include <errno.h>
#include <sys/time.h>

#include "kernel.h"
#include "next.h"
#include "timers.h"

typedef long any_call(long, long, long, long, long, long);

#define FIELD(name) any_call *name;
static struct {
    PL_GUARDED_WAITS(FIELD)
    PL_GUARDED_TRANSFERS(FIELD)
    any_call *pthread_cond_timedwait;
} next;

void pl_guarded_calls_find_all(void)
{
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name);
    PL_GUARDED_WAITS(FIND)
    PL_GUARDED_TRANSFERS(FIND)
    next.pthread_cond_timedwait = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", PL_CONDITION_GLIBC_VERSION);
    dlerror(); /* An older libc lacks some, and the program must not hear of that. */
}

/* Others' constructors may call before ours has run. */
__attribute__((noinline)) static any_call *find_early(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static long fail_as_missing(void)
{
    errno = ENOSYS;
    return -1;
}

#define WRAPPER(name, symbol, may_wait) \
    PL_EXPORT any_call pl_guarded_##name __asm__(symbol); \
    long pl_guarded_##name(long a, long b, long c, long d, long e, long f) \
    { \
        any_call *call = next.name ? next.name : find_early(#name); \
        if (!call) \
            return fail_as_missing(); \
        struct pl_thread *thread = pl_pace_enter_call(); \
        long result = call(a, b, c, d, e, f); \
        pl_pace_leave_call(thread, may_wait); \
        return result; \
    }
#define WAIT_WRAPPER(name) WRAPPER(name, #name, true)
#define TRANSFER_WRAPPER(name) WRAPPER(name, #name, false)

PL_GUARDED_WAITS(WAIT_WRAPPER)
PL_GUARDED_TRANSFERS(TRANSFER_WRAPPER)

/* An older function of this name takes another kind of condition, so only callers of the newer may come here. */
WRAPPER(pthread_cond_timedwait, "__pthread_cond_timedwait", true)
__asm__(".symver __pthread_cond_timedwait, pthread_cond_timedwait@" PL_CONDITION_GLIBC_VERSION);

static void count_clock_read(void)
{
    if (pl_current_thread)
        pl_current_thread->pace.rhythm.clock_reads++;
}

/* These two end in a jump. An allocator may call them as it starts, and dlsym() may allocate. */
PL_EXPORT int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id >= 0 && clock_id != CLOCK_THREAD_CPUTIME_ID && clock_id != CLOCK_PROCESS_CPUTIME_ID)
        count_clock_read();
    return pl_next.clock_gettime ? pl_next.clock_gettime(clock_id, tp) : (int)syscall(SYS_clock_gettime, clock_id, tp);
}

PL_EXPORT int gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
    count_clock_read();
    return pl_next.gettimeofday ? pl_next.gettimeofday(tv, tz) : (int)syscall(SYS_gettimeofday, tv, tz);
}
