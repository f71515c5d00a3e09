/* CPython. Its frames are on the heap, so they are read only from a thread that stands still. */
#pragma once

#include "runtime/python/image.h"
#include "runtime/runtime.h"

extern const struct pl_runtime_type pl_runtime_python;

/* What its `recognize` returns for such a file. It takes over the contents of `image`. */
void *pl_python_facts_new(const struct pl_py_image *image);
