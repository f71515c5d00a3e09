#include "import/local_files.h"

#include <elf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "binary/elf.h"
#include "model/builder.h"
#include "os/remote_files.h"
#include "record/namer.h"

enum {
    LISTED_LIMIT = 3,
    PERF_BUILD_ID_DIGITS = 40 /* perf keeps no more of a longer one. */
};

struct request {
    struct pl_local_file *file;
    uint32_t frame;
};

struct pl_local_files {
    const struct pl_read_options *options;
    const char *const *debug_folders;
    PL_VEC(struct pl_local_file *) all;
    PL_VEC(struct request) queue;
};

struct pl_local_files *pl_local_files_new(const struct pl_read_options *options)
{
    static const char *const system_folders[] = {"/usr/lib/debug", NULL};
    struct pl_local_files *files = PL_NEW(struct pl_local_files);
    files->options = options;
    files->debug_folders = options->debug_folders ? options->debug_folders : system_folders;
    return files;
}

void pl_local_files_free(struct pl_local_files *files)
{
    if (!files)
        return;
    for (size_t i = 0; i < files->all.count; i++) {
        struct pl_local_file *file = files->all.items[i];
        pl_elf_close(file->elf);
        free(file->loaded.path);
        free(file->loaded.build_id);
        free(file);
    }
    free(files->all.items);
    free(files->queue.items);
    free(files);
}

static bool is_same_build(const char *actual, const char *wanted)
{
    return strlen(wanted) == PERF_BUILD_ID_DIGITS ? !strncasecmp(actual, wanted, PERF_BUILD_ID_DIGITS)
                                                  : !strcasecmp(actual, wanted);
}

/* A debug file keeps the addresses and sizes of the segments that were taken out of it. */
static bool find_code_segment(const struct pl_elf *elf, uint64_t mapped_size, uint64_t *elf_addr)
{
    if (!pl_elf_is_native(elf))
        return false;
    Elf64_Ehdr header;
    memcpy(&header, pl_elf_image(elf).data, sizeof(header));
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(pl_elf_image(elf), header.e_phoff));
    uint64_t page_size = (uint64_t)getpagesize();
    for (size_t i = 0; i < header.e_phnum && pl_cursor_left(&in) >= sizeof(Elf64_Phdr); i++) {
        Elf64_Phdr segment;
        memcpy(&segment, pl_cursor_bytes(&in, sizeof(segment)).data, sizeof(segment));
        *elf_addr = segment.p_vaddr & -page_size;
        uint64_t end = (segment.p_vaddr + segment.p_memsz + page_size - 1) & -page_size;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            return mapped_size && end - *elf_addr == mapped_size;
    }
    return false;
}

/* Takes `fd`, and keeps it if it is the wanted file. */
static bool try_descriptor(struct pl_local_file *file, const struct pl_wanted_file *wanted, int fd)
{
    PL_AUTO(pl_elf) elf = pl_elf_adopt(fd);
    struct stat status;
    if (!elf || fstat(fd, &status))
        return false;
    PL_AUTO_BUFFER build_id = {0};
    pl_buffer_add_hex(&build_id, pl_elf_build_id(elf));
    bool is_right = *wanted->build_id ? is_same_build(pl_buffer_text(&build_id), wanted->build_id)
                                      : !wanted->is_elsewhere && (!wanted->inode || wanted->inode == status.st_ino) &&
                                            (!wanted->not_after || status.st_mtime <= wanted->not_after);
    file->saw_other_build |= !is_right;
    if (!is_right)
        return false;
    file->has_code = pl_elf_section(elf, ".text").bytes.size ||
                     (pl_elf_segment(elf, PT_LOAD, PF_X, 0).bytes.size && !pl_elf_section(elf, ".symtab").bytes.size);
    if (!file->has_code && !find_code_segment(elf, wanted->mapped_size, &file->code_addr))
        return false;
    free(file->loaded.build_id);
    file->loaded.build_id = pl_strdup(pl_buffer_text(&build_id));
    file->loaded.fd = fd;
    file->loaded.opened = status;
    file->elf = PL_MOVE(elf);
    return true;
}

/* Takes `path`. */
static bool try_path(struct pl_local_file *file, const struct pl_wanted_file *wanted, char *path)
{
    bool found = try_descriptor(file, wanted, pl_remote_open_file(NULL, path));
    free(path);
    return found;
}

static bool try_our_vdso(struct pl_local_file *file, const struct pl_wanted_file *wanted)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return false;
    struct pl_bytes image = pl_bytes_of(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    struct pl_wanted_file ours = {wanted->path, wanted->build_id, .is_elsewhere = wanted->is_elsewhere};
    return try_descriptor(file, &ours, pl_file_from_bytes(image));
}

