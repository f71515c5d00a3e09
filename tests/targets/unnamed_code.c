/* Makes an endless loop, as a JIT would, prints its address, and runs it. */
#include <sys/mman.h>

#include "work.h"

int main(void)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    page[0] = (char)0xeb; /* A jump to itself. */
    page[1] = (char)0xfe;
    printf("%p\n", (void *)page);
    fflush(stdout);
    ((void (*)(void))page)();
}
