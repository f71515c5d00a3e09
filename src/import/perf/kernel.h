/* Names for the kernel addresses in a perf.data file. They mean something only until the machine boots again. */
#pragma once

#include "import/perf/header.h"
#include "os/maps.h"
#include "record/kernel_names.h"
#include "unwind/code_map.h"

/* A zeroed one is ready. */
struct pl_perf_kernel {
    struct pl_mapping core; /* Its file offset is the address of the symbol `anchor`. */
    char anchor[32];
    struct pl_buffer build_id;
    pl_code_map modules;

    bool is_checked;
    const char *obstacle; /* In words, why the running kernel's names won't do; or NULL. */
    struct pl_kernel_names names;
    struct pl_buffer loaded_modules;
};

void pl_perf_kernel_fini(struct pl_perf_kernel *kernel);
void pl_perf_kernel_add_mapping(struct pl_perf_kernel *kernel, const struct pl_mapping *mapping);

/* Call once all mappings are in. NULL if it has no name that can be trusted. Valid until the next call. */
const char *pl_perf_kernel_find(struct pl_perf_kernel *kernel, const struct pl_perf_header *header, uint64_t address);
