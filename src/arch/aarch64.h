/* AArch64 under its procedure call standard. Include arch/arch.h instead. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#define PL_ARCH_NAME "AArch64"

enum {
    PL_REG_FIRST_ARGUMENT = 0, /* Of a system call. */
    PL_REG_SECOND_ARGUMENT = 1,
    PL_REG_SYSCALL_NUMBER = 8,
    PL_REG_FP = 29,
    PL_REG_RA = 30, /* The link register. */
    PL_REG_SP = 31,
    PL_REG_PC = 32,
    PL_REG_COUNT = 33,
    PL_REG_PRESERVED_COUNT = 11,

    PL_ARCH_HAS_LINK_REGISTER = true,
    PL_ARCH_RESTARTS_BEFORE_STOP = true,
    PL_ARCH_CALL_PUSHES = 0,
    PL_ARCH_RED_ZONE = 16, /* The standard has none, but Go keeps its caller's frame pointer there. */
    PL_ARCH_SIGNAL_RETURN_SIZE = 8,
    PL_ARCH_SIGNAL_CONTEXT_AT = 128, /* After the siginfo_t. */
    PL_ARCH_ELF_MACHINE = EM_AARCH64,
    PL_ARCH_RELOCATION_RELATIVE = R_AARCH64_RELATIVE,

    PL_PERF_REGISTER_COUNT = 33,
};

/* x0 to x30, sp and pc: <asm/perf_regs.h> numbers them as DWARF does. */
#define PL_PERF_REGISTER_MASK UINT64_C(0x1ffffffff)

typedef uint64_t pl_register_set;
typedef int32_t pl_frame_offset; /* gcc keeps saved registers at the far end of a frame. */

/* The kernel forgets a system call before it reports a signal or an interrupt, and the result takes the place of the
 * first argument. os/aarch64_ptrace.c finds both again. */
typedef struct {
    struct user_regs_struct user; /* What PTRACE_GETREGSET yields for NT_PRSTATUS. */
    long syscall_number;          /* Or -1. */
    uint64_t first_argument;
    bool is_wound_back; /* It stands before the call's instruction again, with the arguments. */
} pl_thread_state;

/* A signed return address has its signature in the bits that no address needs. How many those are depends on the
 * kernel, and the CPU knows; one that can't sign takes the instruction for a no-op. */
static inline uint64_t pl_arch_strip_signature(uint64_t return_address)
{
    register uint64_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri */
    return link & ((UINT64_C(1) << 48) - 1);
}
