/* What libFuzzer calls. A target passes if nothing crashes, hangs, leaks or trips a sanitizer. */
#pragma once

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy that may be changed. */
static inline struct pl_buffer copy_of(const uint8_t *data, size_t size)
{
    struct pl_buffer copy = {0};
    pl_buffer_add(&copy, pl_bytes_of(data, size));
    return copy;
}
