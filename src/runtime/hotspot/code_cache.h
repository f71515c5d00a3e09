/* The JVM's generated code, as blobs: compiled methods, the interpreter and stubs.
 *
 * A blob is copied whole when it is first met, so it serves the samples that arrive after it has been freed, or after
 * the process has ended. Since its place may be given to another, it is looked at again now and then. */
#pragma once

#include "runtime/hotspot/lookahead.h"
#include "runtime/hotspot/vm.h"

enum pl_blob_kind {
    PL_BLOB_COMPILED,
    PL_BLOB_NATIVE, /* What calls a native method. */
    PL_BLOB_INTERPRETER,
    PL_BLOB_ADAPTER, /* It moves arguments, and jumps on. */
    PL_BLOB_DISPATCH,
    PL_BLOB_STUB,
};

/* What has been worked out for one address. Offsets here and below are from the start of the blob. */
struct pl_spot {
    uint32_t key; /* Twice the offset, and 1 more if the thread was interrupted there. */
    uint32_t first_site, site_count;
    struct pl_frame_exit exit;
    uint8_t stage, return_register, sender_register; /* The interpreter's. */
    bool is_estimate;
};

struct pl_blob_position {
    uint32_t offset, scope;
};

struct pl_blob {
    uint64_t start;
    struct pl_buffer copy;
    enum pl_blob_kind kind;
    struct pl_jvm_label name;
    uint32_t frame_size;           /* In bytes, with the return address; 0 if it has no fixed one. */
    uint64_t seen_ns, collections; /* When it was last seen to be there. */

    /* A method's. */
    uint64_t method;
    uint32_t entry, complete, stubs, deopt_handlers[2];
    uint32_t original_pc_at; /* In the frame: where a deoptimized one keeps its real return address. */
    PL_VEC(struct pl_blob_position) positions;
    struct pl_buffer scopes, metadata;
    bool has_only_safepoints;

    PL_TABLE(struct pl_spot) spots;
    pl_ids sites; /* The spots', innermost first. */
};

struct pl_code_heap {
    uint64_t start, end, map;
    unsigned shift;
};

struct pl_blob_entry {
    uint64_t start;
    struct pl_blob *blob;
};

/* A zeroed one is empty. */
struct pl_code_cache {
    PL_VEC(struct pl_code_heap) heaps;
    PL_VEC(struct pl_blob_entry) blobs; /* Sorted, and without overlaps. */
    PL_VEC(struct pl_blob *) retired;
    size_t size;
    struct pl_buffer header;
};

/* Fails until the JVM has set it up. */
bool pl_code_cache_locate(struct pl_code_cache *cache, const struct pl_jvm *vm);
void pl_code_cache_fini(struct pl_code_cache *cache);

const struct pl_code_heap *pl_code_cache_heap(const struct pl_code_cache *cache, uint64_t proc_addr); /* Or NULL. */

/* The blob that holds the address, or NULL. With `doubts`, it is looked at again however lately that was done. */
struct pl_blob *pl_code_cache_find(struct pl_code_cache *cache, const struct pl_jvm *vm, uint64_t proc_addr,
                                   bool doubts);
/* Frees blobs that were replaced, and all if they take too much room. Until then, every one found stays valid. */
void pl_code_cache_tidy(struct pl_code_cache *cache);

/* Some stubs are added to a blob after it is in use. This copies anew what lies around `offset`. */
void pl_blob_refresh(struct pl_blob *blob, const struct pl_jvm *vm, uint32_t offset);
/* The first position at or after `offset`, or NULL. */
const struct pl_blob_position *pl_blob_position_from(const struct pl_blob *blob, uint32_t offset);

static inline const struct pl_blob_position *pl_blob_position_at(const struct pl_blob *blob, uint32_t offset)
{
    const struct pl_blob_position *position = pl_blob_position_from(blob, offset);
    return position && position->offset == offset ? position : NULL;
}
