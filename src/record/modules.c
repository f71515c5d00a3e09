#include "record/modules.h"

#include <sys/auxv.h>

#include "base/clock.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "binary/elf.h"
#include "binary/loaded_image.h"
#include "capture/signal/protocol.h"
#include "model/profile.h"
#include "os/remote.h"
#include "os/remote_files.h"
#include "unwind/rules.h"

enum {
    IMAGE_HEAD_SIZE = 4 << 10,
    IMAGE_SIZE_LIMIT = 512 << 20,
    IDLE_LIMIT = 64 /* So many modules may stay open in case they run again. */
};

struct entry {
    struct pl_loaded_module *module;
    struct pl_elf *elf;
    struct pl_rules *rules;
    bool is_ours, is_kept;
    uint64_t used_ns;
};

struct pl_modules {
    PL_VEC(struct entry *) entries; /* By id; NULL for those in `spare_ids`. */
    pl_ids spare_ids, new_ids;
    size_t added_since_sweep;
    struct pl_strings keys;
    pl_ids entry_of_key; /* 0 is none. */
    bool has_ours;
};

bool pl_loaded_module_changed(const struct pl_loaded_module *module)
{
    struct stat now;
    return module->fd >= 0 && !fstat(module->fd, &now) &&
           (now.st_size != module->opened.st_size ||
            pl_timespec_ns(now.st_mtim) != pl_timespec_ns(module->opened.st_mtim));
}

struct pl_remote_view pl_loaded_module_sites_view(const struct pl_loaded_module *module)
{
    return (struct pl_remote_view){module->view.root_fd,
                                   module->has_other_authors ? pl_user_stranger() : module->view.user};
}

void pl_loaded_module_free(struct pl_loaded_module *module)
{
    if (!module)
        return;
    pl_close_cleanup(&module->fd);
    pl_close_cleanup(&module->view.root_fd);
    free(module->path);
    free(module->build_id);
    free(module);
}

static uint32_t place_entry(struct pl_modules *modules, struct entry *entry)
{
    uint32_t id = modules->spare_ids.count ? modules->spare_ids.items[--modules->spare_ids.count]
                                           : (uint32_t)PL_VEC_PUSH(&modules->entries, NULL);
    modules->entries.items[id] = entry;
    PL_VEC_PUSH(&modules->new_ids, id);
    modules->added_since_sweep++;
    return id;
}

static struct pl_remote_view view_of(pid_t tid)
{
    struct pl_remote_view view;
    pl_remote_view_open(tid, &view);
    return view;
}

/* Takes `fd`, which may be negative, and `view`. Returns the id. */
static uint32_t add_entry(struct pl_modules *modules, const char *path, int fd, struct pl_remote_view view)
{
    struct entry *entry = PL_NEW(struct entry);
    entry->elf = pl_elf_open(fd);
    PL_AUTO_BUFFER build_id = {0};
    if (entry->elf) {
        entry->rules = pl_rules_new(entry->elf);
        pl_buffer_add_hex(&build_id, pl_elf_build_id(entry->elf));
    }
    entry->module = PL_NEW(struct pl_loaded_module);
    *entry->module = (struct pl_loaded_module){
        .id = place_entry(modules, entry),
        .path = pl_strdup(path),
        .build_id = pl_strdup(pl_buffer_text(&build_id)),
        .fd = fd,
        .view = view,
    };
    if (!entry->elf)
        pl_close_cleanup(&entry->module->view.root_fd);
    if (fd >= 0)
        fstat(fd, &entry->module->opened);
    entry->is_ours = pl_bytes_equal(pl_text_basename(pl_bytes_text(path)), PL_LITERAL(PL_PRELOAD_NAME));
    modules->has_ours |= entry->is_ours;
    return entry->module->id;
}

/* Returns its module, which the caller then owns. */
static struct pl_loaded_module *remove_entry(struct pl_modules *modules, uint32_t id)
{
    PL_AUTO_FREE struct entry *entry = PL_MOVE(modules->entries.items[id]);
    pl_rules_free(entry->rules);
    pl_elf_close(entry->elf);
    PL_VEC_PUSH(&modules->spare_ids, id);
    return entry->module;
}

