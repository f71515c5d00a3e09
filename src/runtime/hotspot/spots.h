/* What each address in generated code stands for. It is worked out once, and kept with its blob. */
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/methods.h"

struct pl_jvm_stub {
    uint64_t start, end, name_addr;
};

struct pl_codelet {
    uint64_t start;
};

/* All that is remembered of one JVM's code. Set `vm`, and zero the rest. */
struct pl_jvm_code {
    struct pl_jvm vm;
    struct pl_code_cache cache;
    struct pl_jvm_methods methods;
    uint64_t call_stub_return, return_barrier;
    PL_VEC(struct pl_jvm_stub) stubs;
    uint64_t newest_stub;
    PL_VEC(struct pl_codelet) codelets; /* The pieces of the interpreter, in order. */
};

void pl_jvm_code_fini(struct pl_jvm_code *code);

/* A method's spot has no sites if it couldn't be read. */
struct pl_spot pl_spot_at(struct pl_jvm_code *code, struct pl_blob *blob, uint32_t offset, bool is_interrupted);