static const char *base_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The user vouches for this file, so only a build id can speak against it. */
static bool try_named_program(struct pl_local_file *file, const struct pl_wanted_file *wanted, const char *exe)
{
    if (!exe || !(*wanted->build_id || wanted->is_program || !strcmp(base_of(exe), base_of(wanted->path))))
        return false;
    bool found = try_path(file, &(struct pl_wanted_file){exe, wanted->build_id}, pl_strdup(exe));
    file->saw_other_build = false;
    if (found) { /* Its debug file may lie beside it. */
        free(file->loaded.path);
        file->loaded.path = pl_strdup(exe);
    }
    return found;
}

static void search_by_build_id(const struct pl_local_files *files, struct pl_local_file *file,
                               const struct pl_wanted_file *wanted)
{
    const char *id = wanted->build_id, *setting = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (strlen(id) <= 2 || id[strspn(id, "0123456789abcdefABCDEF")])
        return;
    PL_AUTO_FREE char *cache = setting ? pl_strdup(setting) : pl_sprintf("%s/.debug", home ? home : "");
    /* Before Linux 4.8, an entry of perf's cache was the file itself. */
    static const char *const entries[] = {"/elf", "/vdso", ""};
    for (size_t i = 0; i < PL_COUNT(entries); i++) {
        if (try_path(file, wanted, pl_sprintf("%s/.build-id/%.2s/%s%s", cache, id, id + 2, entries[i])))
            return;
    }
    for (const char *const *folder = files->debug_folders; *folder; folder++) {
        if (try_path(file, wanted, pl_sprintf("%s/%s", *folder, base_of(wanted->path))) ||
            try_path(file, wanted, pl_sprintf("%s/%s", *folder, wanted->path)) ||
            try_path(file, wanted, pl_sprintf("%s/.build-id/%.2s/%s", *folder, id, id + 2)) ||
            try_path(file, wanted, pl_sprintf("%s/.build-id/%.2s/%s.debug", *folder, id, id + 2)))
            return;
    }
    try_path(file, wanted, pl_sprintf("%s/.build-id/%.2s/%s/debug", cache, id, id + 2));
}

struct pl_local_file *pl_local_files_find(struct pl_local_files *files, const struct pl_wanted_file *wanted)
{
    struct pl_local_file *file = PL_NEW(struct pl_local_file);
    file->loaded = (struct pl_loaded_module){
        .id = PL_KERNEL_MODULE_ID + 1 + (uint32_t)PL_VEC_PUSH(&files->all, file),
        .path = pl_strdup(wanted->path),
        .build_id = pl_strdup(wanted->build_id),
        .fd = -1,
        .view.root_fd = -1,
    };
    bool found = !strcmp(wanted->path, "[vdso]") ? try_our_vdso(file, wanted)
                                                 : try_named_program(file, wanted, files->options->exe) ||
                                                       try_path(file, wanted, pl_strdup(wanted->path));
    if (!found)
        search_by_build_id(files, file, wanted);
    return file;
}

void pl_local_files_queue(struct pl_local_files *files, struct pl_local_file *file, uint32_t frame)
{
    PL_VEC_PUSH(&files->queue, (struct request){file, frame});
}

struct pl_error *pl_local_files_name(struct pl_local_files *files, struct pl_profile *profile)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct pl_namer *namer = NULL;
    PL_TRY(pl_namer_start(profile, &lock, files->debug_folders, files->options->log, &namer));
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < files->queue.count; i++) {
        struct request request = files->queue.items[i];
        struct pl_frame *frame = &profile->frames.items[request.frame];
        if (request.file->elf)
            pl_namer_queue(namer, request.frame, &request.file->loaded, NULL);
        else if (!frame->site)
            frame->site = pl_profile_add_nameless_site(profile, frame->module, frame->elf_addr);
        request.file->was_missed = !request.file->elf;
    }
    files->queue.count = 0;
    pthread_mutex_unlock(&lock);
    while (!pl_namer_wait(namer, PL_SECOND))
        continue;
    pl_namer_free(namer);
    return NULL;
}

void pl_local_files_list_missed(const struct pl_local_files *files, struct pl_buffer *list)
{
    size_t missed = 0;
    for (size_t i = 0; i < files->all.count; i++) {
        const struct pl_local_file *file = files->all.items[i];
        if (file->was_missed && missed++ < LISTED_LIMIT)
            pl_buffer_printf(list, "%s%s (%s)", list->size ? ", " : "", file->loaded.path,
                             !file->saw_other_build   ? "not found"
                             : *file->loaded.build_id ? "another build is here"
                                                      : "not the file that ran, as far as can be told");
    }
    if (missed > LISTED_LIMIT)
        pl_buffer_printf(list, " and %zu more", missed - LISTED_LIMIT);
}
