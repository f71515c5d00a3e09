/* Calls whose counts are known: a shared callee, recursion, and a cycle. The argument scales the time. */
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;
static long steps;

APART static void spin(void)
{
    for (long i = 0; i < steps; i++)
        sink = sink * sink + sink; /* LINE: spin */
}

APART static void repeat(void)
{
    for (int i = 0; i < 30; i++)
        spin();
}

APART static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        spin();
    sink++;
}

static void ping(int left);

APART static void pong(int left)
{
    spin();
    ping(left - 1);
    sink++;
}

APART static void ping(int left)
{
    if (left)
        pong(left);
    sink++;
}

int main(int argc, char **argv)
{
    steps = argc > 1 ? atol(argv[1]) : 100;
    repeat();
    descend(4);
    ping(9);
    return 0;
}
