/* The call in `caller` is its last instruction, so its return address is the first byte of whatever follows. */
#include "work.h"

__attribute__((noreturn)) void busy_to_the_end(void);
void caller(void);
void neighbour(void);

NOINLINE void busy_to_the_end(void)
{
    SPIN(0.3);
    exit(0);
}

NOINLINE void caller(void)
{
    busy_to_the_end(); /* LINE: last call */
}

NOINLINE void neighbour(void)
{
    puts("never run");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        neighbour();
    caller();
}
