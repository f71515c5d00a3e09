#include "import/name_frames.h"

#include <inttypes.h>
#include <stdio.h>

#include "binary/elf.h"
#include "import/local_files.h"

static const char *path_of(const struct pl_profile *profile, uint32_t module)
{
    return pl_profile_text(profile, profile->modules.items[module].path);
}

static bool lacks_name(const struct pl_profile *profile, struct pl_frame frame)
{
    const char *path = path_of(profile, frame.module);
    if (!*path || *path == '[' || profile->modules.items[frame.module].kind != PL_MODULE_USER)
        return false;
    struct pl_site site = profile->sites.items[frame.site];
    if (site.line)
        return false;
    char ending[24];
    snprintf(ending, sizeof(ending), "+0x%" PRIx64, frame.elf_addr);
    uint32_t name = profile->functions.items[site.function].name;
    return pl_bytes_ends_with(pl_profile_bytes(profile, name), pl_bytes_text(ending));
}

/* The one module that isn't called as libraries are; 0 if there are none, or several. */
static uint32_t find_program(const struct pl_profile *profile, const pl_ids *frames)
{
    uint32_t program = 0;
    for (size_t i = 0; i < frames->count; i++) {
        uint32_t module = profile->frames.items[frames->items[i]].module;
        struct pl_bytes path = pl_bytes_text(path_of(profile, module));
        if (module == program || pl_bytes_ends_with(path, PL_LITERAL(".so")) || strstr((const char *)path.data, ".so."))
            continue;
        if (program)
            return 0;
        program = module;
    }
    return program;
}

struct pl_error *pl_name_frames(struct pl_profile *profile, size_t first_frame, const char *source,
                                const struct pl_read_options *options)
{
    PL_AUTO_IDS nameless = {0};
    for (size_t i = PL_MAX(first_frame, (size_t)1); i < profile->frames.count; i++) {
        if (lacks_name(profile, profile->frames.items[i]))
            PL_VEC_PUSH(&nameless, (uint32_t)i);
    }
    if (!nameless.count)
        return NULL;

    uint32_t program = find_program(profile, &nameless);
    PL_AUTO(pl_local_files) files = pl_local_files_new(options);
    PL_AUTO_FREE struct pl_local_file **file_of_module = pl_alloc(profile->modules.count, sizeof(*file_of_module));
    for (size_t i = 0; i < nameless.count; i++) {
        struct pl_frame *frame = &profile->frames.items[nameless.items[i]];
        struct pl_local_file **file = &file_of_module[frame->module];
        if (!*file) {
            struct pl_wanted_file wanted = {path_of(profile, frame->module),
                                            pl_profile_text(profile, profile->modules.items[frame->module].build_id),
                                            .is_program = frame->module == program};
            *file = pl_local_files_find(files, &wanted);
        }
        if ((*file)->elf)
            frame->elf_addr = pl_elf_mapped_addr((*file)->elf, frame->elf_addr, 1);
        pl_local_files_queue(files, *file, nameless.items[i]);
    }
    PL_TRY(pl_local_files_name(files, profile));

    PL_AUTO_BUFFER missed = {0};
    pl_local_files_list_missed(files, &missed);
    if (missed.size)
        pl_log(options->log, PL_LOG_WARNING,
               "%s: functions are shown as addresses in %s; name the program with --exe, or read the profile where it "
               "was made",
               source, pl_buffer_text(&missed));
    return NULL;
}
