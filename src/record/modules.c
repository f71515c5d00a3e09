#include "record/modules.h"

#include <sys/auxv.h>

#include "base/string_pool.h"
#include "base/text.h"
#include "binary/elf.h"
#include "binary/loaded_image.h"
#include "capture/signal/protocol.h"
#include "model/profile.h"
#include "os/remote.h"
#include "unwind/rules.h"

enum {
    IMAGE_HEAD_SIZE = 4 << 10,
    IMAGE_SIZE_LIMIT = 512 << 20
};

struct entry {
    struct pl_loaded_module module;
    struct pl_elf *elf;
    struct pl_rules *rules;
    bool is_ours;
};

struct pl_modules {
    PL_VEC(struct entry *) entries;
    struct pl_strings keys;
    pl_ids entry_of_key; /* 0 is none. */
    bool has_ours;
};

bool pl_loaded_module_changed(const struct pl_loaded_module *module)
{
    struct stat now;
    return module->fd >= 0 && !fstat(module->fd, &now) &&
           (now.st_size != module->opened.st_size || now.st_mtim.tv_sec != module->opened.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != module->opened.st_mtim.tv_nsec);
}

/* Takes `fd`, which may be negative. */
static struct entry *add_entry(struct pl_modules *modules, const char *path, int fd, pid_t tid)
{
    struct entry *entry = PL_NEW(struct entry);
    if (fd >= 0)
        pl_error_free(pl_elf_open(fd, &entry->elf));
    PL_AUTO_BUFFER build_id = {0};
    if (entry->elf) {
        entry->rules = pl_rules_new(entry->elf);
        pl_buffer_add_hex(&build_id, pl_elf_build_id(entry->elf));
    }
    entry->module = (struct pl_loaded_module){
        .id = (uint32_t)PL_VEC_PUSH(&modules->entries, entry),
        .path = pl_strdup(path),
        .build_id = pl_strdup(pl_buffer_text(&build_id)),
        .fd = fd,
        .root_fd = entry->elf ? pl_remote_open_root(tid) : -1,
    };
    if (fd >= 0)
        fstat(fd, &entry->module.opened);
    entry->is_ours = pl_bytes_equal(pl_text_basename(pl_bytes_text(path)), PL_LITERAL(PL_PRELOAD_NAME));
    modules->has_ours |= entry->is_ours;
    return entry;
}

struct pl_modules *pl_modules_new(void)
{
    struct pl_modules *modules = PL_NEW(struct pl_modules);
    add_entry(modules, PL_NAME_KERNEL, -1, 0);
    return modules;
}

void pl_modules_free(struct pl_modules *modules)
{
    if (!modules)
        return;
    for (size_t i = 0; i < modules->entries.count; i++) {
        struct entry *entry = modules->entries.items[i];
        pl_rules_free(entry->rules);
        pl_elf_close(entry->elf);
        pl_close_cleanup(&entry->module.fd);
        pl_close_cleanup(&entry->module.root_fd);
        free(entry->module.path);
        free(entry->module.build_id);
        free(entry);
    }
    free(modules->entries.items);
    pl_strings_fini(&modules->keys);
    pl_ids_fini(&modules->entry_of_key);
    free(modules);
}

const struct pl_loaded_module *pl_modules_at(const struct pl_modules *modules, uint32_t id)
{
    return id < modules->entries.count ? &modules->entries.items[id]->module : NULL;
}

/* Where the id of the module with this path and identity is kept. Valid until the next call. */
static uint32_t *slot_for(struct pl_modules *modules, const char *path, struct pl_bytes identity)
{
    PL_AUTO_BUFFER key = {0};
    pl_buffer_add(&key, pl_bytes_of(path, strlen(path) + 1));
    pl_buffer_add(&key, identity);
    uint32_t id = pl_strings_intern(&modules->keys, pl_buffer_bytes(&key));
    PL_VEC_RESIZE(&modules->entry_of_key, pl_strings_count(&modules->keys));
    return &modules->entry_of_key.items[id];
}

/* The file's first `limit` bytes, rebuilt from the process's memory. */
static bool copy_loaded(pid_t tid, const struct pl_mapping *mapping, size_t limit, struct pl_buffer *image)
{
    struct pl_memory memory = pl_remote_memory(&tid);
    uint64_t base = pl_remote_file_base(tid, mapping);
    return base && pl_loaded_image_copy(&memory, base, limit, image);
}

/* The start of the file as it is loaded, for its build id; or NULL. */
static struct pl_elf *read_loaded_head(pid_t tid, const struct pl_mapping *mapping)
{
    PL_AUTO_BUFFER head = {0};
    return copy_loaded(tid, mapping, IMAGE_HEAD_SIZE, &head) ? pl_elf_from_buffer(&head) : NULL;
}

