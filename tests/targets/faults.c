/* Page faults and context switches in known numbers: faults touch|told|nap|deep|child COUNT. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static NOINLINE void touch(long pages)
{
    long size = getpagesize();
    volatile char *memory = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * size] = 1; /* LINE: touch */
}

static NOINLINE void deep(long pages)
{
    volatile char locals[24 << 10];
    for (size_t i = sizeof(locals); i; i -= 256)
        locals[i - 1] = 1;
    touch(pages);
    locals[0] = 0;
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static NOINLINE void nap(long times)
{
    for (long i = 0; i < times; i++)
        usleep(200);
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(argv[1], "told")) { /* It starts and ends at a word from the test. */
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (!strcmp(argv[1], "nap")) {
        long before = switches();
        nap(count);
        printf("%ld\n", switches() - before);
    } else if (!strcmp(argv[1], "deep")) {
        deep(count);
    } else {
        if (!strcmp(argv[1], "child") && fork())
            wait(NULL);
        touch(count);
    }
    if (!strcmp(argv[1], "told")) {
        puts("done");
        fflush(stdout);
        getchar();
    }
    return 0;
}
