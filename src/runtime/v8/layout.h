/* Where V8 keeps what a profiler needs. Node publishes most of it in its v8dbg_* constants; the rest is in a table of
 * versions. Offsets are from an object's start, which is one less than a pointer to it. */
#pragma once

#include "base/bytes.h"

struct pl_elf;

/* The same in every known version. */
enum {
    PL_V8_WORD = 8,
    PL_V8_ARRAY_LENGTH = 8,
    PL_V8_ARRAY_DATA = 16,
    PL_V8_WRAPPED = 8, /* In any object that only stands for another. */
    PL_V8_SHARED_DATA = 8,
    PL_V8_VECTOR_SHARED = 24,
    PL_V8_STREAM_CODE = 8,
    PL_V8_CODE_ALIGNMENT = 32,

    /* From the frame pointer. */
    PL_V8_FRAME_MARKER = -8, /* In a function's frame, its context. */
    PL_V8_FRAME_FUNCTION = -16,
    PL_V8_FRAME_BYTECODE = -32,
    PL_V8_FRAME_BYTECODE_OFFSET = -40,
    PL_V8_FRAME_REGEXP = 32,
};

struct pl_v8_layout {
    uint32_t major, minor;

    struct {
        uint32_t map, shared, scope, script, debug_info, bytecode, interpreter_data, code, stream, shared_wrapper;
    } type;
    struct {
        uint32_t baseline, regexp;
    } kind;
    struct {
        uint32_t regexp, wasm;
    } frame;

    uint32_t map_type, function_shared, shared_name, shared_script;
    uint32_t bytecode_positions, bytecode_data;
    uint32_t stream_instructions, code_data, code_positions, code_start, code_flags, code_size;
    uint32_t deopt_literals, deopt_shared, deopt_inlinings; /* These are indexes. */
    uint32_t regexp_source, regexp_data;                    /* The second is 0 if the frame holds the data itself. */
    uint32_t scope_flags, scope_start, scope_variables;     /* The second is 0 if the position follows the names. */
    uint32_t module_scope;                                  /* The type, in a scope's flags. */
    uint32_t position_flag_bits;                            /* In a table's code offsets; 0 if they are signed. */
    uint32_t calls_count;                                   /* In the header of a table of calls. */
    bool needs_checkpoints;                                 /* See checkpoints.h. */
    int32_t interpreted_vector, baseline_vector;            /* From the frame pointer; 0 if frames have none. */
};

/* Whether the file holds Node's V8. */
bool pl_v8_layout_is_published(const struct pl_elf *elf);

/* Returns false if the version, which is set in any case, or its build is unknown. */
bool pl_v8_layout_load(const struct pl_elf *elf, struct pl_v8_layout *out);

#define PL_V8_KNOWN_NODES "20, 22, 24 and 26"
