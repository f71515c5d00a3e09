#include "import/perf/code.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "binary/elf.h"
#include "import/perf/kernel.h"
#include "model/builder.h"
#include "os/proc.h"
#include "runtime/jit/formats.h"
#include "symbol/demangle.h"
#include "unwind/rules.h"

#define VDSO "[vdso]"
#define ANONYMOUS "[anonymous]"

enum {
    UNOPENED = 1 /* A range's tag. Its bias then leads to offsets in the file. */
};

struct module {
    uint64_t inode;          /* For anonymous memory, its process. */
    uint32_t path, build_id; /* In the header's strings. */

    uint32_t row;               /* In the profile, once a frame has needed it. */
    struct pl_local_file *file; /* NULL until it is opened, and for memory that has none. */
    struct pl_rules *rules;
    struct pl_jit_log *perf_map; /* For anonymous memory, once a frame has needed it. */
    uint64_t debug_file_offset;  /* Where only a debug file was found: the offset that has its `code_addr`. */
};

struct known_frame {
    uint64_t elf_addr;
    uint32_t module;
    uint32_t frame;
};

struct pl_perf_code {
    struct pl_read *read;
    struct pl_perf_header *header;
    struct utsname ours;
    struct pl_local_files *files;
    struct pl_perf_kernel kernel;
    PL_TABLE(struct module) modules;
    PL_TABLE(struct known_frame) frames;
};

static uint32_t intern(struct pl_perf_code *code, const char *text)
{
    return pl_strings_intern(&code->header->strings, pl_bytes_text(text));
}

static const char *text_of(const struct pl_perf_code *code, uint32_t string)
{
    return pl_strings_text(&code->header->strings, string);
}

struct pl_perf_code *pl_perf_code_new(struct pl_read *read, struct pl_perf_header *header)
{
    struct pl_perf_code *code = PL_NEW(struct pl_perf_code);
    *code = (struct pl_perf_code){read, header, .files = pl_local_files_new(read->options)};
    uname(&code->ours);
    PL_VEC_RESIZE(&code->modules, PL_PERF_GUEST + 1);
    code->modules.items[PL_PERF_KERNEL].path = intern(code, PL_NAME_KERNEL);
    code->modules.items[PL_PERF_GUEST].path = intern(code, "[guest]");
    return code;
}

void pl_perf_code_free(struct pl_perf_code *code)
{
    for (size_t i = 0; i < code->modules.count; i++) {
        struct module *module = &code->modules.items[i];
        pl_rules_free(module->rules);
        if (module->perf_map)
            pl_jit_log_fini(module->perf_map);
        free(module->perf_map);
    }
    PL_TABLE_FINI(&code->modules);
    PL_TABLE_FINI(&code->frames);
    pl_perf_kernel_fini(&code->kernel);
    pl_local_files_free(code->files);
    free(code);
}

void pl_perf_code_add_kernel(struct pl_perf_code *code, const struct pl_mapping *mapping)
{
    pl_perf_kernel_add_mapping(&code->kernel, mapping);
}

struct pl_code_range pl_perf_code_range(struct pl_perf_code *code, pid_t pid, const struct pl_mapping *mapping)
{
    bool is_vdso = !strcmp(mapping->path, VDSO), is_file = *mapping->path == '/';
    const char *path = is_vdso && mapping->start <= UINT32_MAX ? "[vdso32]"
                       : *mapping->path                        ? mapping->path
                                                               : ANONYMOUS;
    PL_AUTO_BUFFER build_id = {0};
    pl_buffer_add_hex(&build_id, mapping->build_id);
    struct module key = {*mapping->path ? mapping->inode : (uint64_t)pid, intern(code, path),
                         intern(code, pl_buffer_text(&build_id))};
    return (struct pl_code_range){
        .start = mapping->start,
        .end = mapping->end,
        .bias = is_file   ? mapping->start - mapping->file_offset
                : is_vdso ? mapping->start
                          : 0,
        .module = PL_TABLE_INTERN_KEY(&code->modules, key, offsetof(struct module, row)),
        .tag = is_file || !strcmp(path, VDSO) ? UNOPENED : 0,
    };
}

static bool differs(const struct pl_perf_code *code, uint32_t recorded, const char *ours)
{
    return recorded && strcmp(text_of(code, recorded), ours) != 0;
}

bool pl_perf_code_is_native(struct pl_perf_code *code)
{
    return !code->header->is_swapped && !differs(code, code->header->arch, code->ours.machine);
}

static void find_file(struct pl_perf_code *code, struct module *module, const struct pl_code_range *range)
{
    const struct pl_perf_header *header = code->header;
    struct pl_wanted_file wanted = {
        .path = text_of(code, module->path),
        .build_id = text_of(code, module->build_id ? module->build_id : pl_perf_header_build_id(header, module->path)),
        .inode = module->inode,
        .mapped_size = range->end - range->start,
        .not_after = header->written,
    };
    /* Containers of one image differ in their host's name, but not in their files' inodes. */
    wanted.is_elsewhere =
        !pl_perf_code_is_native(code) ||
        (!strcmp(wanted.path, VDSO) ? differs(code, header->release, code->ours.release)
                                    : !module->inode && differs(code, header->host, code->ours.nodename));
    module->file = pl_local_files_find(code->files, &wanted);
    module->debug_file_offset = range->start - range->bias;
    if (module->file->elf && module->file->has_code)
        module->rules = pl_rules_new(module->file->elf);
}

