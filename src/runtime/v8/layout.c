#include "runtime/v8/layout.h"

#include "binary/elf.h"
#include "binary/symtab.h"

/* What each version doesn't publish, or publishes wrongly. */
static const struct pl_v8_layout versions[] = {
    {11, 3, /* Node 20 */
     .kind.regexp = 3, .bytecode_positions = 32, .code_data = 16, .code_positions = 24, .code_start = 40,
     .code_flags = 48, .code_size = 56, .regexp_data = 24, .scope_flags = 12, .scope_variables = 32, .module_scope = 3,
     .baseline_vector = -40},
    {12, 4, /* Node 22 */
     .kind.regexp = 3, .bytecode_positions = 24, .code_data = 8, .code_positions = 16, .regexp_data = 24,
     .scope_flags = 12, .scope_variables = 32, .module_scope = 3, .interpreted_vector = -48, .baseline_vector = -48},
    {13, 6, /* Node 24 */
     .needs_checkpoints = true, .kind.regexp = 3, .bytecode_positions = 24, .code_data = 8, .code_positions = 16,
     .scope_flags = 8, .scope_start = 32, .scope_variables = 48, .module_scope = 5, .calls_count = 4,
     .interpreted_vector = -48, .baseline_vector = -48},
    {14, 6, /* Node 26 */
     .kind.regexp = 4, .bytecode_positions = 24, .code_data = 8, .code_positions = 16, .scope_flags = 8,
     .scope_start = 32, .scope_variables = 48, .module_scope = 5, .calls_count = 4, .position_flag_bits = 2,
     .interpreted_vector = -48, .baseline_vector = -48},
};

#define FIELD(name) offsetof(struct pl_v8_layout, name)

/* The first name that the file has counts. */
static const struct constant {
    size_t field;
    const char *names[3];
    bool is_optional;
} constants[] = {
    {FIELD(type.map), {"v8dbg_type_Map__MAP_TYPE"}},
    {FIELD(type.shared), {"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {FIELD(type.scope), {"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {FIELD(type.script), {"v8dbg_type_Script__SCRIPT_TYPE"}},
    {FIELD(type.debug_info), {"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE"}},
    {FIELD(type.bytecode), {"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {FIELD(type.interpreter_data), {"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {FIELD(type.code), {"v8dbg_type_Code__CODE_TYPE"}},
    {FIELD(type.stream), {"v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"}},
    {FIELD(type.shared_wrapper), {"v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"}, true},
    {FIELD(kind.baseline), {"v8dbg_CodeKindBaseline"}},
    {FIELD(frame.regexp), {"v8dbg_frametype_IrregexpFrame"}},
    {FIELD(frame.wasm), {"v8dbg_frametype_WasmFrame"}, true},
    {FIELD(map_type), {"v8dbg_class_Map__instance_type__uint16_t"}},
    {FIELD(function_shared), {"v8dbg_class_JSFunction__shared__SharedFunctionInfo"}},
    {FIELD(shared_name),
     {"v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
      "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Object"}},
    {FIELD(shared_script),
     {"v8dbg_class_SharedFunctionInfo__script__Tagged_HeapObject_",
      "v8dbg_class_SharedFunctionInfo__script_or_debug_info__HeapObject"}},
    {FIELD(bytecode_data), {"v8dbg_class_BytecodeArray__data__uintptr_t"}},
    {FIELD(stream_instructions), {"v8dbg_class_InstructionStream__instruction_start__uintptr_t"}},
    {FIELD(code_start), {"v8dbg_class_Code__instruction_start__Address"}},
    {FIELD(code_flags), {"v8dbg_class_Code__flags__uint32_t"}},
    {FIELD(code_size), {"v8dbg_class_Code__instruction_size__int"}},
    {FIELD(deopt_literals), {"v8dbg_DeoptimizationDataLiteralArrayIndex"}},
    {FIELD(deopt_shared),
     {"v8dbg_DeoptimizationDataWrappedSharedFunctionInfoIndex", "v8dbg_DeoptimizationDataSharedFunctionInfoIndex"}},
    {FIELD(deopt_inlinings), {"v8dbg_DeoptimizationDataInliningPositionsIndex"}},
    {FIELD(regexp_source), {"v8dbg_class_RegExpData__source__Tagged_String_", "v8dbg_class_JSRegExp__source__Object"}},
};

/* 0 if there is none. */
static uint32_t exported(const struct pl_elf *elf, const char *name)
{
    uint64_t elf_addr = pl_symtab_find_export(elf, name).elf_addr;
    return elf_addr ? (uint32_t)pl_bytes_uint_at(pl_elf_bytes_from(elf, elf_addr), 0, sizeof(uint32_t)) : 0;
}

bool pl_v8_layout_is_published(const struct pl_elf *elf)
{
    return exported(elf, "v8dbg_TaggedSize");
}

bool pl_v8_layout_load(const struct pl_elf *elf, struct pl_v8_layout *out)
{
    *out = (struct pl_v8_layout){.major = exported(elf, "_ZN2v88internal7Version6major_E"),
                                 .minor = exported(elf, "_ZN2v88internal7Version6minor_E")};
    for (size_t i = 0; i < PL_COUNT(versions); i++) {
        if (versions[i].major == out->major && versions[i].minor == out->minor)
            *out = versions[i];
    }
    bool is_known = out->code_data && exported(elf, "v8dbg_TaggedSize") == PL_V8_WORD;
    for (size_t i = 0; i < PL_COUNT(constants); i++) {
        uint32_t *field = (uint32_t *)((char *)out + constants[i].field);
        for (size_t n = 0; !*field && n < PL_COUNT(constants[i].names) && constants[i].names[n]; n++)
            *field = exported(elf, constants[i].names[n]);
        is_known &= *field || constants[i].is_optional;
    }
    return is_known;
}
