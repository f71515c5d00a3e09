/* What libjvm.so's file tells, which all processes that map it share. Addresses are the file's. */
#pragma once

#include "binary/elf.h"
#include "binary/extents.h"

struct pl_jvm_library {
    /* These come from symbols that aren't exported. The JDK's build keeps them, but a stripped copy has none. */
    uint64_t stub_list, return_barrier;
    pl_extents collectors; /* Functions under which all work is the garbage collector's. */
};

/* NULL unless the file holds HotSpot. */
struct pl_jvm_library *pl_jvm_library_new(const struct pl_elf *elf);
void pl_jvm_library_free(struct pl_jvm_library *library);
