/* shares SECONDS [ENDING]: three functions take 50, 30 and 20 percent. Then it ends as told. */
#include <signal.h>
#include <unistd.h>

#include "work.h"

NOINLINE static void half(double seconds)
{
    SPIN(seconds * 0.5);
}

NOINLINE static void three_tenths(double seconds)
{
    SPIN(seconds * 0.3);
}

NOINLINE static void fifth(double seconds)
{
    SPIN(seconds * 0.2);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    puts("ready");
    fflush(stdout);
    FOR_CPU_SECONDS (strtod(argv[1], NULL)) {
        half(0.1);
        three_tenths(0.1);
        fifth(0.1);
    }
    const char *ending = argc > 2 ? argv[2] : "";
    if (!strcmp(ending, "crash"))
        __asm__ volatile("movl $1, 0");
    if (!strcmp(ending, "_exit"))
        _exit(42);
    if (!strcmp(ending, "kill"))
        raise(SIGKILL);
    return 0;
}
