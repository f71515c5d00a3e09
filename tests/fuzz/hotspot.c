/* A JVM's memory. Chance would never build one, so here is a small one in which a stub was called by a compiled method,
 * and that by an interpreted one; and a small libjvm.so, with its tables of structures, types and flags. The input
 * damages both: each three bytes are an address and a value. */
#include "runtime/hotspot/hotspot.h"

#include <elf.h>

#include "fuzz.h"
#include "runtime/hotspot/positions.h"

enum {
    SEGMENT = 0x100,
    STATICS = 0x08,
    HEAP = 0x40,
    MAP = 0x80,
    NAMES = 0x90,
    QUEUE = 0xe0,
    FLAG = 0x100,
    DESCRIPTION = 0x120,
    METHOD = 0x160,
    BODY = 0x170,
    POOL = 0x1a0,
    SYMBOL = 0x1d0,
    STACK = 0x200,
    CODE = 0x300,
    STUB = CODE + 8,
    COMPILED = STUB + SEGMENT,
    INTERPRETER = COMPILED + SEGMENT,
    SIZE = 0x800,
};

static const struct pl_jvm_layout layout = {
    .heaps_addr = STATICS,
    .interpreter_addr = QUEUE,
    .call_stub_return_addr = STATICS,
    .flags_addr = FLAG,
    .flag_count_addr = FLAG + 8,
    .flag_size = 8,
    .flag_name = 16,
    .flag_value = 24,
    .array_length = 8,
    .array_data = 16,
    .heap_map = 16,
    .heap_shift = 24,
    .space_end = 8,
    .block_size = 8,
    .blob_size = 8,
    .blob_frame_size = 12,
    .blob_frame_complete = 16,
    .compile_id = 20,
    .method = 24,
    .original_pc = 32,
    .stubs = 36,
    .pcs = 40,
    .metadata = 44,
    .dependencies = 48,
    .code_begin = 56,
    .verified_entry = 56,
    .scopes_begin = 64,
    .deopt_begin = 72,
    .deopt_mh_begin = 72,
    .blob_oop_maps = 80,
    .nmethod_size = 88,
    .code_offset = 32,
    .verified_offset = 20,
    .deopt_offset = 20,
    .scopes_offset = 48,
    .immutable_data = 64,
    .immutable_size = 8,
    .mutable_data = 64,
    .mutable_size = 8,
    .relocation_size = 20,
    .pc_size = 8,
    .pc_scope = 4,
    .queue_buffer = 8,
    .queue_end = 16,
    .codelet_size = 8,
    .codelet_header_size = 16,
    .method_words = 8,
    .method_flags = 12,
    .code_size = 14,
    .name_index = 16,
    .const_method_size = 24,
    .pool_length = 8,
    .source_index = 12,
    .pool_size = 16,
    .symbol_body = 2,
};

