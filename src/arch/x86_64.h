/* x86-64 under the System V ABI. Include arch/arch.h instead. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#define PL_ARCH_NAME "x86-64"

enum {
    PL_REG_SECOND_ARGUMENT = 4, /* Of a system call. */
    PL_REG_FIRST_ARGUMENT = 5,
    PL_REG_FP = 6,
    PL_REG_SP = 7,
    PL_REG_RA = 16, /* The column of the unwind tables that holds the return address. */
    PL_REG_PC = 16,
    PL_REG_COUNT = 17,
    PL_REG_PRESERVED_COUNT = 6,

    PL_ARCH_HAS_LINK_REGISTER = false,
    /* Whether the kernel decides the fate of an interrupted call before a tracer looks. */
    PL_ARCH_RESTARTS_BEFORE_STOP = false,
    PL_ARCH_CALL_PUSHES = 8, /* Bytes of stack that a call instruction takes. */
    PL_ARCH_RED_ZONE = 128,  /* A leaf may keep this much below its stack pointer. */
    PL_ARCH_SIGNAL_RETURN_SIZE = 9,
    PL_ARCH_SIGNAL_CONTEXT_AT = 0, /* From the stack pointer there, to the ucontext_t. */
    PL_ARCH_ELF_MACHINE = EM_X86_64,
    PL_ARCH_RELOCATION_RELATIVE = R_X86_64_RELATIVE,

    /* ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15, as <asm/perf_regs.h> numbers them. */
    PL_PERF_REGISTER_MASK = 0xff01ff,
    PL_PERF_REGISTER_COUNT = 17,
};

typedef uint32_t pl_register_set;
typedef int16_t pl_frame_offset;

/* What PTRACE_GETREGSET yields for NT_PRSTATUS. */
typedef struct user_regs_struct pl_thread_state;

static inline uint64_t pl_arch_strip_signature(uint64_t return_address)
{
    return return_address;
}
