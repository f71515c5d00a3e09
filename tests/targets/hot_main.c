/* hot_main SECONDS [wait]: calls hot.c; with "wait", only once a line has come on standard input. */
#include "work.h"

#ifndef HOT
#define HOT hot
#endif

void HOT(double seconds);

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    puts("ready");
    fflush(stdout);
    if (argc > 2)
        getchar();
    HOT(strtod(argv[1], NULL)); /* LINE: call */
    return 0;
}
