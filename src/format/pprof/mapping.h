/* A range of a process's addresses, and the frames inside it. */
#pragma once

#include "model/builder.h"

/* A zeroed one stands for no mapping. */
struct pl_pprof_mapping {
    uint64_t start, limit;
    uint64_t bias; /* A process's address, less this, is the file's. */
    uint32_t module;
};

/* `module` need have only its strings. */
struct pl_pprof_mapping pl_pprof_mapping_of(struct pl_profile *profile, struct pl_module module, uint64_t start,
                                            uint64_t limit, uint64_t file_offset);

/* The site of an address that has no symbol: "module+0xADDRESS", or "0xADDRESS" where no file is known. */
uint32_t pl_pprof_nameless_site(struct pl_profile *profile, uint32_t module, uint64_t elf_addr);
