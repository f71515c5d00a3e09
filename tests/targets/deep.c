/* deep DEPTH SECONDS: two callers take turns, many times a millisecond, at the bottom of the same recursion. Only
 * the leaf tells which one is there, so a stack pieced together from two moments is caught. */
#include "work.h"

#ifndef LOCALS
#define LOCALS 16
#endif

NOINLINE static void leaf_a(void)
{
    SPIN_TURNS(150000);
}

NOINLINE static void leaf_b(void)
{
    SPIN_TURNS(150001);
}

static void (*volatile leaf)(void);

NOINLINE static void recurse(long depth)
{
    char locals[LOCALS];
    __asm__ volatile("" : : "r"(locals) : "memory");
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
    KEEP_FRAME();
}

NOINLINE static void caller_a(long depth)
{
    leaf = leaf_a;
    recurse(depth);
    KEEP_FRAME();
}

NOINLINE static void caller_b(long depth)
{
    leaf = leaf_b;
    recurse(depth);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long depth = strtol(argv[1], NULL, 10);
    FOR_CPU_SECONDS (strtod(argv[2], NULL)) {
        caller_a(depth);
        caller_b(depth);
    }
    return 0;
}
