/* Recursion, an inlined function, a long cold stretch, and instructions that old disassemblers don't know. */
#include "work.h"

static inline __attribute__((always_inline)) void listed_inlined(void)
{
    SPIN_TURNS(400000); /* LINE: inlined spin */
}

static NOINLINE void listed_leaf(void)
{
    /* kmovd eax, k0; vpcmpeqb k0, ymm16, [rdi + rdx + 0x20]; vpternlogd ymm4, ymm3, ymm2, 0xfe. They never run. */
    __asm__ volatile("jmp 1f; .byte 0xc5, 0xfb, 0x93, 0xc0, 0x62, 0xf3, 0x7d, 0x20, 0x3f, 0x44, 0x17, 0x01, 0x00, "
                     "0x62, 0xf3, 0x65, 0x28, 0x25, 0xe2, 0xfe; 1:");
    SPIN_TURNS(400000);
}

void listed_descend(int depth);

NOINLINE void listed_descend(int depth) /* LINE: declared */
{
    if (depth) {
        listed_descend(depth - 1); /* LINE: recursive call */
        KEEP_FRAME();
        return;
    }
    listed_inlined(); /* LINE: inlined call */
    /*
     * Nothing
     * runs
     * in
     * this
     * stretch. LINE: cold
     * It
     * is
     * long
     * enough
     * to be left out.
     */
    listed_leaf(); /* LINE: leaf call */
    KEEP_FRAME();
} /* LINE: end */

int main(void)
{
    FOR_CPU_SECONDS (0.3)
        listed_descend(5);
    return 0;
}
