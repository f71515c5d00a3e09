/* periodic HZ PHASE SECONDS spin|sleep: work that repeats on absolute deadlines, starting PHASE of a period into
 * one. `early` takes the first tenth of each period and `late` the next four; the rest is spun or slept away.
 * It prints the CPU time that each really took. */
#include <sys/prctl.h>

#include "work.h"

/* Each user spins a different count, or the compiler would merge them. */
#define UNTIL(deadline) \
    while (seconds_on(CLOCK_MONOTONIC) < (deadline)) \
    SPIN_TURNS(100 + __LINE__)

NOINLINE static void early(double deadline)
{
    UNTIL(deadline);
}

NOINLINE static void late(double deadline)
{
    UNTIL(deadline);
}

NOINLINE static void rest(double deadline)
{
    UNTIL(deadline);
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    double period = 1 / strtod(argv[1], NULL), in_early = 0, in_late = 0;
    double start = ((double)(long)(seconds_on(CLOCK_MONOTONIC) / period) + 1 + strtod(argv[2], NULL)) * period;
    prctl(PR_SET_TIMERSLACK, 1);
    for (long i = 0, count = (long)(strtod(argv[3], NULL) / period); i < count; i++) {
        double from = start + (double)i * period;
        struct timespec wake = {(time_t)from, (long)((from - (double)(time_t)from) * 1e9)};
        if (!strcmp(argv[4], "sleep"))
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
        rest(from);
        double first = cpu_seconds();
        early(from + period * 0.1);
        double second = cpu_seconds();
        late(from + period * 0.5);
        in_early += second - first;
        in_late += cpu_seconds() - second;
    }
    printf("%f %f %f\n", in_early, in_late, cpu_seconds());
    return 0;
}