static const struct {
    uint16_t at;
    uint64_t value;
} words[] = {
    {STATICS, STATICS},
    {STATICS + 8, 1},
    {STATICS + 16, STATICS + 24},
    {STATICS + 24, HEAP},
    {STATICS + 32, DESCRIPTION},
    {HEAP, CODE},
    {HEAP + 8, SIZE},
    {HEAP + 16, MAP},
    {HEAP + 24, 8},
    {QUEUE, QUEUE},
    {QUEUE + 8, INTERPRETER + 96},
    {QUEUE + 16, 128},
    {FLAG, FLAG},
    {FLAG + 8, 2},
    {DESCRIPTION, SIZE},
    {DESCRIPTION + 16, NAMES},
    {DESCRIPTION + 24, STUB + 96},
    {DESCRIPTION + 32, STUB + 128},
    {METHOD, BODY},
    {BODY, POOL},
    {BODY + 8, 0x0004000100000005},
    {BODY + 16, 1},
    {BODY + 28, 0x0202ff0a07},
    {POOL, POOL + 24},
    {POOL + 8, 0x100000002},
    {POOL + 24, SYMBOL},
    {STUB - 8, 1},
    {STUB, NAMES},
    {STUB + 8, SEGMENT - 8},
    {COMPILED - 8, 1},
    {COMPILED, NAMES + 8},
    {COMPILED + 8, 0x400000000 + SEGMENT - 8},
    {COMPILED + 16, 5},
    {COMPILED + 24, METHOD},
    {COMPILED + 36, 150},
    {COMPILED + 40, 184},
    {COMPILED + 44, 160},
    {COMPILED + 48, 200},
    {COMPILED + 56, COMPILED + 96},
    {COMPILED + 64, COMPILED + 168},
    {COMPILED + 80, STATICS + 8},
    {COMPILED + 160, METHOD},
    {COMPILED + 168, 0x02010101010000},
    {COMPILED + 184, 0x40000000c},
    {INTERPRETER - 8, 1},
    {INTERPRETER, NAMES + 16},
    {INTERPRETER + 8, SEGMENT - 8},
    {INTERPRETER + 96, NAMES + 32},
    {INTERPRETER + 104, 128},
    {STACK + 8, COMPILED + 108},
    {STACK + 32, STACK + 128},
    {STACK + 40, INTERPRETER + 128},
    {STACK + 56, STACK + 56},
    {STACK + 104, METHOD},
    {STACK + 120, STACK + 144},
};

static void put(uint8_t *memory, size_t at, struct pl_bytes bytes)
{
    memcpy(memory + at, bytes.data, bytes.size);
}

static void build(uint8_t *memory)
{
    for (size_t i = 0; i < PL_COUNT(words); i++)
        put(memory, words[i].at, pl_bytes_of(&words[i].value, sizeof(uint64_t)));
    put(memory, NAMES, PL_LITERAL("stub\0\0\0\0nmethod\0Interpreter\0\0\0\0\0method entry point"));
    put(memory, SYMBOL, PL_LITERAL("\x17\0a/\xed\xa0\xb5\xed\xbc\x8b$$Lambda$1+0x12"));
    put(memory, STUB + 96, PL_LITERAL("\x55\x48\x8b\xec\x74\x01\x90\xc9\xc3"));
    put(memory, COMPILED + 96, PL_LITERAL("\x55\x48\x83\xec\x10\x74\x00\xe8\0\0\0\0\x48\x83\xc4\x10\x5d\xc3"));
    put(memory, INTERPRETER + 120, PL_LITERAL("\x50\x55\x48\x8b\xec\x90\x90\x90\x90\xc9\x5f\x48\x8b\xe3\xff\xe7"));
}

static size_t read_memory(const void *memory, uint64_t proc_addr, void *into, size_t size)
{
    struct pl_bytes found = pl_bytes_take(pl_bytes_skip(pl_bytes_of(memory, SIZE), proc_addr), size);
    if (found.size)
        memcpy(into, found.data, found.size);
    return found.size;
}

struct walking {
    struct pl_jvm_code code;
    struct pl_runtime_sample sample;
};

static bool visit(void *self, struct pl_walk *walk, enum pl_walk_result *result)
{
    struct walking *walking = self;
    return pl_jvm_visit(&walking->code, &walking->sample, walk, result);
}

/* Returns how many frames it found. */
static size_t walk_from(struct walking *walking, struct pl_unwinder *unwinder, uint64_t pc, uint64_t fp)
{
    struct pl_registers registers = {.value[PL_REG_PC] = pc, .value[PL_REG_SP] = STACK, .value[PL_REG_FP] = fp};
    struct pl_unwind_hook hook = {visit, walking};
    pl_code_map files = {0};
    struct pl_unwind_input input = {&registers, .code = &files, .memory = &walking->code.vm.host->memory,
                                    .hook = &hook};
    walking->sample = (struct pl_runtime_sample){.input = &input, .frames = &unwinder->frames};
    walking->code.vm.sample_ns = walking->code.vm.now_ns++;
    walking->code.vm.collections++;
    pl_code_cache_tidy(&walking->code.cache);
    pl_unwind(unwinder, &input);
    return unwinder->frames.count;
}

