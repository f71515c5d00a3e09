/* System calls and copies that go around libc.
 *
 * The sampling handler may use nothing else. It runs on threads that libc doesn't know, where even errno isn't
 * there; and the program, or a sanitizer, may have replaced any function. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "arch/arch.h"

/* Failures are negative error numbers. Missing arguments are zero. */
#define PL_SYSCALL(name, ...) PL_SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PL_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    pl_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

enum {
    PL_SA_RESTORER = 0x04000000,
    PL_PAGE_SIZE = 4 << 10, /* At least. */
};

#if defined(__x86_64__)
#include "x86_64.h"
#else
#include "aarch64.h"
#endif

/* Zeroed pages of our own, or NULL. `flags` are any further ones for mmap(). */
static inline void *pl_kernel_map(size_t size, int flags)
{
    long address = PL_SYSCALL(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1);
    return address < 0 ? NULL : (void *)address;
}

/* Of the frame that PL_THIS_FRAME() gave. */
static inline uint64_t pl_return_address_at(uint64_t frame)
{
    return ((const uint64_t *)frame)[-1];
}

struct pl_system_call {
    uint32_t number;
    uint64_t arguments[6];
};

/* For a context that follows a system call, whose result has replaced part of it. `first_argument` may be NULL. Returns
 * false if it isn't sure. */
bool pl_context_find_call(const ucontext_t *context, const uint64_t *first_argument, struct pl_system_call *out);
void pl_context_repeat_call(ucontext_t *context, const struct pl_system_call *call);

/* What rt_sigaction takes, which isn't libc's struct sigaction. */
struct pl_kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

void pl_signal_return(void); /* A restorer. */

enum pl_cpu_clock {
    PL_CLOCK_PROCESS_TICKS = 0, /* Advances by a whole tick whenever one finds it running. */
    PL_CLOCK_THREAD_TICKS = 4,
    PL_CLOCK_THREAD_EXACT = 6,
};

/* The kernel's name for a clock of a thread or process; of the caller's own, if `id` is 0. */
static inline clockid_t pl_cpu_clock(pid_t id, enum pl_cpu_clock kind)
{
    return (clockid_t)(~(unsigned)id << 3 | kind);
}

static inline uint64_t pl_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t pl_kernel_clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    PL_SYSCALL(clock_gettime, clock, &time);
    return pl_timespec_ns(time);
}
