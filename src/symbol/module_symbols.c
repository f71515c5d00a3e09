#include "symbol/module_symbols.h"

#include <inttypes.h>

#include "binary/debug_info.h"
#include "binary/debug_unpack.h"
#include "binary/elf.h"
#include "binary/extents.h"
#include "binary/go_table.h"
#include "binary/symtab.h"
#include "model/builder.h"
#include "symbol/demangle.h"

struct pl_module_symbols {
    char *path;
    const struct pl_log *log;
    struct pl_elf *elf, *debug, *shared, *mini;
    struct pl_debug_guard guard;
    struct pl_go_table *go;
    struct pl_symtab *symtab;

    /* These load on first use. */
    struct pl_debug_info *info;
    pl_extents extents;
    bool has_extents, warned, skips_dwarf;
};

static struct pl_elf *file_with_dwarf(const struct pl_module_symbols *symbols)
{
    struct pl_elf *file = symbols->debug ? symbols->debug : symbols->elf;
    return !symbols->skips_dwarf && pl_debug_info_present(file) ? file : NULL;
}

struct pl_module_symbols *pl_module_symbols_open(struct pl_elf *elf, const struct pl_debug_search *search,
                                                 const struct pl_log *log)
{
    struct pl_module_symbols *symbols = PL_NEW(struct pl_module_symbols);
    *symbols =
        (struct pl_module_symbols){.path = pl_strdup(search->path), .log = log, .elf = elf, .guard = search->guard};
    symbols->go = pl_go_table_open(elf);
    if (!pl_debug_info_present(elf))
        symbols->debug = pl_debug_file_find(elf, search);
    if (!symbols->debug)
        symbols->mini = pl_debug_file_unpack_mini(elf);
    if (file_with_dwarf(symbols))
        symbols->shared = pl_debug_file_find_shared(file_with_dwarf(symbols), search);
    symbols->symtab = pl_symtab_load(elf, symbols->debug, symbols->mini);
    return symbols;
}

void pl_module_symbols_close(struct pl_module_symbols *symbols)
{
    if (!symbols)
        return;
    free(symbols->extents.items);
    pl_debug_info_close(symbols->info);
    pl_symtab_free(symbols->symtab);
    pl_go_table_close(symbols->go);
    pl_elf_close(symbols->mini);
    pl_elf_close(symbols->shared);
    pl_elf_close(symbols->debug);
    pl_elf_close(symbols->elf);
    free(symbols->path);
    free(symbols);
}

void pl_module_symbols_limit_unpacking(struct pl_module_symbols *symbols, uint64_t limit)
{
    const struct pl_elf *file = file_with_dwarf(symbols);
    uint64_t size =
        (file ? pl_debug_unpacked_size(file) : 0) + (symbols->shared ? pl_debug_unpacked_size(symbols->shared) : 0);
    symbols->skips_dwarf = size > limit;
    if (symbols->skips_dwarf)
        pl_log(symbols->log, PL_LOG_NOTE,
               "%s: leaving out lines and inlined calls, which take %" PRIu64 " MiB to unpack; see --unpack-limit",
               symbols->path, (size >> 20) + 1);
}

void pl_module_symbols_shed(struct pl_module_symbols *symbols, bool debug_info_too)
{
    if (debug_info_too)
        pl_debug_info_close(PL_MOVE(symbols->info));
    const struct pl_elf *files[] = {symbols->elf, symbols->debug, symbols->shared};
    for (size_t i = 0; i < PL_COUNT(files); i++) {
        if (files[i])
            pl_elf_release_all(files[i]);
    }
}

static void find_in_dwarf(struct pl_module_symbols *symbols, uint64_t elf_addr, pl_source_frames *frames)
{
    if (!symbols->info && file_with_dwarf(symbols))
        symbols->info = pl_debug_info_open(file_with_dwarf(symbols), symbols->shared, symbols->guard);
    if (!symbols->info)
        return;
    pl_debug_info_find(symbols->info, elf_addr, frames);
    const char *obstacle = pl_debug_info_obstacle(symbols->info);
    if (obstacle && !symbols->warned)
        pl_log(symbols->log, PL_LOG_WARNING, "%s: lines or inlined calls are missing: %s", symbols->path, obstacle);
    symbols->warned |= obstacle != NULL;
}

