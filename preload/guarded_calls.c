#include "guarded_calls.h"

#include <sys/time.h>

#include "kernel.h"
#include "next.h"
#include "timers.h"

typedef long any_call(long, long, long, long, long, long);

#define FIELD(name) any_call *name;
static struct {
    PL_GUARDED_WAITS(FIELD)
    PL_GUARDED_TRANSFERS(FIELD)
    any_call *pthread_cond_wait, *pthread_cond_timedwait;
} next;

/* dlsym() may give libc's older function of a name, and dlvsym() passes over a sanitizer's, which has no version. */
static any_call *find_condition_call(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
#ifdef PL_CONDITION_GLIBC_VERSION
    if (found == dlvsym(RTLD_NEXT, name, PL_FIRST_GLIBC_VERSION))
        return dlvsym(RTLD_NEXT, name, PL_CONDITION_GLIBC_VERSION);
#endif
    return found;
}

static any_call *find_call(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

void pl_guarded_calls_find_all(void)
{
#define FIND(name) next.name = find_call(#name);
    PL_GUARDED_WAITS(FIND)
    PL_GUARDED_TRANSFERS(FIND)
    next.pthread_cond_wait = find_condition_call("pthread_cond_wait");
    next.pthread_cond_timedwait = find_condition_call("pthread_cond_timedwait");
}

/* Others' constructors may call before ours has run. */
#define WRAPPER(name, symbol, find, may_wait) \
    PL_EXPORT any_call pl_guarded_##name __asm__(symbol); \
    long pl_guarded_##name(long a, long b, long c, long d, long e, long f) \
    { \
        any_call *call = next.name ? next.name : find(#name); \
        struct pl_thread *thread = pl_pace_enter_call(PL_THIS_FRAME(), a); \
        long result = call(a, b, c, d, e, f); \
        pl_pace_leave_call(thread, may_wait); \
        return result; \
    }
#define WAIT_WRAPPER(name) WRAPPER(name, #name, find_call, true)
#define TRANSFER_WRAPPER(name) WRAPPER(name, #name, find_call, false)
#ifdef PL_CONDITION_GLIBC_VERSION
/* Older functions of these names take another kind of condition, so only callers of the newer may come here. */
#define CONDITION_WRAPPER(name) \
    WRAPPER(name, "__" #name, find_condition_call, true) \
    __asm__(".symver __" #name ", " #name "@" PL_CONDITION_GLIBC_VERSION);
#else
#define CONDITION_WRAPPER WAIT_WRAPPER
#endif

PL_GUARDED_WAITS(WAIT_WRAPPER)
PL_GUARDED_TRANSFERS(TRANSFER_WRAPPER)
CONDITION_WRAPPER(pthread_cond_wait)
CONDITION_WRAPPER(pthread_cond_timedwait)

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
