#include "runtime/hotspot/layout.h"

#include <stdio.h>

#include "binary/symtab.h"

#define ABSENT UINT64_MAX

enum {
    TABLE_SIZE_LIMIT = 256 << 10,
    OFFSET_LIMIT = 1024,
};

enum need {
    ALWAYS,
    JOINED,
    SPLIT
};

#define FIELD(member, type, field, need) \
    { \
        offsetof(struct pl_jvm_layout, member), type, field, need, false \
    }
#define STATIC(member, type, field) \
    { \
        offsetof(struct pl_jvm_layout, member), type, field, ALWAYS, true \
    }
#define SIZE(member, type) FIELD(member, type, "", ALWAYS)

/* Two rows for one member are its names in different versions. */
static const struct row {
    size_t member;
    const char *type, *field;
    enum need need;
    bool is_static;
} rows[] = {
    STATIC(version_addr, "Abstract_VM_Version", "_vm_major_version"),
    STATIC(heaps_addr, "CodeCache", "_heaps"),
    STATIC(interpreter_addr, "AbstractInterpreter", "_code"),
    STATIC(call_stub_return_addr, "StubRoutines", "_call_stub_return_address"),
    STATIC(flags_addr, "JVMFlag", "flags"),
    STATIC(flag_count_addr, "JVMFlag", "numFlags"),
    STATIC(java_heap_addr, "Universe", "_collectedHeap"),
    FIELD(collections, "CollectedHeap", "_total_collections", ALWAYS),
    FIELD(array_length, "GrowableArrayBase", "_len", ALWAYS),
    FIELD(array_data, "GrowableArray<int>", "_data", ALWAYS),
    FIELD(heap_memory, "CodeHeap", "_memory", ALWAYS),
    FIELD(heap_map, "CodeHeap", "_segmap", ALWAYS),
    FIELD(heap_shift, "CodeHeap", "_log2_segment_size", ALWAYS),
    FIELD(space_start, "VirtualSpace", "_low_boundary", ALWAYS),
    FIELD(space_end, "VirtualSpace", "_high_boundary", ALWAYS),
    FIELD(block_used, "HeapBlock::Header", "_used", ALWAYS),
    SIZE(block_size, "HeapBlock"),
    FIELD(blob_name, "CodeBlob", "_name", ALWAYS),
    FIELD(blob_size, "CodeBlob", "_size", ALWAYS),
    FIELD(blob_frame_size, "CodeBlob", "_frame_size", ALWAYS),
    FIELD(blob_frame_complete, "CodeBlob", "_frame_complete_offset", ALWAYS),
    FIELD(blob_oop_maps, "CodeBlob", "_oop_maps", ALWAYS),
    FIELD(oop_map_count, "ImmutableOopMapSet", "_count", ALWAYS),
    SIZE(nmethod_size, "nmethod"),
    FIELD(method, "CompiledMethod", "_method", ALWAYS),
    FIELD(method, "nmethod", "_method", ALWAYS),
    FIELD(compile_id, "nmethod", "_compile_id", ALWAYS),
    FIELD(original_pc, "nmethod", "_orig_pc_offset", ALWAYS),
    FIELD(stubs, "nmethod", "_stub_offset", ALWAYS),
    FIELD(pcs, "nmethod", "_scopes_pcs_offset", ALWAYS),
    SIZE(pc_size, "PcDesc"),
    FIELD(pc_offset, "PcDesc", "_pc_offset", ALWAYS),
    FIELD(pc_scope, "PcDesc", "_scope_decode_offset", ALWAYS),
    FIELD(queue_buffer, "StubQueue", "_stub_buffer", ALWAYS),
    FIELD(queue_end, "StubQueue", "_queue_end", ALWAYS),
    FIELD(codelet_size, "InterpreterCodelet", "_size", ALWAYS),
    FIELD(codelet_description, "InterpreterCodelet", "_description", ALWAYS),
    SIZE(codelet_header_size, "InterpreterCodelet"),
    FIELD(const_method, "Method", "_constMethod", ALWAYS),
    SIZE(const_method_size, "ConstMethod"),
    FIELD(constants, "ConstMethod", "_constants", ALWAYS),
    FIELD(method_words, "ConstMethod", "_constMethod_size", ALWAYS),
    FIELD(method_flags, "ConstMethod", "_flags", ALWAYS),
    FIELD(method_flags, "ConstMethod", "_flags._flags", ALWAYS),
    FIELD(code_size, "ConstMethod", "_code_size", ALWAYS),
    FIELD(name_index, "ConstMethod", "_name_index", ALWAYS),
    SIZE(pool_size, "ConstantPool"),
    FIELD(pool_holder, "ConstantPool", "_pool_holder", ALWAYS),
    FIELD(pool_length, "ConstantPool", "_length", ALWAYS),
    FIELD(source_index, "ConstantPool", "_source_file_name_index", ALWAYS),
    FIELD(class_name, "Klass", "_name", ALWAYS),
    FIELD(symbol_length, "Symbol", "_length", ALWAYS),
    FIELD(symbol_body, "Symbol", "_body", ALWAYS),
    SIZE(flag_size, "JVMFlag"),
    FIELD(flag_name, "JVMFlag", "_name", ALWAYS),
    FIELD(flag_value, "JVMFlag", "_addr", ALWAYS),
    FIELD(flag_origin, "JVMFlag", "_flags", ALWAYS),

    FIELD(code_begin, "CodeBlob", "_code_begin", JOINED),
    FIELD(verified_entry, "nmethod", "_verified_entry_point", JOINED),
    FIELD(deopt_begin, "CompiledMethod", "_deopt_handler_begin", JOINED),
    FIELD(deopt_mh_begin, "CompiledMethod", "_deopt_mh_handler_begin", JOINED),
    FIELD(scopes_begin, "CompiledMethod", "_scopes_data_begin", JOINED),
    FIELD(metadata, "nmethod", "_metadata_offset", JOINED),
    FIELD(dependencies, "nmethod", "_dependencies_offset", JOINED),

    FIELD(code_offset, "CodeBlob", "_code_offset", SPLIT),
    FIELD(verified_offset, "nmethod", "_verified_entry_offset", SPLIT),
    FIELD(deopt_offset, "nmethod", "_deopt_handler_offset", SPLIT),
    FIELD(deopt_mh_offset, "nmethod", "_deopt_mh_handler_offset", SPLIT),
    FIELD(scopes_offset, "nmethod", "_scopes_data_offset", SPLIT),
    FIELD(immutable_data, "nmethod", "_immutable_data", SPLIT),
    FIELD(immutable_size, "nmethod", "_immutable_data_size", SPLIT),
    FIELD(mutable_data, "CodeBlob", "_mutable_data", SPLIT),
    FIELD(mutable_size, "CodeBlob", "_mutable_data_size", SPLIT),
    FIELD(relocation_size, "CodeBlob", "_relocation_size", SPLIT),
};

