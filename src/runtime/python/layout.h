/* The offsets of the fields that we read, for one build of CPython. */
#pragma once

#include "base/bytes.h"

#define PL_PY_ABSENT UINT32_MAX

enum {
    PL_PY_OLDEST_MINOR = 9,
    PL_PY_NEWEST_MINOR = 15,
};

struct pl_py_layout {
    unsigned minor;
    bool is_free_threaded;
#define FIELD(name, ...) uint32_t name;
#include "runtime/python/layouts.def"
#undef FIELD
};

/* `runtime` is the start of _PyRuntime, where 3.13 and later publish offsets. Returns false if the version is unknown,
 * or what it publishes makes no sense. */
bool pl_py_layout_find(unsigned minor, struct pl_bytes runtime, struct pl_py_layout *out);
