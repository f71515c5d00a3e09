/* steady SECONDS: reads the clock over and over, and prints the share of the time that went in gaps between readings,
 * and the share for which it was stopped.
 *
 * That is the time that interrupts and stops take from a program. A shared machine's speed drifts by more than a
 * profiler costs, which spoils a comparison of running times, but not this. Its stack is as deep as sqlite3's. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A reading takes far less than the first; a gap longer than the second is the host's doing. */
#define SHORTEST_GAP 1e-6
#define LONGEST_GAP 500e-6

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static double descend(int depth, double seconds)
{
    volatile char locals[1024] = {0};
    if (depth)
        return descend(depth - 1, seconds) + locals[0];
    double lost = 0;
    for (double last = now(), until = last + seconds; last < until;) {
        double next = now();
        lost += next - last > SHORTEST_GAP && next - last < LONGEST_GAP ? next - last : 0;
        last = next;
    }
    return lost / seconds;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1, cpu_before = (double)clock() / CLOCKS_PER_SEC;
    double gaps = descend(16, seconds);
    printf("%f %f\n", gaps, 1 - ((double)clock() / CLOCKS_PER_SEC - cpu_before) / seconds);
    return 0;
}