static uint64_t *member_of(struct pl_jvm_layout *layout, const struct row *row)
{
    return (uint64_t *)((char *)layout + row->member);
}

/* The value of a variable such as gHotSpotVMStructEntryOffsetOffset, or ABSENT. */
static uint64_t exported(const struct pl_runtime_host *host, const char *table, const char *rest)
{
    char name[64];
    snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, rest);
    uint64_t elf_addr = pl_symtab_find_export(host->elf, name).elf_addr, value;
    return elf_addr && pl_memory_read(&host->memory, elf_addr + host->bias, &value, sizeof(value)) == sizeof(value)
               ? value
               : ABSENT;
}

/* The names are constants, so the file has them. */
static const char *name_at(const struct pl_runtime_host *host, struct pl_bytes entry, uint64_t offset)
{
    uint64_t proc_addr = pl_bytes_uint_at(entry, offset, sizeof(uint64_t));
    return proc_addr ? pl_bytes_string_at(pl_elf_bytes_from(host->elf, proc_addr - host->bias), 0) : NULL;
}

/* `table` is "Struct" or "Type". Returns whether it had any entry. */
static bool read_table(const struct pl_runtime_host *host, const char *table, struct pl_jvm_layout *layout)
{
    bool of_types = *table == 'T';
    uint64_t stride = exported(host, table, "EntryArrayStride");
    uint64_t type_at = exported(host, table, "EntryTypeNameOffset");
    uint64_t field_at = exported(host, table, "EntryFieldNameOffset");
    uint64_t number_at = exported(host, table, of_types ? "EntrySizeOffset" : "EntryOffsetOffset");
    uint64_t address_at = exported(host, table, "EntryAddressOffset");
    if (stride < sizeof(uint64_t) || stride > OFFSET_LIMIT)
        return false;
    PL_AUTO_BUFFER copy = {0};
    copy.size = pl_memory_read(&host->memory, exported(host, table, "s"), pl_buffer_room(&copy, TABLE_SIZE_LIMIT),
                               TABLE_SIZE_LIMIT);
    struct pl_bytes entry = pl_buffer_bytes(&copy);
    for (const char *type; (type = name_at(host, entry, type_at)); entry = pl_bytes_skip(entry, stride)) {
        const char *field = of_types ? "" : name_at(host, entry, field_at);
        for (const struct row *row = rows; field && row < rows + PL_COUNT(rows); row++) {
            if (!strcmp(row->type, type) && !strcmp(row->field, field))
                *member_of(layout, row) =
                    pl_bytes_uint_at(entry, row->is_static ? address_at : number_at, sizeof(uint64_t));
        }
    }
    return entry.size < copy.size;
}

bool pl_jvm_layout_settle(struct pl_jvm_layout *layout)
{
    /* The tables don't cover frames, or how debug information is packed. So each version must have been checked. */
    if (layout->version != 17 && layout->version != 21 && layout->version != 25)
        return false;
    layout->is_split = layout->version > 22;
    for (const struct row *row = rows; row < rows + PL_COUNT(rows); row++) {
        uint64_t value = *member_of(layout, row);
        if (row->need != (layout->is_split ? JOINED : SPLIT) &&
            (row->is_static ? value == ABSENT : value > OFFSET_LIMIT))
            return false;
    }
    return layout->pc_size && layout->flag_size;
}

enum pl_jvm_verdict pl_jvm_layout_read(const struct pl_runtime_host *host, struct pl_jvm_layout *layout)
{
    *layout = (struct pl_jvm_layout){0};
    for (const struct row *row = rows; row < rows + PL_COUNT(rows); row++)
        *member_of(layout, row) = ABSENT;
    if (!read_table(host, "Struct", layout) || !read_table(host, "Type", layout))
        return PL_JVM_UNREADABLE;
    pl_memory_read(&host->memory, layout->version_addr, &layout->version, sizeof(layout->version));
    return pl_jvm_layout_settle(layout) ? PL_JVM_KNOWN : PL_JVM_UNKNOWN;
}
