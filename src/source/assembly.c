#include "source/assembly.h"

#include <inttypes.h>

#include "binary/decoder.h"
#include "binary/elf.h"
#include "binary/slots.h"
#include "model/builder.h"
#include "os/remote_files.h"
#include "source/module_file.h"
#include "symbol/demangle.h"
#include "symbol/module_symbols.h"

struct module {
    struct pl_elf *elf; /* The symbols own it. */
    struct pl_module_symbols *symbols;
};

struct pl_disassembler {
    struct pl_profile *profile;
    struct pl_disassembler_options options;
    struct pl_decoder *decoder;
    PL_VEC(struct module) modules; /* By id. */
    struct pl_symbol_answer answer;
};

/* The work on one function. */
struct builder {
    struct pl_disassembler *disassembler;
    struct pl_profile *profile;
    uint32_t module_id;
    struct module module;
    pl_ids frames; /* Those that the function is in, in order of address. */
    struct pl_disassembly *assembly;
};

struct pl_disassembler *pl_disassembler_new(struct pl_profile *profile, struct pl_disassembler_options options)
{
    struct pl_disassembler *disassembler = PL_NEW(struct pl_disassembler);
    *disassembler = (struct pl_disassembler){.profile = profile, .options = options};
    PL_VEC_RESIZE(&disassembler->modules, profile->modules.count);
    pl_elf_survive_truncation();
    return disassembler;
}

void pl_disassembler_free(struct pl_disassembler *disassembler)
{
    if (!disassembler)
        return;
    for (size_t i = 0; i < disassembler->modules.count; i++)
        pl_module_symbols_close(disassembler->modules.items[i].symbols);
    free(disassembler->modules.items);
    free(disassembler->answer.frames.items);
    pl_decoder_close(disassembler->decoder);
    free(disassembler);
}

static int open_debug_file(void *self, unsigned view, const char *path)
{
    (void)self, (void)view;
    return pl_remote_open_file(NULL, path);
}

/* Reading a profile shouldn't tell a server what is in it. */
static int download_nothing(void *self, struct pl_bytes build_id)
{
    (void)self, (void)build_id;
    return -1;
}

static struct pl_error *open_module(struct pl_disassembler *disassembler, uint32_t id)
{
    struct module *module = &disassembler->modules.items[id];
    if (module->symbols)
        return NULL;
    const struct pl_disassembler_options *options = &disassembler->options;
    PL_AUTO_FREE char *path = NULL;
    PL_TRY(pl_module_file_open(disassembler->profile, id, options->binaries, &module->elf, &path));
    struct pl_debug_search search = {path, options->debug_folders, 1, open_debug_file, download_nothing, NULL};
    module->symbols = pl_module_symbols_open(module->elf, &search, options->log);
    return NULL;
}

static int by_address(const void *left, const void *right, void *frames)
{
    const struct pl_frame *all = frames;
    return PL_ORDER(all[*(const uint32_t *)left].elf_addr, all[*(const uint32_t *)right].elf_addr);
}

static void find_frames(struct pl_profile *profile, uint32_t function, pl_ids *out)
{
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        const struct pl_frame *frame = &profile->frames.items[i];
        uint32_t site = frame->site;
        while (site && profile->sites.items[site].function != function)
            site = profile->sites.items[site].inlined_into;
        if (site && frame->elf_addr && frame->module && frame->module == profile->functions.items[function].module)
            PL_VEC_PUSH(out, i);
    }
    if (out->count)
        qsort_r(out->items, out->count, sizeof(*out->items), by_address, profile->frames.items);
}

/* Instructions differ in size, so only decoding from a function's start finds where each begins. */
static void decode_around_frames(struct builder *builder)
{
    uint64_t at = 0;
    for (size_t i = 0; i < builder->frames.count; i++) {
        uint64_t elf_addr = builder->profile->frames.items[builder->frames.items[i]].elf_addr;
        struct pl_extent extent;
        if (elf_addr < at || !pl_module_symbols_extent(builder->module.symbols, elf_addr, &extent))
            continue;
        at = PL_MAX(at, extent.start);
        struct pl_bytes code = pl_bytes_take(pl_elf_bytes_from(builder->module.elf, at), extent.end - at);
        while (code.size) {
            uint32_t size = pl_decoder_decode(builder->disassembler->decoder, code, at).size;
            PL_VEC_PUSH(&builder->assembly->instructions, (struct pl_instruction){.elf_addr = at, .size = size});
            code = pl_bytes_skip(code, size);
            at += size;
        }
    }
}

/* Indexed by frame: the instruction that holds its address, counting from 1, and one past the last if none does.
 * Other functions' frames have 0. A call has two addresses: its start while it runs, and one inside it as a caller. */
static uint32_t *place_frames(const struct builder *builder)
{
    const struct pl_disassembly *assembly = builder->assembly;
    uint32_t *places = pl_alloc(builder->profile->frames.count, sizeof(*places));
    for (size_t i = 0; i < builder->frames.count; i++) {
        uint64_t elf_addr = builder->profile->frames.items[builder->frames.items[i]].elf_addr;
        size_t rank = PL_VEC_RANK(&assembly->instructions, elf_addr, elf_addr);
        const struct pl_instruction *before = rank ? &assembly->instructions.items[rank - 1] : NULL;
        bool holds = before && elf_addr - before->elf_addr < before->size;
        places[builder->frames.items[i]] = (uint32_t)(holds ? rank : assembly->instructions.count + 1);
    }
    return places;
}

