/* Where HotSpot keeps what we read, from the tables that it publishes for debuggers (runtime/vmStructs.cpp). */
#pragma once

#include "runtime/runtime.h"

/* Offsets of fields, sizes of types, and, for those that end in `_addr`, where a static field is in the process. */
struct pl_jvm_layout {
    uint64_t version_addr, heaps_addr, interpreter_addr, call_stub_return_addr, flags_addr, flag_count_addr;
    uint64_t java_heap_addr, collections;
    uint64_t array_length, array_data;
    uint64_t heap_memory, heap_map, heap_shift, space_start, space_end, block_used, block_size;
    uint64_t blob_name, blob_size, blob_frame_size, blob_frame_complete, blob_oop_maps, oop_map_count;
    uint64_t nmethod_size, method, compile_id, original_pc, stubs, pcs;
    uint64_t pc_size, pc_offset, pc_scope;
    uint64_t queue_buffer, queue_end, codelet_size, codelet_description, codelet_header_size;
    uint64_t const_method, const_method_size, constants, method_words, method_flags, code_size, name_index;
    uint64_t pool_size, pool_holder, pool_length, source_index, class_name, symbol_length, symbol_body;
    uint64_t flag_size, flag_name, flag_value, flag_origin;

    /* Up to JDK 22, a compiled method is one block, and points into itself. */
    uint64_t code_begin, verified_entry, deopt_begin, deopt_mh_begin, scopes_begin, metadata, dependencies;
    /* Then it holds offsets, and its tables lie apart. */
    uint64_t code_offset, verified_offset, deopt_offset, deopt_mh_offset, scopes_offset;
    uint64_t immutable_data, immutable_size, mutable_data, mutable_size, relocation_size;

    unsigned version; /* As in JDK 21. */
    bool is_split;
};

enum pl_jvm_verdict {
    PL_JVM_KNOWN,
    PL_JVM_UNREADABLE, /* Or it hasn't filled its tables yet. */
    PL_JVM_UNKNOWN,    /* `version` is set if it could be had. */
};

enum pl_jvm_verdict pl_jvm_layout_read(const struct pl_runtime_host *host, struct pl_jvm_layout *layout);
/* For a layout that has been filled in: whether its version is one that we can read, and nothing is missing. */
bool pl_jvm_layout_settle(struct pl_jvm_layout *layout);
