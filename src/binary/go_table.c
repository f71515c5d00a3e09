/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package. */
#include "binary/go_table.h"

#include <elf.h>

#include "base/cursor.h"
#include "binary/elf.h"

/* Offsets that differ between versions. One that is 0 is absent. */
static const struct layout {
    uint32_t magic;
    uint8_t start_line, flags, funcdata_count, tail;               /* In a function's record. */
    uint8_t call_size, call_name, call_parent_pc, call_start_line; /* In an inlined call's. */
    uint8_t module_funcdata_word;                                  /* In the module's. */
} layouts[] = {
    {0xfffffff1, 36, 41, 43, 44, 16, 4, 8, 12, 40}, /* Go 1.20 */
    {0xfffffff0, 0, 37, 39, 40, 20, 12, 16, 0, 38}, /* Go 1.18 */
};

enum {
    HEADER_FUNCTION_COUNT = 8,
    HEADER_TEXT = 24,
    HEADER_NAMES = 32,
    HEADER_UNITS = 40,
    HEADER_FILES = 48,
    HEADER_VALUES = 56,
    HEADER_FUNCTIONS = 64,

    MODULE_TEXT_WORD = 22,

    FUNCTION_NAME = 4,
    FUNCTION_SP_TABLE = 16,
    FUNCTION_FILE_TABLE = 20,
    FUNCTION_LINE_TABLE = 24,
    FUNCTION_PCDATA_COUNT = 28,
    FUNCTION_UNIT = 32,

    PCDATA_INLINED_CALL = 2,
    FUNCDATA_INLINED_CALLS = 3,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
};

struct pl_go_table {
    const struct layout *layout;
    uint64_t text_addr, function_count;
    uint8_t instruction_size;
    struct pl_bytes names, units, files, values, functions;
    struct pl_bytes funcdata; /* Empty if it wasn't found; inlined calls are then unknown. */
};

static uint32_t u32_at(struct pl_bytes bytes, uint64_t offset)
{
    return (uint32_t)pl_bytes_uint_at(bytes, offset, 4);
}

static const struct layout *layout_of(struct pl_bytes header)
{
    for (size_t i = 0; i < PL_COUNT(layouts); i++) {
        if (u32_at(header, 0) == layouts[i].magic && !pl_bytes_uint_at(header, 4, 2) &&
            pl_bytes_uint_at(header, 7, 1) == sizeof(uint64_t))
            return &layouts[i];
    }
    return NULL;
}

/* A pointer in the file's data. Some linkers leave it to a relocation. */
static uint64_t pointer_at(const struct pl_elf *elf, uint64_t elf_addr)
{
    uint64_t value = pl_bytes_uint_at(pl_elf_bytes_from(elf, elf_addr), 0, 8);
    struct pl_bytes relocations = pl_elf_section(elf, ".rela.dyn").bytes;
    for (size_t at = 0; !value && at < relocations.size; at += sizeof(Elf64_Rela)) {
        if (pl_bytes_uint_at(relocations, at + offsetof(Elf64_Rela, r_offset), 8) == elf_addr)
            value = pl_bytes_uint_at(relocations, at + offsetof(Elf64_Rela, r_addend), 8);
    }
    return value;
}

/* The module's record starts with a pointer to the table, and then one to the names in it. */
static bool starts_module(const struct pl_elf *elf, uint64_t header_addr, uint64_t names_addr)
{
    if (names_addr - header_addr - HEADER_FUNCTIONS > UINT8_MAX)
        return false;
    struct pl_bytes header = pl_elf_bytes_from(elf, header_addr);
    return layout_of(header) && header_addr + pl_bytes_uint_at(header, HEADER_NAMES, 8) == names_addr;
}