void pl_perf_code_open(struct pl_perf_code *code, struct pl_code_range *range)
{
    if (range->tag != UNOPENED)
        return;
    struct module *module = &code->modules.items[range->module];
    if (!module->file)
        find_file(code, module, range);
    const struct pl_local_file *file = module->file;
    uint64_t file_offset = range->start - range->bias;
    if (file->elf)
        range->bias =
            range->start - (file->has_code ? pl_elf_mapped_addr(file->elf, file_offset, range->end - range->start)
                                           : file->code_addr + file_offset - module->debug_file_offset);
    range->rules = module->rules;
    range->tag = 0;
}

static uint32_t row_of(struct pl_perf_code *code, uint32_t id)
{
    struct pl_profile *profile = code->read->profile;
    struct module *module = &code->modules.items[id];
    if (!module->row && id != PL_PERF_NO_MODULE) {
        struct pl_module row = {pl_profile_add_text(profile, text_of(code, module->path)),
                                pl_profile_add_text(profile, module->file ? module->file->loaded.build_id : NULL),
                                id <= PL_PERF_GUEST ? PL_MODULE_KERNEL : PL_MODULE_USER};
        module->row = pl_profile_add_module(profile, row);
    }
    return module->row;
}

uint32_t pl_perf_code_frame(struct pl_perf_code *code, uint32_t module, uint64_t elf_addr)
{
    struct known_frame key = {module == PL_PERF_NO_MODULE ? 0 : elf_addr, module};
    uint32_t id = PL_TABLE_INTERN_KEY(&code->frames, key, offsetof(struct known_frame, frame));
    struct known_frame *known = &code->frames.items[id];
    if (!known->frame)
        known->frame = pl_profile_add_unnamed_frame(code->read->profile, row_of(code, module), key.elf_addr);
    return known->frame;
}

/* A map that was written after the recording is a later process's. */
static void load_perf_map(const struct pl_perf_code *code, pid_t pid, struct pl_jit_log *log)
{
    PL_AUTO_CLOSE int fd =
        differs(code, code->header->host, code->ours.nodename) ? -1 : pl_perf_map_open(NULL, pid, geteuid());
    PL_AUTO_BUFFER text = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || (code->header->written && status.st_mtime > code->header->written) ||
        !pl_proc_read_rest(fd, &text))
        return;
    pl_buffer_add_byte(&text, '\n');
    pl_perf_map_parse(log, pl_buffer_bytes(&text));
}

static const char *find_in_perf_map(const struct pl_perf_code *code, struct module *module, uint64_t proc_addr)
{
    if (strcmp(text_of(code, module->path), ANONYMOUS) != 0)
        return NULL;
    if (!module->perf_map)
        load_perf_map(code, (pid_t)module->inode, module->perf_map = PL_NEW(struct pl_jit_log));
    const struct pl_jit_piece *piece = pl_jit_log_find(module->perf_map, proc_addr, UINT64_MAX);
    return piece ? pl_strings_text(&module->perf_map->strings, piece->name) : NULL;
}

static void name_without_file(struct pl_perf_code *code, struct known_frame known)
{
    struct pl_profile *profile = code->read->profile;
    struct pl_frame *frame = &profile->frames.items[known.frame];
    const char *name = known.module == PL_PERF_KERNEL
                           ? pl_perf_kernel_find(&code->kernel, code->header, known.elf_addr)
                           : find_in_perf_map(code, &code->modules.items[known.module], known.elf_addr);
    PL_AUTO_BUFFER plain = {0};
    if (name)
        pl_demangle(&plain, name);
    struct pl_function function = {pl_profile_add_bytes(profile, pl_buffer_bytes(&plain)), frame->module};
    frame->site = name ? pl_profile_add_site(profile, (struct pl_site){pl_profile_add_function(profile, function)})
                       : pl_profile_add_nameless_site(profile, frame->module, frame->elf_addr);
}

struct pl_error *pl_perf_code_name(struct pl_perf_code *code)
{
    for (size_t i = 0; i < code->frames.count; i++) {
        struct known_frame known = code->frames.items[i];
        struct pl_local_file *file = code->modules.items[known.module].file;
        if (file)
            pl_local_files_queue(code->files, file, known.frame);
        else
            name_without_file(code, known);
    }
    PL_TRY(pl_local_files_name(code->files, code->read->profile));

    PL_AUTO_BUFFER missed = {0};
    if (code->kernel.obstacle)
        pl_buffer_printf(&missed, "the kernel (%s)", code->kernel.obstacle);
    pl_local_files_list_missed(code->files, &missed);
    if (missed.size)
        pl_log(code->read->options->log, PL_LOG_WARNING,
               "%s: functions are shown as addresses in %s; run `plateau convert --to plateau` where it was recorded, "
               "or bring the files with `perf archive` or --exe",
               pl_input_name(code->read->input), pl_buffer_text(&missed));
    return NULL;
}
