/* The entry stubs for x86-64. They change no register but the flags. */
#include "cache.h"

.macro begin name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    endbr64
    mov %rax, -8(%rsp)
    mov %rcx, -16(%rsp)
    mov %rdx, -24(%rsp)
    mov %rsi, -32(%rsp)
    mov %rdi, -40(%rsp)
    mov %r8, -48(%rsp)
.endm

.macro restore
    mov -8(%rsp), %rax
    mov -16(%rsp), %rcx
    mov -24(%rsp), %rdx
    mov -32(%rsp), %rsi
    mov -40(%rsp), %rdi
    mov -48(%rsp), %r8
.endm

/* pl_cache_count(), with `from` in rdi and `function` in rdx. One instruction adds to the counter, so a signal can't
 * come between its halves, and it needs no lock. */
.macro count name
    mov (%rsp), %rsi
    mov pl_cache_generation(%rip), %rcx
    test %rcx, %rcx
    jz miss
    mov pl_cache_of_thread@gottpoff(%rip), %rax
    mov %fs:(%rax), %rax
    test %rax, %rax
    jz miss
    cmp %rcx, PL_CACHE_GENERATION(%rax)
    jne miss
    lea (%rdi, %rsi, 8), %rcx
    imul hash_factor(%rip), %rcx
    shr $PL_HASH_SHIFT, %rcx
1:  and PL_CACHE_MASK(%rax), %rcx
    mov PL_CACHE_SLOTS + PL_SLOT_CALLS(%rax, %rcx), %r8
    test %r8, %r8
    jz miss
    cmp %rdi, PL_CACHE_SLOTS + PL_SLOT_FROM(%rax, %rcx)
    jne 2f
    cmp %rsi, PL_CACHE_SLOTS + PL_SLOT_HOOK(%rax, %rcx)
    jne 2f
    addq $1, (%r8)
    restore
    ret
2:  add $PL_SLOT_SIZE, %rcx
    jmp 1b
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

/* -pg calls it once the function has its frame pointer. */
    begin mcount
    mov 8(%rbp), %rdi
    xor %edx, %edx
    count mcount

    .globl _mcount
    .set _mcount, mcount

/* -mfentry calls it first of all, except that a nested function pushes r10, and pops it next. */
#define POP_R10 0x5a41
    begin __fentry__
    mov 8(%rsp), %rdi
    mov (%rsp), %rsi
    cmpw $POP_R10, (%rsi)
    cmove 16(%rsp), %rdi
    xor %edx, %edx
    count __fentry__

    begin __cyg_profile_func_enter
    mov %rdi, %rdx
    mov %rsi, %rdi
    count __cyg_profile_func_enter

/* The red zone holds what the stub has saved. */
    .type miss, @function
miss:
    .cfi_startproc
    mov %r9, -56(%rsp)
    mov %r10, -64(%rsp)
    mov %r11, -72(%rsp)
    lea -80(%rsp), %rsp
    .cfi_adjust_cfa_offset 80
    mov %rbp, (%rsp)
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    and $-16, %rsp
    call pl_cache_miss
    mov %rbp, %rsp
    .cfi_def_cfa_register %rsp
    mov (%rsp), %rbp
    .cfi_restore %rbp
    lea 80(%rsp), %rsp
    .cfi_adjust_cfa_offset -80
    mov -56(%rsp), %r9
    mov -64(%rsp), %r10
    mov -72(%rsp), %r11
    restore
    ret
    .cfi_endproc
    .size miss, . - miss

    .section .rodata
    .p2align 3
hash_factor:
    .quad PL_HASH_FACTOR

    .section .note.GNU-stack, "", @progbits