/* The file is loaded at 0, so it also serves as the process's memory. */
struct libjvm {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Dyn dynamic[4];
    uint32_t hash[2];
    Elf64_Sym symbols[11];
    uint64_t exported[11];
    struct entry {
        uint64_t type, field, offset, address;
    } structs[7], types[2];
    struct flag {
        uint64_t name, value, origin;
    } flags[2];
    uint64_t version, flag_table, flag_count, flag_value;
    uint64_t names_size;
    char names[512];
};
_Static_assert(sizeof(struct libjvm) <= SIZE, "read_memory() serves this much");

#define AT(member) offsetof(struct libjvm, member)

static uint64_t add_name(struct libjvm *file, const char *name)
{
    strcpy(file->names + file->names_size, name);
    file->names_size += strlen(name) + 1;
    return AT(names) + file->names_size - strlen(name) - 1;
}

static void build_libjvm(uint8_t *memory)
{
    static const struct {
        const char *name;
        uint64_t value;
    } exports[] = {
        {"gHotSpotVMStructs", AT(structs)},
        {"gHotSpotVMStructEntryArrayStride", sizeof(struct entry)},
        {"gHotSpotVMStructEntryTypeNameOffset", offsetof(struct entry, type)},
        {"gHotSpotVMStructEntryFieldNameOffset", offsetof(struct entry, field)},
        {"gHotSpotVMStructEntryOffsetOffset", offsetof(struct entry, offset)},
        {"gHotSpotVMStructEntryAddressOffset", offsetof(struct entry, address)},
        {"gHotSpotVMTypes", AT(types)},
        {"gHotSpotVMTypeEntryArrayStride", sizeof(struct entry)},
        {"gHotSpotVMTypeEntryTypeNameOffset", offsetof(struct entry, type)},
        {"gHotSpotVMTypeEntrySizeOffset", offsetof(struct entry, offset)},
    };
    struct libjvm file = {
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = PL_ARCH_ELF_MACHINE,
                   .e_version = EV_CURRENT,
                   .e_phoff = AT(segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2},
        .segments = {{PT_LOAD, PF_R | PF_W, .p_filesz = SIZE, .p_memsz = SIZE},
                     {PT_DYNAMIC, PF_R, AT(dynamic), AT(dynamic), .p_filesz = 4 * sizeof(Elf64_Dyn)}},
        .dynamic = {{DT_HASH, {AT(hash)}}, {DT_SYMTAB, {AT(symbols)}}, {DT_STRTAB, {AT(names)}}},
        .hash = {1, PL_COUNT(exports) + 1},
        .version = 21,
        .flag_table = AT(flags),
        .flag_count = 2,
    };
    for (size_t i = 0; i < PL_COUNT(exports); i++) {
        uint32_t name = (uint32_t)(add_name(&file, exports[i].name) - AT(names));
        file.symbols[i + 1] = (Elf64_Sym){name, .st_shndx = 1, .st_value = AT(exported) + i * sizeof(uint64_t)};
        file.exported[i] = exports[i].value;
    }
    uint64_t versions = add_name(&file, "Abstract_VM_Version"), flag = add_name(&file, "JVMFlag");
    file.structs[0] = (struct entry){versions, add_name(&file, "_vm_major_version"), .address = AT(version)};
    file.structs[1] = (struct entry){flag, add_name(&file, "flags"), .address = AT(flag_table)};
    file.structs[2] = (struct entry){flag, add_name(&file, "numFlags"), .address = AT(flag_count)};
    file.structs[3] = (struct entry){flag, add_name(&file, "_name"), offsetof(struct flag, name)};
    file.structs[4] = (struct entry){flag, add_name(&file, "_addr"), offsetof(struct flag, value)};
    file.structs[5] = (struct entry){flag, add_name(&file, "_flags"), offsetof(struct flag, origin)};
    file.types[0] = (struct entry){flag, .offset = sizeof(struct flag)};
    file.flags[0] = (struct flag){add_name(&file, "UseG1GC"), AT(flag_value)};
    file.flags[1] = (struct flag){add_name(&file, "DebugNonSafepoints"), AT(flag_value)};
    put(memory, 0, pl_bytes_of(&file, sizeof(file)));
}

