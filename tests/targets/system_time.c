/* Spends its time in the kernel, in three ways, and then outside it. Prints each part's CPU time as NAME=NANOSECONDS.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define PART_SECONDS 0.4

NOINLINE void short_calls(void)
{
    static char block[16 << 10];
    int fd = open("/dev/urandom", O_RDONLY);
    FOR_CPU_SECONDS (PART_SECONDS) {
        for (int i = 0; i < 20; i++)
            CHECK(read(fd, block, sizeof(block)) == sizeof(block));
    }
}

NOINLINE void long_calls(void)
{
    size_t size = 48 << 20;
    FOR_CPU_SECONDS (PART_SECONDS)
        CHECK(!munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size));
}

NOINLINE void page_faults(void)
{
    size_t size = 1 << 20;
    volatile char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR_CPU_SECONDS (PART_SECONDS) {
        for (size_t at = 0; at < size; at += 4096)
            pages[at] = 1;
        CHECK(!madvise((void *)pages, size, MADV_DONTNEED));
    }
}

NOINLINE void compute(void)
{
    SPIN(PART_SECONDS);
}

#define PART(name) \
    do { \
        double began = cpu_seconds(); \
        name(); \
        printf(#name "=%.0f\n", (cpu_seconds() - began) * 1e9); \
    } while (0)

int main(void)
{
    PART(short_calls);
    PART(long_calls);
    PART(page_faults);
    PART(compute);
    return 0;
}
