/* A range of a process's addresses, and the frames inside it. */
#pragma once

#include "model/builder.h"

/* A zeroed one stands for no mapping. */
struct pl_pprof_mapping {
    uint64_t start, limit;
    uint64_t bias; /* A process's address, less this, is an offset in the file. Kernel addresses stay. */
    uint32_t module;
};

/* `module` need have only its strings. */
struct pl_pprof_mapping pl_pprof_mapping_of(struct pl_profile *profile, struct pl_module module, uint64_t start,
                                            uint64_t limit, uint64_t file_offset);

/* The likeliest address, as the file numbers it. */
uint64_t pl_pprof_elf_addr(struct pl_pprof_mapping mapping, uint64_t proc_addr);

/* A frame with no symbol keeps its offset in the file instead, from which it can be named once the file is found.
 * Its site is "module+0xADDRESS", or "0xADDRESS" where no file is known. */
struct pl_frame pl_pprof_nameless_frame(struct pl_profile *profile, struct pl_pprof_mapping mapping,
                                        uint64_t proc_addr);
/* The same, added to the profile. */
uint32_t pl_pprof_add_nameless_frame(struct pl_profile *profile, struct pl_pprof_mapping mapping, uint64_t proc_addr);
