#include "record/calls/code.h"

#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "binary/elf.h"
#include "binary/symtab.h"
#include "model/builder.h"
#include "os/remote_files.h"
#include "record/namer.h"
#include "source/text.h"

struct file {
    const struct pl_loaded_module *loaded; /* NULL until it is opened. */
    uint64_t elf_addr, file_offset;        /* Of the mapping's start. */
    uint32_t module;                       /* In the profile, once a frame has needed it. */
};

struct known_frame {
    uint64_t elf_addr;
    uint32_t module, frame;
};

struct unnamed_frame {
    uint32_t frame;
    const struct pl_loaded_module *loaded;
};

struct pl_counted_code {
    const struct pl_log *log;
    uint64_t pid_namespace;
    struct pl_modules *modules;
    PL_VEC(struct file) files; /* As the area numbers them. */
    PL_TABLE(struct known_frame) frames;
    PL_VEC(struct unnamed_frame) unnamed;
};

struct pl_counted_code *pl_counted_code_new(const struct pl_log *log)
{
    struct pl_counted_code *code = PL_NEW(struct pl_counted_code);
    struct stat status;
    *code = (struct pl_counted_code){log, stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino, pl_modules_new()};
    return code;
}

void pl_counted_code_free(struct pl_counted_code *code)
{
    pl_modules_free(code->modules);
    free(code->files.items);
    PL_TABLE_FINI(&code->frames);
    free(code->unnamed.items);
    free(code);
}

static struct file open_file(struct pl_counted_code *code, const struct pl_counts_file *shared)
{
    struct pl_counts_file seen;
    memcpy(&seen, shared, sizeof(seen));
    seen.path[sizeof(seen.path) - 1] = 0;
    /* Calls don't come from the vDSO, and the size that a target gives it mustn't decide how much of ours is read. */
    struct pl_mapping mapping = {seen.start,       seen.start + seen.size,
                                 seen.file_offset, seen.device,
                                 seen.inode,       .path = *seen.path == '/' ? seen.path : ""};
    pid_t pid = seen.pid_namespace == code->pid_namespace ? seen.pid : 0;
    struct pl_code_range range = pl_modules_resolve(code->modules, pid, &mapping);
    const struct pl_loaded_module *loaded = pl_modules_at(code->modules, range.module);
    if (seen.written_unix_ns && loaded->opened.st_ino == seen.inode &&
        pl_written_unix_ns(&loaded->opened) != seen.written_unix_ns) {
        mapping.inode = 0; /* Another build has the path and the inode by now. This finds no file. */
        range = pl_modules_resolve(code->modules, 0, &mapping);
    }
    return (struct file){pl_modules_at(code->modules, range.module), range.start - range.bias, seen.file_offset};
}

void pl_counted_code_open_files(struct pl_counted_code *code, const struct pl_counts_area *area)
{
    size_t count = pl_counts_in_use(&area->file_count, PL_COUNTS_FILE_LIMIT);
    PL_VEC_RESIZE(&code->files, PL_MAX(count, code->files.count));
    for (size_t i = 0; i < count; i++) {
        if (!code->files.items[i].loaded && area->files[i].is_ready)
            code->files.items[i] = open_file(code, &area->files[i]);
    }
}

static bool was_seen(const struct pl_counted_code *code, const char *path)
{
    for (size_t i = 0; i < code->files.count; i++) {
        if (code->files.items[i].loaded && !strcmp(code->files.items[i].loaded->path, path))
            return true;
    }
    return false;
}

static bool imports_a_hook(const char *path)
{
    static const char *const hooks[] = {"mcount", "_mcount", "__fentry__", "__cyg_profile_func_enter"};
    PL_AUTO(pl_elf) elf = *path == '/' ? pl_elf_adopt(pl_remote_open_file(NULL, path)) : NULL;
    struct pl_bytes names = elf ? pl_elf_section(elf, ".dynstr").bytes : (struct pl_bytes){0};
    for (size_t i = 0; names.size && i < PL_COUNT(hooks); i++) {
        PL_AUTO_BUFFER whole = {0};
        pl_buffer_add_byte(&whole, 0);
        pl_buffer_add(&whole, pl_bytes_of(hooks[i], strlen(hooks[i]) + 1));
        if (memmem(names.data, names.size, whole.data, whole.size) && !pl_symtab_find_export(elf, hooks[i]).elf_addr)
            return true;
    }
    return false;
}

