#include "base/vec.h"

void *pl_vec_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t grown = PL_MAX(*capacity + *capacity / 2, (size_t)8);
    *capacity = PL_MAX(grown, needed);
    return pl_realloc(items, *capacity, size);
}
