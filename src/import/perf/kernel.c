#include "import/perf/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "os/proc.h"

#define CORE_NAME "[kernel.kallsyms]"

void pl_perf_kernel_fini(struct pl_perf_kernel *kernel)
{
    pl_buffer_fini(&kernel->build_id);
    free(kernel->modules.items);
    pl_kernel_names_fini(&kernel->names);
    pl_buffer_fini(&kernel->loaded_modules);
}

void pl_perf_kernel_add_mapping(struct pl_perf_kernel *kernel, const struct pl_mapping *mapping)
{
    enum {
        MODULE_LIMIT = 1 << 14
    };
    if (!strncmp(mapping->path, CORE_NAME, strlen(CORE_NAME))) {
        kernel->core = (struct pl_mapping){mapping->start, mapping->end, mapping->file_offset};
        snprintf(kernel->anchor, sizeof(kernel->anchor), "%s", mapping->path + strlen(CORE_NAME));
        kernel->build_id.size = 0;
        pl_buffer_add(&kernel->build_id, mapping->build_id);
    } else if (kernel->modules.count < MODULE_LIMIT) {
        pl_code_map_insert(&kernel->modules, (struct pl_code_range){mapping->start, mapping->end});
    }
}

static bool is_running_build(const struct pl_perf_kernel *kernel, const struct pl_perf_header *header)
{
    PL_AUTO_BUFFER wanted = {0};
    pl_buffer_add_hex(&wanted, pl_buffer_bytes(&kernel->build_id));
    if (!wanted.size)
        pl_buffer_add(&wanted, pl_strings_get(&header->strings, header->kernel_build_id));
    PL_AUTO_BUFFER notes = {0};
    if (wanted.size && pl_proc_read_path("/sys/kernel/notes", &notes)) {
        PL_AUTO_BUFFER hex = {0};
        pl_buffer_add_hex(&hex, pl_buffer_bytes(&notes));
        return strstr(pl_buffer_text(&hex), pl_buffer_text(&wanted));
    }
    struct utsname ours;
    return !uname(&ours) && !strcmp(ours.release, pl_strings_text(&header->strings, header->release));
}

/* Each boot puts the kernel at a random address, unless that is turned off, and then the names hold anyway. */
static bool is_at_same_address(const struct pl_perf_kernel *kernel)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    if (!list)
        return false;
    PL_AUTO_FREE char *ending = pl_sprintf(" %s\n", kernel->anchor);
    char line[256];
    uint64_t address = 0;
    while (fgets(line, sizeof(line), list)) { /* It is among the first. */
        if (pl_bytes_ends_with(pl_bytes_text(line), pl_bytes_text(ending))) {
            address = strtoull(line, NULL, 16);
            break;
        }
    }
    fclose(list);
    return address == kernel->core.file_offset;
}

static const char *find_obstacle(struct pl_perf_kernel *kernel, const struct pl_perf_header *header)
{
    if (!kernel->core.file_offset)
        return "the file doesn't say where it was loaded";
    if (!is_running_build(kernel, header))
        return header->release ? "another one runs here" : "the file doesn't say which it was";
    if (!is_at_same_address(kernel))
        return "it was restarted since, or hides its addresses from this user";
    pl_proc_read_path("/proc/modules", &kernel->loaded_modules);
    return NULL;
}

const char *pl_perf_kernel_find(struct pl_perf_kernel *kernel, const struct pl_perf_header *header, uint64_t address)
{
    if (!kernel->is_checked)
        kernel->obstacle = find_obstacle(kernel, header);
    kernel->is_checked = true;
    if (kernel->obstacle)
        return NULL;
    const struct pl_code_range *module = pl_code_map_find(&kernel->modules, address);
    char start[24];
    snprintf(start, sizeof(start), " 0x%016" PRIx64, module ? module->start : 0);
    /* Modules and BPF programs come and go. */
    bool is_still_there = module ? strstr(pl_buffer_text(&kernel->loaded_modules), start) != NULL
                                 : address >= kernel->core.start && address < kernel->core.end;
    return is_still_there ? pl_kernel_names_find(&kernel->names, address) : NULL;
}