/* The symbol that covers the address, or NULL and the start of the nameless function that does. The nearest
 * symbol before an address is usually some other function. */
static const struct pl_symbol *find_symbol(struct pl_module_symbols *symbols, uint64_t elf_addr, uint64_t *start)
{
    const struct pl_symbol *symbol = pl_symtab_find(symbols->symtab, elf_addr);
    if (symbol && elf_addr - symbol->start < symbol->size)
        return symbol;
    if (!symbols->has_extents)
        pl_extents_load(symbols->elf, &symbols->extents);
    symbols->has_extents = true;

    *start = pl_extents_start(&symbols->extents, elf_addr);
    uint64_t section_addr = pl_elf_section_start(symbols->elf, elf_addr);
    *start = PL_MAX(*start, section_addr);
    if (!symbol || symbol->start + symbol->size < *start)
        return NULL;
    *start = symbol->start + symbol->size;
    return symbol->size ? NULL : symbol;
}

void pl_module_symbols_find(struct pl_module_symbols *symbols, uint64_t elf_addr, struct pl_symbol_answer *answer)
{
    pl_source_frames *frames = &answer->frames;
    frames->count = 0;
    if (symbols->go)
        pl_go_table_find(symbols->go, elf_addr, frames);
    answer->is_verbatim = frames->count;
    answer->is_stub = false;
    answer->function_addr = elf_addr;
    if (frames->count)
        return;

    find_in_dwarf(symbols, elf_addr, frames);
    if (!frames->count)
        PL_VEC_PUSH(frames, (struct pl_source_frame){0});
    /* The symbol is the better name: it is the public one, and it is the same with debug information or without. */
    const struct pl_symbol *symbol = find_symbol(symbols, elf_addr, &answer->function_addr);
    if (symbol) {
        frames->items[frames->count - 1].name = symbol->name;
        answer->is_stub = symbol->stub;
    }
}

bool pl_module_symbols_extent(struct pl_module_symbols *symbols, uint64_t elf_addr, struct pl_extent *out)
{
    uint64_t start;
    const struct pl_symbol *symbol = find_symbol(symbols, elf_addr, &start);
    if (symbol && symbol->size) {
        *out = (struct pl_extent){symbol->start, symbol->start + symbol->size};
        return true;
    }
    if (symbols->go && pl_go_table_extent(symbols->go, elf_addr, out))
        return true;
    const struct pl_extent *function = pl_extents_find(&symbols->extents, elf_addr);
    if (function)
        *out = *function;
    return function;
}

void pl_symbol_answer_set(struct pl_symbol_answer *answer, const char *name, uint64_t function_addr)
{
    *answer = (struct pl_symbol_answer){.frames = answer->frames, .function_addr = function_addr};
    answer->frames.count = 0;
    PL_VEC_PUSH(&answer->frames, (struct pl_source_frame){.name = name});
}

static uint32_t add_function(const struct pl_symbol_answer *answer, const struct pl_source_frame *frame,
                             struct pl_profile *profile, uint32_t module)
{
    if (!frame->name) {
        uint32_t site = pl_profile_add_nameless_site(profile, module, answer->function_addr);
        return profile->sites.items[site].function;
    }
    PL_AUTO_BUFFER name = {0};
    if (answer->is_verbatim)
        pl_buffer_add_text(&name, frame->name);
    else
        pl_demangle(&name, frame->name);
    if (answer->is_stub)
        pl_buffer_add_text(&name, "@plt");
    struct pl_function function = {pl_profile_add_bytes(profile, pl_buffer_bytes(&name)), module,
                                   pl_profile_add_text(profile, frame->declared_file), frame->declared_line};
    return pl_profile_add_function(profile, function);
}

uint32_t pl_symbol_answer_add(const struct pl_symbol_answer *answer, struct pl_profile *profile, uint32_t module)
{
    uint32_t site = 0;
    for (size_t i = answer->frames.count; i--;) {
        const struct pl_source_frame *frame = &answer->frames.items[i];
        if (site && !frame->name)
            continue;
        uint32_t function = add_function(answer, frame, profile, module);
        site = pl_profile_add_site(
            profile, (struct pl_site){function, pl_profile_add_text(profile, frame->file), frame->line, site});
    }
    return site;
}