/* No symbol need point at the record, and only since Go 1.26 has it a section. */
static uint64_t find_module(const struct pl_elf *elf)
{
    struct pl_elf_part data = pl_elf_section(elf, ".go.module");
    if (data.bytes.size)
        return data.elf_addr;
    for (size_t i = 0; (data = pl_elf_segment(elf, PT_LOAD, PF_W, i)).bytes.size; i++) {
        for (size_t at = -data.elf_addr & 7; at < data.bytes.size; at += 8) {
            if (starts_module(elf, pl_bytes_uint_at(data.bytes, at, 8), pl_bytes_uint_at(data.bytes, at + 8, 8)))
                return data.elf_addr + at;
        }
    }
    return 0;
}

static bool was_linked_by_go(const struct pl_elf *elf)
{
    /* The build id's note is there even where section headers aren't. */
    struct pl_bytes notes;
    for (size_t i = 0; (notes = pl_elf_segment(elf, PT_NOTE, 0, i).bytes).size; i++) {
        if (memmem(notes.data, notes.size, "\4\0\0\0Go\0", 8))
            return true;
    }
    return pl_elf_section(elf, ".go.buildinfo").bytes.size || pl_elf_section(elf, ".gopclntab").bytes.size;
}

static struct pl_bytes part_of(struct pl_bytes header, size_t field)
{
    return pl_bytes_skip(header, pl_bytes_uint_at(header, field, 8));
}

struct pl_go_table *pl_go_table_open(const struct pl_elf *elf)
{
    if (!pl_elf_is_native(elf) || !was_linked_by_go(elf))
        return NULL;
    uint64_t module = find_module(elf);
    struct pl_bytes header =
        module ? pl_elf_bytes_from(elf, pointer_at(elf, module)) : pl_elf_section(elf, ".gopclntab").bytes;
    const struct layout *layout = layout_of(header);
    if (!layout)
        return NULL;

    struct pl_go_table *table = PL_NEW(struct pl_go_table);
    *table = (struct pl_go_table){
        .layout = layout,
        .text_addr = pl_bytes_uint_at(header, HEADER_TEXT, 8),
        .instruction_size = (uint8_t)pl_bytes_uint_at(header, 6, 1),
        .names = part_of(header, HEADER_NAMES),
        .units = part_of(header, HEADER_UNITS),
        .files = part_of(header, HEADER_FILES),
        .values = part_of(header, HEADER_VALUES),
        .functions = part_of(header, HEADER_FUNCTIONS),
    };
    table->function_count = PL_MIN(pl_bytes_uint_at(header, HEADER_FUNCTION_COUNT, 8), table->functions.size / 8);
    if (module) {
        table->text_addr = pointer_at(elf, module + UINT64_C(8) * MODULE_TEXT_WORD);
        table->funcdata = pl_elf_bytes_from(elf, pointer_at(elf, module + UINT64_C(8) * layout->module_funcdata_word));
    }
    return table;
}

void pl_go_table_close(struct pl_go_table *table)
{
    free(table);
}

/* Which function holds the address, counting from 1; or 0. */
static uint64_t function_rank(const struct pl_go_table *table, uint64_t elf_addr)
{
    /* Pairs of entry and record offset, with one more entry for the end of the last function. */
    uint64_t offset = elf_addr - table->text_addr, low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (u32_at(table->functions, middle * 8) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > table->function_count ? 0 : low;
}

/* The function's record, or nothing; and how far into the function the address is. */
static struct pl_bytes find_function(const struct pl_go_table *table, uint64_t elf_addr, uint64_t *pc)
{
    uint64_t rank = function_rank(table, elf_addr);
    if (!rank)
        return pl_bytes_of(NULL, 0);
    *pc = elf_addr - table->text_addr - u32_at(table->functions, (rank - 1) * 8);
    return pl_bytes_skip(table->functions, u32_at(table->functions, (rank - 1) * 8 + 4));
}

/* A table is a list of changes to a value, each with the length of code that it then holds for. -1 is none. */
static int32_t value_at(const struct pl_go_table *table, uint32_t table_offset, uint64_t pc)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(table->values, table_offset));
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; table_offset && !in.failed;) {
        bool first = !in.offset;
        int64_t change = pl_cursor_zigzag(&in);
        if (!change && !first)
            break;
        value += (uint32_t)change;
        end += pl_cursor_varint(&in) * table->instruction_size;
        if (pc < end)
            return (int32_t)value;
    }
    return -1;
}

