#include "format/pprof/mapping.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/pprof/schema.h"

/* Where linkers put a program that isn't position-independent. */
#define FIXED_BASE 0x400000

static bool is_kernel(struct pl_bytes path, uint64_t start)
{
    return pl_bytes_starts_with(path, PL_LITERAL("[kernel")) || pl_bytes_ends_with(path, PL_LITERAL(".ko")) ||
           (start >= PL_PPROF_KERNEL_START && !pl_bytes_equal(path, PL_LITERAL("[vsyscall]")));
}

struct pl_pprof_mapping pl_pprof_mapping_of(struct pl_profile *profile, struct pl_module module, uint64_t start,
                                            uint64_t limit, uint64_t file_offset)
{
    struct pl_pprof_mapping mapping = {start, limit};
    if (!module.path && !module.build_id)
        return mapping;
    module.kind = is_kernel(pl_profile_bytes(profile, module.path), start) ? PL_MODULE_KERNEL : PL_MODULE_USER;
    mapping.module = pl_profile_add_module(profile, module);
    if (module.kind == PL_MODULE_USER)
        mapping.bias = start - file_offset;
    return mapping;
}

/* Only the file's program headers say how its offsets become addresses. With most linkers, they are equal in code
 * that can be loaded anywhere. */
uint64_t pl_pprof_elf_addr(struct pl_pprof_mapping mapping, uint64_t proc_addr)
{
    return !proc_addr || mapping.bias == FIXED_BASE ? proc_addr : proc_addr - mapping.bias;
}

static uint32_t nameless_site(struct pl_profile *profile, uint32_t module, uint64_t elf_addr)
{
    if (profile->modules.items[module].path || !elf_addr)
        return pl_profile_add_nameless_site(profile, module, elf_addr);
    char name[sizeof("0x") + 16];
    snprintf(name, sizeof(name), "0x%" PRIx64, elf_addr);
    struct pl_function function = {.name = pl_profile_add_text(profile, name), .module = module};
    return pl_profile_add_site(profile, (struct pl_site){.function = pl_profile_add_function(profile, function)});
}

struct pl_frame pl_pprof_nameless_frame(struct pl_profile *profile, struct pl_pprof_mapping mapping, uint64_t proc_addr)
{
    uint64_t offset = proc_addr ? proc_addr - mapping.bias : 0;
    return (struct pl_frame){offset, mapping.module, nameless_site(profile, mapping.module, offset)};
}

uint32_t pl_pprof_add_nameless_frame(struct pl_profile *profile, struct pl_pprof_mapping mapping, uint64_t proc_addr)
{
    return pl_profile_add_frame(profile, pl_pprof_nameless_frame(profile, mapping, proc_addr));
}