bool pl_counted_code_warn_of_uncounted(const struct pl_counted_code *code, const struct pl_profile *profile)
{
    bool any = false;
    for (size_t i = 1; i < profile->modules.count; i++) {
        const char *path = pl_profile_text(profile, profile->modules.items[i].path);
        if (was_seen(code, path) || !imports_a_hook(path))
            continue;
        pl_log(code->log, PL_LOG_WARNING,
               "%s ran, but its calls weren't counted; it must keep LD_PRELOAD and " PL_COUNTS_VARIABLE
               ", start as the same user, and have %zu MiB of address space to spare",
               path, sizeof(struct pl_counts_area) >> 20);
        any = true;
    }
    return any;
}

static uint32_t intern_frame(struct pl_counted_code *code, struct known_frame frame)
{
    uint32_t id = PL_TABLE_INTERN_KEY(&code->frames, frame, offsetof(struct known_frame, frame));
    return code->frames.items[id].frame;
}

/* The samples' row, if there is one: their frames then spare us from loading, say, libc's debug information again. */
static uint32_t module_for(struct pl_counted_code *code, struct pl_profile *profile,
                           const struct pl_loaded_module *loaded)
{
    struct pl_module row = {pl_profile_add_text(profile, loaded->path), pl_profile_add_text(profile, loaded->build_id)};
    for (uint32_t module = 1; row.build_id && module < profile->modules.count; module++) {
        if (memcmp(&profile->modules.items[module], &row, sizeof(row)) != 0)
            continue;
        for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
            if (profile->frames.items[frame].module == module)
                intern_frame(code, (struct known_frame){profile->frames.items[frame].elf_addr, module, frame});
        }
        return module;
    }
    return (uint32_t)PL_VEC_PUSH(&profile->modules, row);
}

/* A signal's handler returns to code that made no call, so there is none to step back into. */
static bool is_signal_return(const struct file *file, uint64_t offset)
{
    uint8_t bytes[PL_ARCH_SIGNAL_RETURN_SIZE];
    return pread(file->loaded->fd, bytes, sizeof(bytes), (off_t)(file->file_offset + offset)) == sizeof(bytes) &&
           pl_arch_is_signal_return(pl_bytes_of(bytes, sizeof(bytes)));
}

uint32_t pl_counted_code_frame(struct pl_counted_code *code, struct pl_profile *profile, uint64_t place, bool is_return)
{
    uint64_t index = (place >> PL_COUNTS_OFFSET_BITS) - 1;
    if (index >= code->files.count || !code->files.items[index].loaded)
        return 0;
    struct file *file = &code->files.items[index];
    if (!file->module)
        file->module = module_for(code, profile, file->loaded);
    uint64_t offset = place & ((UINT64_C(1) << PL_COUNTS_OFFSET_BITS) - 1);
    uint64_t elf_addr = file->elf_addr + offset - (is_return && !is_signal_return(file, offset));
    uint32_t frame = intern_frame(code, (struct known_frame){elf_addr, file->module, (uint32_t)profile->frames.count});
    if (frame == profile->frames.count) {
        pl_profile_add_unnamed_frame(profile, file->module, elf_addr);
        PL_VEC_PUSH(&code->unnamed, (struct unnamed_frame){frame, file->loaded});
    }
    return frame;
}

struct pl_error *pl_counted_code_name_frames(struct pl_counted_code *code, struct pl_profile *profile,
                                             const char *const *debug_folders)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct pl_namer *namer;
    PL_TRY(pl_namer_start(profile, &lock, debug_folders, code->log, &namer));
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < code->unnamed.count; i++)
        pl_namer_queue(namer, code->unnamed.items[i].frame, code->unnamed.items[i].loaded, NULL);
    pthread_mutex_unlock(&lock);
    while (!pl_namer_wait(namer, PL_SECOND))
        continue;
    pl_namer_free(namer);
    return NULL;
}
