/* JavaScript in Node. Its facts are a struct pl_v8_image. */
#pragma once

#include "runtime/runtime.h"

extern const struct pl_runtime_type pl_runtime_v8;
