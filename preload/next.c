#include "next.h"

struct pl_next pl_next;

void pl_next_find_all(void)
{
#define FIND(name) pl_next.name = PL_NEXT(name);
    PL_REPLACED(FIND)
    dlerror(); /* The program mustn't find a failure of ours. */
}
