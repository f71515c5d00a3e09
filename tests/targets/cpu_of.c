/* cpu_of COMMAND...: runs it, then prints the nanoseconds of CPU that the kernel charged for it, and for this. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    pid_t child = fork();
    if (!child) {
        execvp(argv[1], argv + 1);
        CHECK(!"exec");
    }
    int status;
    struct rusage usage;
    CHECK(wait4(child, &status, 0, &usage) == child);
    fprintf(stderr, "kernel_cpu_ns=%.0f\n", 1e9 * (seconds(usage.ru_utime) + seconds(usage.ru_stime) + cpu_seconds()));
    return status != 0;
}
