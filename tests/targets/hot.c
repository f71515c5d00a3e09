/* One hot function, with another inlined into it. -DHOT gives it another name. */
#include "work.h"

#ifndef HOT
#define HOT hot
#endif

void HOT(double seconds);

static inline __attribute__((always_inline)) void inner(double seconds)
{
    SPIN(seconds); /* LINE: spin */
}

NOINLINE void HOT(double seconds)
{
    inner(seconds); /* LINE: inlined call */
}
