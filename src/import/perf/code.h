/* The code that a perf.data file's processes had mapped, and the profile's frames for its addresses.
 *
 * A recording of a whole machine maps thousands of files, so each is looked for only when a sample needs it. */
#pragma once

#include "import/local_files.h"
#include "import/perf/header.h"

enum {
    PL_PERF_NO_MODULE, /* Outside every mapping. */
    PL_PERF_KERNEL,
    PL_PERF_GUEST /* A virtual machine, or the hypervisor. */
};

struct pl_perf_code;

/* Borrows both. */
struct pl_perf_code *pl_perf_code_new(struct pl_read *read, struct pl_perf_header *header);
void pl_perf_code_free(struct pl_perf_code *code);

void pl_perf_code_add_kernel(struct pl_perf_code *code, const struct pl_mapping *mapping);
/* The range is of no use before it has been through pl_perf_code_open(). */
struct pl_code_range pl_perf_code_range(struct pl_perf_code *code, pid_t pid, const struct pl_mapping *mapping);
void pl_perf_code_open(struct pl_perf_code *code, struct pl_code_range *range); /* Quick, the second time. */

/* Whether registers and stack copies are those of our own kind of CPU. */
bool pl_perf_code_is_native(struct pl_perf_code *code);

/* `module` is that of a range, or one of the constants above. The frame has no site yet. */
uint32_t pl_perf_code_frame(struct pl_perf_code *code, uint32_t module, uint64_t elf_addr);
/* Gives all those frames their sites, and warns of what is missing for that. */
PL_MUST_USE struct pl_error *pl_perf_code_name(struct pl_perf_code *code);
