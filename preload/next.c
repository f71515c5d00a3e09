#include "next.h"

#include "kernel.h"

struct pl_next pl_next;
void *pl_next_vfork;

void pl_next_find_all(void)
{
#define FIND(name) pl_next.name = PL_NEXT(name);
    PL_REPLACED(FIND)
    void *next = dlsym(RTLD_NEXT, "vfork");
    if (next != dlvsym(RTLD_NEXT, "vfork", PL_FIRST_GLIBC_VERSION))
        pl_next_vfork = next;
}
