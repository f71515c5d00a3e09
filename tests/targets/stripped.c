/* A library whose hot code comes just after an exported function, and has no symbol once stripped. */
#include "work.h"

void exported_neighbour(void);
void hot(double seconds);
static void hidden(double seconds);

NOINLINE void exported_neighbour(void)
{
    cpu_seconds();
}

NOINLINE static void hidden(double seconds)
{
    SPIN(seconds / 2);
    SPIN(seconds / 2);
}

void hot(double seconds)
{
    hidden(seconds);
    KEEP_FRAME();
}
