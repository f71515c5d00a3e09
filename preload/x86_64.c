/* What can't be said in C. */
#include "kernel.h"

#define TEXT(number) #number
#define NUMBER(name) "$" TEXT(name)

/* clang-format off */

/* Unwinders know a signal frame by exactly these bytes, provided that no table describes the byte before. */
__asm__(".pushsection .text\n"
        "    nop\n"
        ".globl pl_signal_return\n"
        ".hidden pl_signal_return\n"
        ".type pl_signal_return, @function\n"
        "pl_signal_return:\n"
        "    movq " NUMBER(SYS_rt_sigreturn) ", %rax\n"
        "    syscall\n"
        ".size pl_signal_return, . - pl_signal_return\n"
        ".popsection");

/* The child overwrites the stack, so the return address waits in a register. Both then finish in C. */
__asm__(".pushsection .text\n"
        ".globl vfork\n"
        ".type vfork, @function\n"
        "vfork:\n"
        "    .cfi_startproc\n"
        "    mov pl_next_vfork(%rip), %rax\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    jmp *%rax\n"
        "1:  pop %rsi\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .cfi_register %rip, %rsi\n"
        "    mov " NUMBER(SYS_vfork) ", %eax\n"
        "    syscall\n"
        "    push %rsi\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .cfi_restore %rip\n"
        "    mov %eax, %edi\n"
        "    jmp pl_timers_after_vfork\n"
        "    .cfi_endproc\n"
        ".size vfork, . - vfork\n"
        ".popsection");