struct pl_modules *pl_modules_new(void)
{
    struct pl_modules *modules = PL_NEW(struct pl_modules);
    add_entry(modules, PL_NAME_KERNEL, -1, (struct pl_remote_view){-1});
    return modules;
}

void pl_modules_free(struct pl_modules *modules)
{
    if (!modules)
        return;
    for (uint32_t id = 0; id < modules->entries.count; id++) {
        if (modules->entries.items[id])
            pl_loaded_module_free(remove_entry(modules, id));
    }
    pl_ids_fini(&modules->spare_ids);
    pl_ids_fini(&modules->new_ids);
    free(modules->entries.items);
    pl_strings_fini(&modules->keys);
    pl_ids_fini(&modules->entry_of_key);
    free(modules);
}

const struct pl_loaded_module *pl_modules_at(const struct pl_modules *modules, uint32_t id)
{
    return id < modules->entries.count && modules->entries.items[id] ? modules->entries.items[id]->module : NULL;
}

void pl_modules_take_new(struct pl_modules *modules, pl_loaded_modules *out)
{
    for (size_t i = 0; i < modules->new_ids.count; i++)
        PL_VEC_PUSH(out, modules->entries.items[modules->new_ids.items[i]]->module);
    modules->new_ids.count = 0;
}

bool pl_modules_are_crowded(const struct pl_modules *modules)
{
    return modules->added_since_sweep > IDLE_LIMIT;
}

void pl_modules_keep(struct pl_modules *modules, uint32_t id)
{
    if (pl_modules_at(modules, id))
        modules->entries.items[id]->is_kept = true;
}

static void drop_unused_keys(struct pl_modules *modules)
{
    struct pl_strings keys = {0};
    uint32_t *ids = modules->entry_of_key.items;
    for (uint32_t key = 1; key < modules->entry_of_key.count; key++) {
        if (ids[key] && modules->entries.items[ids[key]])
            ids[pl_strings_intern(&keys, pl_strings_get(&modules->keys, key))] = ids[key];
    }
    pl_strings_fini(&modules->keys);
    modules->keys = keys;
    PL_VEC_RESIZE(&modules->entry_of_key, pl_strings_count(&keys));
}

struct idle_module {
    uint64_t used_ns;
    uint32_t id;
};

static int by_latest_use(const void *a, const void *b)
{
    return PL_ORDER(((const struct idle_module *)b)->used_ns, ((const struct idle_module *)a)->used_ns);
}

void pl_modules_sweep(struct pl_modules *modules, uint64_t idle_since_ns, pl_loaded_modules *retired)
{
    PL_VEC(struct idle_module) idle = {0};
    uint64_t now_ns = pl_now_ns();
    for (uint32_t id = PL_KERNEL_MODULE_ID + 1; id < modules->entries.count; id++) {
        struct entry *entry = modules->entries.items[id];
        if (!entry)
            continue;
        if (entry->is_kept)
            entry->used_ns = now_ns;
        else
            PL_VEC_PUSH(&idle, (struct idle_module){entry->used_ns, id});
        entry->is_kept = false;
        if (entry->elf) /* Its rules are cached, so most of its pages won't be needed again. */
            pl_elf_release_all(entry->elf);
    }
    PL_VEC_SORT(&idle, by_latest_use);
    for (size_t i = 0; i < idle.count; i++) {
        if (i >= IDLE_LIMIT || idle.items[i].used_ns < idle_since_ns)
            PL_VEC_PUSH(retired, remove_entry(modules, idle.items[i].id));
    }
    free(idle.items);
    drop_unused_keys(modules);
    modules->added_since_sweep = 0;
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
    PL_AUTO(pl_elf) elf = pl_elf_open(fd);
    PL_AUTO(pl_elf) loaded = mapping->build_id.size ? NULL : read_loaded_head(tid, mapping);
    struct pl_bytes build_id = loaded ? pl_elf_build_id(loaded) : mapping->build_id;
    if (build_id.size)
        return elf && pl_bytes_equal(pl_elf_build_id(elf), build_id);
    return same_inode && route != PL_ROUTE_OUR_PATH;
}