static void damage(uint8_t *memory, const uint8_t *bytes)
{
    memory[(bytes[0] | bytes[1] << 8) % SIZE] = bytes[2];
}

static void read_tables(const uint8_t *data, size_t size)
{
    uint8_t memory[SIZE] = {0};
    build_libjvm(memory);
    for (size_t at = 1; at + 3 <= size; at += 3)
        damage(memory, data + at);
    PL_AUTO_BUFFER image = copy_of(memory, SIZE);
    PL_AUTO(pl_elf) elf = pl_elf_from_buffer(&image);
    struct pl_jvm_library *library = elf ? pl_jvm_library_new(elf) : NULL;
    struct pl_runtime_host host = {.memory = {read_memory, memory}, .elf = elf};
    struct pl_jvm_layout found = {0};
    if (library)
        pl_jvm_layout_read(&host, &found);
    if (!size && (found.version != 21 || found.flag_size != sizeof(struct flag)))
        abort(); /* The file above no longer passes for a JVM's. */
    if (!library)
        return;

    /* These tables describe only the flags, so the rest of a layout comes from the other JVM. */
    struct pl_jvm vm = {&host, library, layout};
    vm.layout.version = found.version;
    vm.layout.flags_addr = found.flags_addr;
    vm.layout.flag_count_addr = found.flag_count_addr;
    vm.layout.flag_size = found.flag_size;
    vm.layout.flag_name = found.flag_name;
    vm.layout.flag_value = found.flag_value;
    vm.layout.flag_origin = found.flag_origin;
    if (pl_jvm_layout_settle(&vm.layout)) {
        pl_jvm_positions_request(&vm);
        pl_jvm_positions_withdraw(&vm, (struct pl_jvm_flag){AT(flags[1]), AT(flag_value)});
    }
    pl_jvm_library_free(library);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned versions[] = {17, 17, 21, 25};
    static const uint16_t places[] = {STUB + 96,         COMPILED + 96,     COMPILED + 101,   COMPILED + 112,
                                      INTERPRETER + 120, INTERPRETER + 128, INTERPRETER + 131};
    uint8_t memory[SIZE] = {0};
    build(memory);
    struct pl_runtime_sites sites = {0};
    struct pl_runtime_host host = {.memory = {read_memory, memory}, .sites = &sites}; /* No process has the id 0. */
    struct pl_jvm_library library = {.stub_list = STATICS + 32, .return_barrier = STATICS + 40};
    struct walking walking = {.code.vm = {&host, &library, layout}};
    struct pl_unwinder unwinder = {0};
    walking.code.vm.layout.version = versions[size ? *data % PL_COUNT(versions) : 0];
    if (!pl_jvm_layout_settle(&walking.code.vm.layout))
        abort();

    /* Half of the damage is done after it has been read. */
    for (size_t half = 0, at = 1; half < 2; half++) {
        for (; at + 3 <= (half ? size : size / 2); at += 3)
            damage(memory, data + at);
        pl_code_cache_locate(&walking.code.cache, &walking.code.vm);
        if (walk_from(&walking, &unwinder, STUB + 100, STACK) < 4 && !size)
            abort(); /* The JVM above no longer passes for one. */
        for (size_t i = 0; i < PL_COUNT(places); i++)
            walk_from(&walking, &unwinder, places[i], STACK + 128);
    }
    pl_unwinder_fini(&unwinder);
    pl_jvm_code_fini(&walking.code);
    pl_runtime_sites_fini(&sites);
    read_tables(data, size);
    return 0;
}
