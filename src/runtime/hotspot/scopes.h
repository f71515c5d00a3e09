/* Which methods, inlined into one another, an instruction of a compiled method belongs to. */
#pragma once

#include "runtime/hotspot/code_cache.h"

struct pl_scope {
    uint64_t method;
    uint32_t bci;
};

/* The position that stands for `offset`; NULL if it is the compiled method's own code, at no known line. Where the JIT
 * has noted only safepoints, the result is an estimate unless `offset` is one. */
const struct pl_blob_position *pl_scopes_position(const struct pl_blob *blob, uint32_t offset, bool is_interrupted,
                                                  bool *is_estimate);

/* Innermost first. Returns how many there are, or 0 if they make no sense. */
size_t pl_scopes_read(const struct pl_jvm *vm, const struct pl_blob *blob, const struct pl_blob_position *position,
                      struct pl_scope *scopes, size_t capacity);