static int open_mapped_file(pid_t tid, const struct pl_remote_view *view, const struct pl_mapping *mapping)
{
    for (enum pl_file_route route = 0; route < PL_ROUTE_COUNT; route++) {
        PL_AUTO_CLOSE int fd = pl_remote_open_mapped(tid, view, mapping, route);
        if (fd >= 0 && is_mapped_file(tid, mapping, fd, route))
            return pl_move_fd(&fd);
    }
    return -1;
}

/* Returns the id, or 0. Once a target is gone, we look for its file ourselves, and the file's owner answers for the
 * paths in it. */
static uint32_t add_mapped_file(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    struct pl_remote_view view;
    bool is_gone = !pl_remote_view_open(tid, &view) && view.root_fd < 0;
    int fd = open_mapped_file(tid, is_gone ? &(struct pl_remote_view){-1} : &view, mapping);
    struct stat status;
    if (is_gone && !fstat(fd, &status))
        view.user = pl_user_with_ids(status.st_uid, status.st_gid);
    if (fd >= 0)
        return add_entry(modules, mapping->path, fd, view);
    pl_close_cleanup(&view.root_fd);
    return 0;
}

static uint32_t from_file(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    /* While we hold a file open, no other can get its inode. */
    uint64_t place[] = {mapping->device, mapping->inode};
    uint32_t *slot = slot_for(modules, mapping->path,
                              mapping->build_id.size ? mapping->build_id : pl_bytes_of(place, sizeof(place)));
    /* A file that isn't ELF, such as a JIT's dump, may grow. */
    if (!*slot || (modules->entries.items[*slot]->elf && pl_loaded_module_changed(pl_modules_at(modules, *slot))))
        *slot = add_mapped_file(modules, tid, mapping);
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
        *slot = add_entry(modules, mapping->path, pl_file_from_bytes(pl_buffer_bytes(&image)), view_of(tid));
    return *slot;
}

/* Every 64-bit process has the same one, so ours will do, also once theirs is gone. */
static uint32_t from_our_vdso(struct pl_modules *modules, pid_t tid, const struct pl_mapping *mapping)
{
    uint32_t *slot = slot_for(modules, mapping->path, PL_LITERAL("ours"));
    if (!*slot) {
        struct pl_bytes image = pl_bytes_of((const void *)getauxval(AT_SYSINFO_EHDR), mapping->end - mapping->start);
        *slot = add_entry(modules, mapping->path, pl_file_from_bytes(image), view_of(tid));
    }
    return *slot;
}

static uint32_t without_file(struct pl_modules *modules, const char *path)
{
    uint32_t *slot = slot_for(modules, path, PL_LITERAL(""));
    if (!*slot)
        *slot = add_entry(modules, path, -1, (struct pl_remote_view){-1});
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
    struct entry *entry = modules->entries.items[id];
    entry->used_ns = pl_now_ns();

    uint64_t elf_addr = *mapping->path == '/' ? mapping->file_offset : mapping->start;
    if (entry->elf)
        elf_addr = pl_elf_mapped_addr(entry->elf, *mapping->path == '/' ? mapping->file_offset : 0,
                                      mapping->end - mapping->start);
    return (struct pl_code_range){mapping->start, mapping->end, mapping->start - elf_addr, entry->rules, .module = id};
}

void pl_modules_note_author(struct pl_modules *modules, const struct pl_runtime_sites *sites, size_t first, pid_t tid)
{
    for (size_t i = first; i < sites->sites.count; i++) {
        uint32_t host = sites->sites.items[i]->host;
        if ((i > first && host == sites->sites.items[i - 1]->host) || !pl_modules_at(modules, host))
            continue;
        struct pl_loaded_module *module = modules->entries.items[host]->module;
        if (!module->has_other_authors && pl_user_is_privileged() && !pl_remote_view_is_of(&module->view, tid))
            module->has_other_authors = true;
    }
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
