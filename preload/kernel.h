/* System calls and copies that go around libc.
 *
 * The sampling handler may use nothing else. It runs on threads that libc doesn't know, where even errno isn't
 * there; and the program, or a sanitizer, may have replaced any function. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "arch/arch.h"

/* Failures are negative error numbers. Missing arguments are zero. */
#define PL_SYSCALL(name, ...) PL_SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PL_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    pl_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long pl_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void pl_copy(void *into, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(into), "+S"(from), "+c"(size) : : "memory");
}

static inline uint64_t pl_context_sp(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline uint64_t pl_context_fp(const ucontext_t *context)
{
    return (uint64_t)context->uc_mcontext.gregs[REG_RBP];
}

/* Of the frame with this canonical frame address. */
static inline uint64_t pl_return_address_at(uint64_t frame)
{
    return ((const uint64_t *)frame)[-1];
}

/* The instruction leaves copies of the return address and the flags. A jump through rcx does only the first. */
static inline bool pl_context_follows_syscall(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] && registers[REG_R11] == registers[REG_EFL];
}

enum {
    PL_SYSCALL_SIZE = 2
};

/* The kernel, or we, have wound the thread back to make its call again. */
static inline bool pl_context_repeats_syscall(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] + PL_SYSCALL_SIZE && registers[REG_R11] == registers[REG_EFL];
}

/* What rt_sigaction takes, which isn't libc's struct sigaction. */
struct pl_kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

enum {
    PL_SA_RESTORER = 0x04000000,
    PL_PAGE_SIZE = 4 << 10,
};

/* As in versions.map. */
#define PL_FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#define PL_CONDITION_GLIBC_VERSION "GLIBC_2.3.2"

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