static const char *file_at(const struct pl_go_table *table, struct pl_bytes function, uint64_t pc)
{
    int32_t file = value_at(table, u32_at(function, FUNCTION_FILE_TABLE), pc);
    uint64_t entry = ((uint64_t)u32_at(function, FUNCTION_UNIT) + (uint32_t)file) * 4;
    return file < 0 ? NULL : pl_bytes_string_at(table->files, u32_at(table->units, entry));
}

/* The record of the inlined call that `pc` is in, or nothing. */
static struct pl_bytes inlined_call_at(const struct pl_go_table *table, struct pl_bytes function, uint64_t pc)
{
    const struct layout *layout = table->layout;
    uint64_t pcdata_count = u32_at(function, FUNCTION_PCDATA_COUNT);
    if (pcdata_count <= PCDATA_INLINED_CALL ||
        pl_bytes_uint_at(function, layout->funcdata_count, 1) <= FUNCDATA_INLINED_CALLS)
        return pl_bytes_of(NULL, 0);
    int32_t index = value_at(table, u32_at(function, layout->tail + 4U * PCDATA_INLINED_CALL), pc);
    uint64_t calls = u32_at(function, layout->tail + 4 * (pcdata_count + FUNCDATA_INLINED_CALLS));
    return pl_bytes_skip(table->funcdata, index < 0 ? UINT64_MAX : calls + (uint64_t)index * layout->call_size);
}

void pl_go_table_find(const struct pl_go_table *table, uint64_t elf_addr, pl_source_frames *out)
{
    const struct layout *layout = table->layout;
    uint64_t pc = 0;
    struct pl_bytes function = find_function(table, elf_addr, &pc);
    /* C code linked in has records too, but no lines. */
    if (!function.size || !u32_at(function, FUNCTION_LINE_TABLE))
        return;
    for (int depth = 1;; depth++) {
        struct pl_bytes call =
            depth < PL_INLINE_DEPTH_LIMIT ? inlined_call_at(table, function, pc) : pl_bytes_of(NULL, 0);
        struct pl_bytes record = call.size ? call : function;
        size_t start_line = call.size ? layout->call_start_line : layout->start_line;
        int32_t line = value_at(table, u32_at(function, FUNCTION_LINE_TABLE), pc);
        struct pl_source_frame frame = {
            .name = pl_bytes_string_at(table->names, u32_at(record, call.size ? layout->call_name : FUNCTION_NAME)),
            .file = file_at(table, function, pc),
            .line = (uint32_t)PL_MAX(line, 0),
            .declared_line = start_line ? u32_at(record, start_line) : 0,
        };
        frame.declared_file = call.size ? frame.file : file_at(table, function, 0);
        PL_VEC_PUSH(out, frame);
        if (!call.size)
            return;
        pc = u32_at(call, layout->call_parent_pc);
    }
}

bool pl_go_table_extent(const struct pl_go_table *table, uint64_t elf_addr, struct pl_extent *out)
{
    uint64_t rank = function_rank(table, elf_addr);
    if (rank)
        *out = (struct pl_extent){table->text_addr + u32_at(table->functions, (rank - 1) * 8),
                                  table->text_addr + u32_at(table->functions, rank * 8)};
    return rank;
}

bool pl_go_table_frame(const struct pl_go_table *table, uint64_t elf_addr, struct pl_go_frame *out)
{
    uint64_t pc = 0;
    struct pl_bytes function = find_function(table, elf_addr, &pc);
    int32_t size = value_at(table, u32_at(function, FUNCTION_SP_TABLE), pc);
    const char *name = pl_bytes_string_at(table->names, u32_at(function, FUNCTION_NAME));
    if (size < 0 || !name)
        return false;
    uint64_t flags = pl_bytes_uint_at(function, table->layout->flags, 1);
    *out = (struct pl_go_frame){name, (uint32_t)size, flags & FLAG_TOP_FRAME, flags & FLAG_WRITES_SP};
    return true;
}
