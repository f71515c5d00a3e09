#include "runtime/runtime.h"

#include "runtime/hotspot/hotspot.h"
#include "runtime/python/python.h"
#include "runtime/v8/v8.h"

static const struct pl_runtime_type *const types[] = {
    &pl_runtime_python,
    &pl_runtime_hotspot,
    &pl_runtime_v8,
};

const struct pl_runtime_type *pl_runtime_at(size_t index)
{
    return index < PL_COUNT(types) ? types[index] : NULL;
}