static void add_costs(struct builder *builder, const struct pl_metric *metric)
{
    const struct pl_profile *profile = builder->profile;
    const struct pl_stack *stacks = profile->stacks.items;
    struct pl_disassembly *assembly = builder->assembly;
    PL_AUTO_FREE uint32_t *places = place_frames(builder);
    PL_AUTO_FREE int64_t *weights = pl_alloc(profile->stacks.count, sizeof(*weights));
    for (size_t i = 0; i < profile->samples.count; i++)
        weights[profile->samples.stack[i]] += metric->values[i];

    /* The last stack that each place was counted for, so that recursion counts once. */
    PL_AUTO_FREE uint32_t *counted = pl_alloc(assembly->instructions.count + 2, sizeof(*counted));
    for (uint32_t leaf = 1; leaf < profile->stacks.count; leaf++) {
        for (uint32_t stack = leaf; stack && weights[leaf]; stack = stacks[stack].parent) {
            uint32_t place = places[stacks[stack].frame];
            if (!place || counted[place] == leaf)
                continue;
            counted[place] = leaf;
            if (place > assembly->instructions.count) {
                assembly->unplaced += weights[leaf];
                continue;
            }
            struct pl_instruction *instruction = &assembly->instructions.items[place - 1];
            instruction->sampled = true;
            instruction->site = profile->frames.items[stacks[stack].frame].site;
            instruction->total += weights[leaf];
            instruction->self += stack == leaf ? weights[leaf] : 0;
        }
    }
}

static void drop_cold(struct pl_disassembly *assembly, uint32_t context)
{
    struct pl_instruction *all = assembly->instructions.items;
    size_t count = assembly->instructions.count, kept = 0, next_hot = 0, keep_until = 0;
    for (size_t i = 0; i < count; i++) {
        for (next_hot = PL_MAX(next_hot, i); next_hot < count && !all[next_hot].sampled;)
            next_hot++;
        if (next_hot == i)
            keep_until = i + 1 + context;
        if (i < keep_until || (next_hot < count && next_hot - i <= context))
            all[kept++] = all[i];
    }
    assembly->instructions.count = kept;
}

static uint32_t site_at(struct builder *builder, uint64_t elf_addr)
{
    struct pl_symbol_answer *answer = &builder->disassembler->answer;
    pl_module_symbols_find(builder->module.symbols, elf_addr, answer);
    return pl_symbol_answer_add(answer, builder->profile, builder->module_id);
}

static void add_address_name(struct pl_buffer *out, struct builder *builder, uint64_t elf_addr)
{
    uint32_t site = site_at(builder, elf_addr);
    const struct pl_profile *profile = builder->profile;
    while (profile->sites.items[site].inlined_into)
        site = profile->sites.items[site].inlined_into;
    pl_buffer_add(out, pl_profile_bytes(profile, profile->functions.items[profile->sites.items[site].function].name));
    struct pl_extent extent;
    if (pl_module_symbols_extent(builder->module.symbols, elf_addr, &extent) && elf_addr != extent.start)
        pl_buffer_printf(out, "+0x%" PRIx64, elf_addr - extent.start);
}

static void describe(struct builder *builder, struct pl_instruction *instruction)
{
    struct pl_bytes code = pl_elf_bytes_from(builder->module.elf, instruction->elf_addr);
    struct pl_decoded decoded = pl_decoder_decode(builder->disassembler->decoder, code, instruction->elf_addr);
    instruction->mnemonic = pl_profile_add_text(builder->profile, decoded.mnemonic);
    instruction->operands = pl_profile_add_text(builder->profile, decoded.operands);
    /* The recorder may have had debug information that this machine lacks. */
    uint32_t site = site_at(builder, instruction->elf_addr);
    if (!instruction->sampled || builder->profile->sites.items[site].line)
        instruction->site = site;

    struct pl_slot target = {.elf_addr = decoded.target_addr};
    if (decoded.slot_addr)
        target = pl_slot_find(builder->module.elf, decoded.slot_addr);
    PL_AUTO_BUFFER name = {0};
    if (target.name)
        pl_demangle(&name, target.name);
    else if (target.elf_addr)
        add_address_name(&name, builder, target.elf_addr);
    instruction->target = pl_profile_add_bytes(builder->profile, pl_buffer_bytes(&name));
}

struct pl_error *pl_disassembly_build(struct pl_disassembler *disassembler, const struct pl_metric *metric,
                                      uint32_t function, uint32_t context, struct pl_disassembly **out)
{
    struct pl_profile *profile = disassembler->profile;
    uint32_t module = profile->functions.items[function].module;
    PL_AUTO_IDS frames = {0};
    find_frames(profile, function, &frames);
    if (!frames.count)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the profile holds no addresses for it; `plateau record` keeps them");
    PL_TRY(open_module(disassembler, module));
    if (!disassembler->decoder)
        PL_TRY(pl_decoder_open(&disassembler->decoder));

    PL_AUTO(pl_disassembly) assembly = PL_NEW(struct pl_disassembly);
    struct builder builder = {disassembler, profile, module, disassembler->modules.items[module], frames, assembly};
    decode_around_frames(&builder);
    if (!assembly->instructions.count)
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "the file lacks its code, or doesn't say where that starts; name an unstripped copy of "
                            "the program itself with --binary");
    add_costs(&builder, metric);
    drop_cold(assembly, context);
    for (size_t i = 0; i < assembly->instructions.count; i++)
        describe(&builder, &assembly->instructions.items[i]);
    *out = PL_MOVE(assembly);
    return NULL;
}

void pl_disassembly_free(struct pl_disassembly *assembly)
{
    if (assembly)
        free(assembly->instructions.items);
    free(assembly);
}
