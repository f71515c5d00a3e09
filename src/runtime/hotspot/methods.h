/* Names, files and lines of Java methods, by the address of their Method. */
#pragma once

#include "runtime/hotspot/vm.h"

struct pl_jvm_line {
    uint32_t bci, line; /* A bytecode's index, and the line that starts there. */
    uint32_t site;      /* Once it has been needed. */
};

struct pl_jvm_method {
    uint64_t proc_addr;
    uint64_t bytecodes; /* Where they are in the process. */
    uint32_t code_size, first_line;
    struct pl_bytes name, file; /* As in java.util.Map$Entry.getKey, and java/util/Map.java. */
    bool is_glue;               /* The JVM made it, for a lambda or a method handle. */
    PL_VEC(struct pl_jvm_line) lines;
    uint32_t bare_site;
    uint64_t read_ns, collections; /* When it was last seen to be so. */
    uint64_t sure_from_ns; /* If it has just taken another's place: before then, either may have been running. */
};

#define PL_JVM_UNKNOWN_METHOD "[unknown Java method]"

/* A zeroed one is empty. */
struct pl_jvm_methods {
    PL_TABLE(struct pl_jvm_method) table;
    struct pl_strings strings;
    size_t size; /* Roughly, in bytes. */
    struct pl_jvm_method stand_in;
    bool gave_stand_in; /* For the caller to clear. */
    struct pl_buffer body, text, name, file;
};

void pl_jvm_methods_fini(struct pl_jvm_methods *methods);

/* NULL if no method is there, and a nameless stand-in if another may have been when the sample was taken.
 * The result is valid until the next call. */
struct pl_jvm_method *pl_jvm_method_at(struct pl_jvm_methods *methods, const struct pl_jvm *vm, uint64_t proc_addr);

/* A `bci` outside the method stands for its start. */
uint32_t pl_jvm_method_site(struct pl_jvm_method *method, const struct pl_jvm *vm, uint64_t bci, uint32_t inlined_into);
