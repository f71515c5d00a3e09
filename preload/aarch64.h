/* The part of kernel.h that is for AArch64. */
#pragma once

#include "arch/aarch64_encoding.h"

enum {
    PL_LARGEST_PAGE_SIZE = 64 << 10,
    PL_LEAST_SIGNAL_STACK_SIZE = 5120,
    PL_KERNEL_CONTEXT_SIZE = sizeof(ucontext_t),
    PL_LIVE_BELOW_SP = PL_ARCH_RED_ZONE,
};

#define PL_FIRST_GLIBC_VERSION "GLIBC_2.17"

/* Just above the current function's return address. */
#define PL_THIS_FRAME() ((char *)__builtin_frame_address(0) + sizeof(struct pl_frame_record))

static inline long pl_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

/* The barriers keep the compiler from making this a call of memcpy(). */
static inline void pl_copy(void *into, const void *from, size_t size)
{
    enum {
        PIECE = 32
    };
    size_t done = 0;
    for (; size - done >= PIECE; done += PIECE) {
        __builtin_memcpy((char *)into + done, (const char *)from + done, PIECE);
        __asm__ volatile("" : : : "memory");
    }
    for (; done < size; done++) {
        ((char *)into)[done] = ((const char *)from)[done];
        __asm__ volatile("" : : : "memory");
    }
}

static inline uint64_t pl_context_sp(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

static inline uint64_t pl_context_fp(const ucontext_t *context)
{
    return context->uc_mcontext.regs[PL_REG_FP];
}

static inline int64_t pl_context_result(const ucontext_t *context)
{
    return (int64_t)context->uc_mcontext.regs[0];
}

/* Whether it could be one that the kernel saved, with `room` bytes from its start to the stack's top. */
static inline bool pl_context_is_plausible(const ucontext_t *context, uint64_t room)
{
    uint64_t sp = pl_context_sp(context);
    return sp - (uint64_t)context > room && context->uc_mcontext.pc && !(context->uc_mcontext.pc % PL_A64_SIZE) &&
           ((const struct _aarch64_ctx *)context->uc_mcontext.__reserved)->magic == FPSIMD_MAGIC;
}

/* Only the code tells, and the page before may not be there. */
static inline bool pl_context_follows_syscall(const ucontext_t *context)
{
    uint64_t pc = context->uc_mcontext.pc;
    return pc % PL_PAGE_SIZE >= PL_A64_SIZE && ((const uint32_t *)pc)[-1] == PL_A64_SVC;
}

static inline bool pl_context_repeats_syscall(const ucontext_t *context)
{
    return *(const uint32_t *)context->uc_mcontext.pc == PL_A64_SVC;
}

/* Code may be unreadable, or not there at all, so an ordinary sample leaves it to the recorder. */
static inline bool pl_context_is_surely_in_syscall(const ucontext_t *context)
{
    (void)context;
    return false;
}
