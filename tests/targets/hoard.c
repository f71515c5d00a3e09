/* hoard: for each line of its input, keeps that many more blocks of 1,000 bytes, frees as many others, and prints a
 * line. */
#include "work.h"

void *volatile last;

NOINLINE static void keep(void)
{
    last = malloc(1000);
    KEEP_FRAME();
}

NOINLINE static void borrow(void)
{
    last = malloc(1000);
    free(last);
    KEEP_FRAME();
}

int main(void)
{
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        for (long count = strtol(line, NULL, 10); count > 0; count--) {
            keep();
            borrow();
        }
        puts("done");
        fflush(stdout);
    }
    return 0;
}
