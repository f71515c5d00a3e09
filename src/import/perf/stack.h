/* A sample's stack, from whichever of a stack copy, a call chain and the CPU's record of calls it has. */
#pragma once

#include "import/perf/code.h"
#include "import/perf/sample.h"
#include "unwind/unwind.h"

struct pl_perf_step {
    uint64_t elf_addr;
    uint32_t module, stack;
};

/* A zeroed one is ready, once `profile` and `code` are set. */
struct pl_perf_stacks {
    struct pl_profile *profile;
    struct pl_perf_code *code;
    struct pl_unwinder unwinder;
    PL_VEC(struct pl_perf_step) path; /* The last stack, root first. The next usually shares most of it. */
};

void pl_perf_stacks_fini(struct pl_perf_stacks *stacks);

/* Returns the profile's row for it. `map` is the code of the sample's process. */
uint32_t pl_perf_stacks_add(struct pl_perf_stacks *stacks, const struct pl_perf_sample *sample, pl_code_map *map,
                            enum pl_stack_end *end);
