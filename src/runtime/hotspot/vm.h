/* One running JVM: reading its memory. */
#pragma once

#include "base/cursor.h"
#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/library.h"

struct pl_jvm {
    const struct pl_runtime_host *host;
    const struct pl_jvm_library *library;
    struct pl_jvm_layout layout;
    uint64_t sample_ns;   /* When the stack at hand was as we see it, */
    uint64_t now_ns;      /* and when its walk began. */
    uint64_t collections; /* By then. Classes are unloaded only in the course of one. */
};

/* An integer of 1 to 8 bytes, or 0 if it can't be read. */
uint64_t pl_jvm_uint(const struct pl_jvm *vm, uint64_t proc_addr, size_t width);

static inline uint64_t pl_jvm_pointer(const struct pl_jvm *vm, uint64_t proc_addr)
{
    return pl_jvm_uint(vm, proc_addr, sizeof(uint64_t));
}

/* Replaces the buffer's contents. Fails, leaving it empty, unless all can be read and the size is within reason. */
bool pl_jvm_copy(const struct pl_jvm *vm, uint64_t proc_addr, uint64_t size, struct pl_buffer *into);

struct pl_jvm_label {
    char text[64];
};

/* The start of a C string; empty if it can't be read. */
struct pl_jvm_label pl_jvm_label_at(const struct pl_jvm *vm, uint64_t proc_addr);

/* A number in the packing that HotSpot uses for debug information and line tables (utilities/unsigned5.hpp). */
uint32_t pl_jvm_unpack(const struct pl_jvm *vm, struct pl_cursor *in);

/* A site without a file, for code that is no method's. */
uint32_t pl_jvm_stub_site(const struct pl_jvm *vm, const char *name);
