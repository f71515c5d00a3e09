/* The entry stubs for AArch64. Compilers call both as ordinary functions, so they have saved what they need. */

#define BTI_C hint 34
#define STRIP_SIGNATURE_OF_X30 hint 7

    .text

/* gcc passes the function's return address in x0, and older clangs don't. With -pg, both keep frame records. */
    .globl _mcount, mcount
    .type _mcount, %function
    .p2align 4
_mcount:
    .cfi_startproc
    BTI_C
    mov x1, x30
    .cfi_register x30, x1
    ldr x30, [x29, 8]
    STRIP_SIGNATURE_OF_X30
    mov x0, x30
    mov x30, x1
    .cfi_restore x30
    mov x2, 0
    b pl_cache_count
    .cfi_endproc
    .size _mcount, . - _mcount
    .set mcount, _mcount

    .globl __cyg_profile_func_enter
    .type __cyg_profile_func_enter, %function
    .p2align 4
__cyg_profile_func_enter:
    .cfi_startproc
    BTI_C
    mov x2, x0
    mov x0, x1
    mov x1, x30
    b pl_cache_count
    .cfi_endproc
    .size __cyg_profile_func_enter, . - __cyg_profile_func_enter

    .section .note.GNU-stack, "", %progbits
