#include "runtime/runtime.h"

static const struct pl_runtime_type *const types[] = {
    NULL,
};

const struct pl_runtime_type *pl_runtime_at(size_t index)
{
    return index < PL_COUNT(types) ? types[index] : NULL;
}
