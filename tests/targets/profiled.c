/* For gperftools: keeps 100 blocks of 1,000 bytes out of 300, and uses a fifth of a second of CPU time. */
#include <stdlib.h>
#include <time.h>

static void *volatile block;
static volatile unsigned sink;

__attribute__((noinline)) static void spin(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink += i;
}

int main(void)
{
    for (int i = 0; i < 300; i++) {
        block = malloc(1000);
        if (i % 3)
            free(block);
    }
    while (clock() < CLOCKS_PER_SEC / 5)
        spin();
    return 0;
}
