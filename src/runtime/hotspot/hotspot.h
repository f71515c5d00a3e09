/* Java, and all else that runs on HotSpot, read from outside the process. */
#pragma once

#include "runtime/hotspot/spots.h"

extern const struct pl_runtime_type pl_runtime_hotspot;

/* One step of a walk, as pl_runtime_type's `visit`, for a JVM whose layout and code cache have been found. */
bool pl_jvm_visit(struct pl_jvm_code *code, struct pl_runtime_sample *sample, struct pl_walk *walk,
                  enum pl_walk_result *result);
