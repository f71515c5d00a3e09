#include "record/jit.h"

#include <fnmatch.h>

#include "base/clock.h"

/* A JIT that keeps its code unwritable maps the same memory twice, which takes a file of sorts. */
static bool is_made_code(const struct pl_jit_naming *naming, const struct pl_code_range *range)
{
    static const char *const prefixes[] = {"[anon", "[heap]", "/memfd:", "/dev/zero", "/dev/shm/", "/SYSV"};
    const char *path = range->rules ? "" : pl_modules_at(naming->modules, range->module)->path;
    for (size_t i = 0; *path && i < PL_COUNT(prefixes); i++) {
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return true;
    }
    return false;
}

static void survey(struct pl_process_jit *jit, const struct pl_jit_naming *naming)
{
    const pl_code_map *code = &naming->space->code;
    jit->space_version = naming->space->version;
    jit->has_code = false;
    for (size_t i = 0; i < code->count; i++) {
        jit->has_code |= is_made_code(naming, &code->items[i]);
        if (code->items[i].rules)
            jit->host = code->items[i].module;
    }
    if (jit->has_code && !jit->files)
        jit->files = pl_jit_files_new(naming->pid, naming->tid);
    for (size_t i = 0; jit->has_code && i < code->count; i++) {
        const struct pl_loaded_module *module = pl_modules_at(naming->modules, code->items[i].module);
        if (!code->items[i].rules && module->fd >= 0 && !fnmatch("*/jit-[0-9]*.dump", module->path, 0))
            pl_jit_files_add_dump(jit->files, module->fd);
    }
}

/* 0 if the frame isn't in such code. */
static uint64_t made_address(const struct pl_jit_naming *naming, struct pl_unwound_frame frame)
{
    const struct pl_loaded_module *module = pl_modules_at(naming->modules, frame.module);
    for (size_t i = 0; module && !*module->build_id && i < naming->space->code.count; i++) {
        const struct pl_code_range *range = &naming->space->code.items[i];
        if (range->module == frame.module && frame.elf_addr + range->bias - range->start < range->end - range->start)
            return is_made_code(naming, range) ? frame.elf_addr + range->bias : 0;
    }
    return 0;
}

static uint32_t site_for(struct pl_process_jit *jit, const struct pl_jit_naming *naming, uint64_t proc_addr)
{
    pl_jit_files_catch_up(jit->files, naming->time_ns);
    struct pl_site_description found = pl_jit_files_find(jit->files, proc_addr, naming->time_ns);
    if (found.name.size)
        return pl_runtime_sites_add(naming->sites, jit->host, found);
    struct pl_unnamed_code key = {proc_addr, naming->time_ns};
    uint32_t id = PL_TABLE_INTERN_KEY(&jit->unnamed, key, sizeof(proc_addr));
    struct pl_unnamed_code *code = &jit->unnamed.items[id];
    found.name = PL_LITERAL("[anonymous]");
    if (!code->site)
        code->site = pl_runtime_sites_add_provisional(naming->sites, jit->host, found);
    return code->site;
}

bool pl_process_jit_name(struct pl_process_jit *jit, const struct pl_jit_naming *naming, pl_unwound_frames *frames)
{
    if (jit->space_version != naming->space->version)
        survey(jit, naming);
    size_t unnamed = jit->unnamed.count;
    for (size_t i = 0; jit->has_code && i < frames->count; i++) {
        uint64_t proc_addr = made_address(naming, frames->items[i]);
        if (proc_addr)
            frames->items[i] = pl_site_frame(site_for(jit, naming, proc_addr));
    }
    return (unnamed ^ jit->unnamed.count) > unnamed; /* It has reached a power of two. */
}

static void name_late(struct pl_process_jit *jit, struct pl_runtime_sites *sites, size_t first, uint64_t now_ns)
{
    if (first < jit->unnamed.count)
        pl_jit_files_catch_up(jit->files, now_ns);
    for (size_t i = first; i < jit->unnamed.count; i++) {
        struct pl_unnamed_code *code = &jit->unnamed.items[i];
        struct pl_site_description found = pl_jit_files_find(jit->files, code->proc_addr, code->time_ns);
        if (code->site && found.name.size) {
            pl_runtime_sites_replace(sites, code->site, found);
            code->site = 0;
        }
    }
}

void pl_process_jit_retry(struct pl_process_jit *jit, struct pl_runtime_sites *sites, uint64_t since_ns)
{
    while (jit->settled < jit->unnamed.count && jit->unnamed.items[jit->settled].time_ns < since_ns)
        jit->settled++;
    name_late(jit, sites, jit->settled, pl_now_ns());
}

void pl_process_jit_forget_sites(struct pl_process_jit *jit)
{
    PL_TABLE_CLEAR(&jit->unnamed);
    jit->settled = 0;
}

void pl_process_jit_close(struct pl_process_jit *jit, struct pl_runtime_sites *sites)
{
    name_late(jit, sites, 0, PL_NEVER);
    pl_jit_files_free(jit->files);
    PL_TABLE_FINI(&jit->unnamed);
    *jit = (struct pl_process_jit){0};
}
