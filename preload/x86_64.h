/* The part of kernel.h that is for x86-64. */
#pragma once

enum {
    PL_LARGEST_PAGE_SIZE = PL_PAGE_SIZE,
    PL_LEAST_SIGNAL_STACK_SIZE = 2 << 10, /* That the kernel takes. */
    PL_KERNEL_CONTEXT_SIZE = offsetof(ucontext_t, uc_sigmask),
    PL_LIVE_BELOW_SP = 0, /* Bytes there that the unwinder needs. */
    PL_SYSCALL_SIZE = 2,
};

/* As in versions.map. */
#define PL_FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#define PL_CONDITION_GLIBC_VERSION "GLIBC_2.3.2"

/* Just above the current function's return address. */
#define PL_THIS_FRAME() __builtin_dwarf_cfa()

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

static inline int64_t pl_context_result(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RAX];
}

/* Whether it could be one that the kernel saved, with `room` bytes from its start to the stack's top. */
static inline bool pl_context_is_plausible(const ucontext_t *context, uint64_t room)
{
    return (uint64_t)context->uc_mcontext.fpregs - (uint64_t)context < room;
}

/* The instruction leaves copies of the return address and the flags. A jump through rcx does only the first. */
static inline bool pl_context_follows_syscall(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] && registers[REG_R11] == registers[REG_EFL];
}

/* The kernel, or we, have wound the thread back to make its call again. */
static inline bool pl_context_repeats_syscall(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] + PL_SYSCALL_SIZE && registers[REG_R11] == registers[REG_EFL];
}

static inline bool pl_context_is_surely_in_syscall(const ucontext_t *context)
{
    return pl_context_follows_syscall(context);
}