static bool is_mapped_file(pid_t tid, const struct pl_mapping *mapping, int fd, enum pl_file_route route)
{
    struct stat status;
    if (fstat(fd, &status))
        return false;
    bool same_inode = status.st_ino == mapping->inode;
    if (same_inode && status.st_dev == mapping->device)
        return true;

    /* On overlays and subvolumes, a mapping and its file disagree about the device. */
    PL_AUTO(pl_elf) elf = NULL;
    pl_error_free(pl_elf_open(fd, &elf));
    PL_AUTO(pl_elf) loaded = mapping->build_id.size ? NULL : read_loaded_head(tid, mapping);
    struct pl_bytes build_id = loaded ? pl_elf_build_id(loaded) : mapping->build_id;
    if (build_id.size)
        return elf && pl_bytes_equal(pl_elf_build_id(elf), build_id);
    return same_inode && route != PL_ROUTE_OUR_PATH;
}

static int open_mapped_file(pid_t tid, const struct pl_mapping *mapping)
{
    for (enum pl_file_route route = 0; route < PL_ROUTE_COUNT; route++) {
        PL_AUTO_CLOSE int fd = pl_remote_open_mapped(tid, mapping, route);
        if (fd >= 0 && is_mapped_file(tid, mapping, fd, route))
            return pl_move_fd(&fd);
    }
    return -1;
}

static uint32_t from_file(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    /* While we hold a file open, no other can get its inode. */
    uint64_t place[] = {mapping->device, mapping->inode};
    uint32_t *slot = slot_for(modules, mapping->path,
                              mapping->build_id.size ? mapping->build_id : pl_bytes_of(place, sizeof(place)));
    /* A file that isn't ELF, such as a JIT's dump, may grow. */
    if (!*slot || (modules->entries.items[*slot]->elf && pl_loaded_module_changed(pl_modules_at(modules, *slot)))) {
        int fd = open_mapped_file(tid, mapping);
        *slot = fd < 0 ? 0 : add_entry(modules, mapping->path, fd, tid)->module.id;
    }
    return *slot;
}

/* For a file that is deleted, or that we may not open. */
static uint32_t from_memory(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    PL_AUTO(pl_elf) head = read_loaded_head(tid, mapping);
    if (!head || (mapping->build_id.size && !pl_bytes_equal(mapping->build_id, pl_elf_build_id(head))))
        return 0;
    uint64_t head_hash = pl_hash_bytes(pl_elf_image(head));
    uint32_t *slot = slot_for(modules, mapping->path, pl_bytes_of(&head_hash, sizeof(head_hash)));
    PL_AUTO_BUFFER image = {0};
    if (!*slot && copy_loaded(tid, mapping, IMAGE_SIZE_LIMIT, &image))
        *slot = add_entry(modules, mapping->path, pl_file_from_bytes(pl_buffer_bytes(&image)), tid)->module.id;
    return *slot;
}

/* Every 64-bit process has the same one, so ours will do, also once theirs is gone. */
static uint32_t from_our_vdso(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    uint32_t *slot = slot_for(modules, mapping->path, PL_LITERAL("ours"));
    if (!*slot) {
        struct pl_bytes image = pl_bytes_of((const void *)getauxval(AT_SYSINFO_EHDR), mapping->end - mapping->start);
        *slot = add_entry(modules, mapping->path, pl_file_from_bytes(image), tid)->module.id;
    }
    return *slot;
}

static uint32_t without_file(struct pl_modules *modules, const char *path)
{
    uint32_t *slot = slot_for(modules, path, PL_LITERAL(""));
    if (!*slot)
        *slot = add_entry(modules, path, -1, 0)->module.id;
    return *slot;
}

struct pl_code_range pl_modules_resolve(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    uint32_t id = 0;
    if (*mapping->path == '/') {
        id = from_file(modules, tid, mapping);
        if (!id)
            id = from_memory(modules, tid, mapping);
    } else if (!strcmp(mapping->path, "[vdso]") && mapping->start > UINT32_MAX) {
        id = from_our_vdso(modules, tid, mapping);
    }
    if (!id)
        id = without_file(modules, *mapping->path ? mapping->path : "[anonymous]");
    const struct entry *entry = modules->entries.items[id];

    uint64_t elf_addr = *mapping->path == '/' ? mapping->file_offset : mapping->start;
    if (entry->elf)
        elf_addr = pl_elf_mapped_addr(entry->elf, *mapping->path == '/' ? mapping->file_offset : 0,
                                      mapping->end - mapping->start);
    return (struct pl_code_range){mapping->start, mapping->end, mapping->start - elf_addr, entry->rules, .module = id};
}

static bool is_our_frame(const struct pl_modules *modules, const pl_unwound_frames *frames, size_t index)
{
    return index < frames->count && frames->items[index].module < modules->entries.count &&
           modules->entries.items[frames->items[index].module]->is_ours;
}

void pl_modules_drop_our_frames(const struct pl_modules *modules, pl_unwound_frames *frames)
{
    if (!modules->has_ours)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        if (!is_our_frame(modules, frames, i) || (!kept && !is_our_frame(modules, frames, i + 1)))
            frames->items[kept++] = frames->items[i];
    }
    frames->count = kept;
}
