#include "runtime/hotspot/code_cache.h"

#include "base/clock.h"

/* To be freed, a method must be off every stack while the collector or the sweeper goes round; and another must then
 * be compiled. Should that take less than this, return addresses that fit no call still give it away. */
#define TRUST_NS (20 * PL_MS)

enum {
    HEAP_LIMIT = 8,
    FREE_SEGMENT = 0xff,
    MAP_WINDOW = 1024,
    MAP_WINDOW_LIMIT = 256,
    FRAME_WORDS_LIMIT = 1 << 20,
    RETIRED_LIMIT = 256, /* In one walk. */
    SIZE_LIMIT = 96 << 20,
};

bool pl_code_cache_locate(struct pl_code_cache *cache, const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    /* The call stub is made once all the heaps are there. */
    if (!pl_jvm_pointer(vm, layout->call_stub_return_addr))
        return false;
    uint64_t array = pl_jvm_pointer(vm, layout->heaps_addr), items = pl_jvm_pointer(vm, array + layout->array_data);
    uint64_t count = pl_jvm_uint(vm, array + layout->array_length, 4);
    cache->heaps.count = 0;
    for (uint64_t i = 0; i < count && i < HEAP_LIMIT; i++) {
        uint64_t heap = pl_jvm_pointer(vm, items + i * 8);
        PL_VEC_PUSH(&cache->heaps, (struct pl_code_heap){
                                       .start = pl_jvm_pointer(vm, heap + layout->heap_memory + layout->space_start),
                                       .end = pl_jvm_pointer(vm, heap + layout->heap_memory + layout->space_end),
                                       .map = pl_jvm_pointer(vm, heap + layout->heap_map + layout->space_start),
                                       .shift = pl_jvm_uint(vm, heap + layout->heap_shift, 4) & 31,
                                   });
    }
    return cache->heaps.count;
}

static void free_blob(struct pl_blob *blob)
{
    pl_buffer_fini(&blob->copy);
    pl_buffer_fini(&blob->scopes);
    pl_buffer_fini(&blob->metadata);
    free(blob->positions.items);
    PL_TABLE_FINI(&blob->spots);
    pl_ids_fini(&blob->sites);
    free(blob);
}

static size_t size_of(const struct pl_blob *blob)
{
    return sizeof(*blob) + blob->copy.size + blob->scopes.size + blob->metadata.size +
           blob->positions.count * sizeof(*blob->positions.items);
}

static void free_blobs(struct pl_code_cache *cache, bool all)
{
    while (cache->retired.count)
        free_blob(cache->retired.items[--cache->retired.count]);
    while (all && cache->blobs.count)
        free_blob(cache->blobs.items[--cache->blobs.count].blob);
    cache->size = all ? 0 : cache->size;
}

void pl_code_cache_tidy(struct pl_code_cache *cache)
{
    free_blobs(cache, cache->size > SIZE_LIMIT);
}

void pl_code_cache_fini(struct pl_code_cache *cache)
{
    free_blobs(cache, true);
    free(cache->heaps.items);
    free(cache->blobs.items);
    free(cache->retired.items);
    pl_buffer_fini(&cache->header);
}

const struct pl_code_heap *pl_code_cache_heap(const struct pl_code_cache *cache, uint64_t proc_addr)
{
    for (size_t i = 0; i < cache->heaps.count; i++) {
        if (proc_addr >= cache->heaps.items[i].start && proc_addr < cache->heaps.items[i].end)
            return &cache->heaps.items[i];
    }
    return NULL;
}

/* A heap's map has a byte for each segment, which says how far to go back towards its block's first
 * (memory/heap.cpp). Returns 0 if the segment is free. */
static uint64_t block_of(const struct pl_code_heap *heap, const struct pl_jvm *vm, uint64_t proc_addr)
{
    uint64_t segment = (proc_addr - heap->start) >> heap->shift;
    for (unsigned i = 0; i < MAP_WINDOW_LIMIT; i++) {
        uint8_t map[MAP_WINDOW];
        uint64_t first = segment - PL_MIN(segment, (uint64_t)MAP_WINDOW - 1), size = segment - first + 1;
        if (pl_memory_read(&vm->host->memory, heap->map + first, map, size) != size)
            return 0;
        while (segment >= first) {
            uint8_t hop = map[segment - first];
            if (!hop)
                return heap->start + (segment << heap->shift);
            if (hop == FREE_SEGMENT || hop > segment)
                return 0;
            segment -= hop;
        }
    }
    return 0;
}

static uint64_t field(const struct pl_blob *blob, uint64_t offset, size_t width)
{
    return pl_bytes_uint_at(pl_buffer_bytes(&blob->copy), offset, width);
}

static uint32_t offset_of_pointer(const struct pl_blob *blob, uint64_t field_offset)
{
    return (uint32_t)(field(blob, field_offset, 8) - blob->start);
}

static struct pl_bytes between(struct pl_bytes bytes, uint64_t start, uint64_t end)
{
    return pl_bytes_skip(pl_bytes_take(bytes, end), start);
}

static void read_positions(struct pl_blob *blob, const struct pl_jvm *vm, struct pl_bytes table, uint32_t code)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    for (; table.size >= layout->pc_size; table = pl_bytes_skip(table, layout->pc_size)) {
        struct pl_blob_position position = {code + (uint32_t)pl_bytes_uint_at(table, layout->pc_offset, 4),
                                            (uint32_t)pl_bytes_uint_at(table, layout->pc_scope, 4)};
        if (position.scope && position.offset < blob->copy.size) /* The first and the last only mark the ends. */
            PL_VEC_PUSH(&blob->positions, position);
    }
    /* Each safepoint, and nothing else, has a map of the references in the frame. */
    uint64_t safepoints = pl_jvm_uint(vm, field(blob, layout->blob_oop_maps, 8) + layout->oop_map_count, 4);
    blob->has_only_safepoints = blob->positions.count <= safepoints;
}

static uint32_t read_joined_method(struct pl_blob *blob, const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    struct pl_bytes all = pl_buffer_bytes(&blob->copy);
    uint32_t code = offset_of_pointer(blob, layout->code_begin), scopes = offset_of_pointer(blob, layout->scopes_begin);
    uint64_t pcs = field(blob, layout->pcs, 4);
    blob->entry = offset_of_pointer(blob, layout->verified_entry);
    blob->deopt_handlers[0] = offset_of_pointer(blob, layout->deopt_begin);
    blob->deopt_handlers[1] = offset_of_pointer(blob, layout->deopt_mh_begin);
    pl_buffer_add(&blob->metadata, between(all, field(blob, layout->metadata, 4), scopes));
    pl_buffer_add(&blob->scopes, between(all, scopes, pcs));
    read_positions(blob, vm, between(all, pcs, field(blob, layout->dependencies, 4)), code);
    return code;
}

static uint32_t read_split_method(struct pl_blob *blob, const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint32_t code = (uint32_t)field(blob, layout->code_offset, 4);
    uint64_t relocations = field(blob, layout->relocation_size, 4), scopes = field(blob, layout->scopes_offset, 4);
    blob->entry = code + (uint32_t)field(blob, layout->verified_offset, 2);
    blob->deopt_handlers[0] = (uint32_t)field(blob, layout->deopt_offset, 4);
    blob->deopt_handlers[1] = (uint32_t)field(blob, layout->deopt_mh_offset, 4);
    pl_jvm_copy(vm, field(blob, layout->mutable_data, 8) + relocations,
                field(blob, layout->mutable_size, 4) - relocations, &blob->metadata);
    PL_AUTO_BUFFER tables = {0};
    pl_jvm_copy(vm, field(blob, layout->immutable_data, 8), field(blob, layout->immutable_size, 4), &tables);
    pl_buffer_add(&blob->scopes, pl_bytes_skip(pl_buffer_bytes(&tables), scopes));
    read_positions(blob, vm, between(pl_buffer_bytes(&tables), field(blob, layout->pcs, 4), scopes), code);
    return code;
}

static void read_method(struct pl_blob *blob, const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint32_t code = layout->is_split ? read_split_method(blob, vm) : read_joined_method(blob, vm);
    int16_t complete = (int16_t)field(blob, layout->blob_frame_complete, 2);
    blob->complete = complete > 0 ? code + (uint32_t)complete : 0;
    blob->method = field(blob, layout->method, 8);
    blob->stubs = (uint32_t)field(blob, layout->stubs, 4);
    blob->original_pc_at = (uint32_t)field(blob, layout->original_pc, 4);
}

static enum pl_blob_kind kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum pl_blob_kind kind;
    } kinds[] = {
        {"nmethod", PL_BLOB_COMPILED},
        {"native nmethod", PL_BLOB_NATIVE},
        {"Interpreter", PL_BLOB_INTERPRETER},
        {"I2C/C2I adapters", PL_BLOB_ADAPTER},
        {"MethodHandles adapters", PL_BLOB_ADAPTER},
        {"vtable chunks", PL_BLOB_DISPATCH},
        {"InlineCacheBuffer", PL_BLOB_DISPATCH},
    };
    for (size_t i = 0; i < PL_COUNT(kinds); i++) {
        if (!strcmp(name, kinds[i].name))
            return kinds[i].kind;
    }
    return PL_BLOB_STUB;
}

/* The header of the blob at `start`; empty if its block is free, or the process is gone. */
static struct pl_bytes header_at(struct pl_code_cache *cache, const struct pl_jvm *vm, uint64_t start)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    pl_jvm_copy(vm, start - layout->block_size, layout->block_size + layout->nmethod_size, &cache->header);
    struct pl_bytes block = pl_buffer_bytes(&cache->header);
    return pl_bytes_skip(block, pl_bytes_uint_at(block, layout->block_used, 1) == 1 ? layout->block_size : block.size);
}

static bool is_still_there(struct pl_code_cache *cache, const struct pl_jvm *vm, const struct pl_blob *blob)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    struct pl_bytes header = header_at(cache, vm, blob->start);
    return pl_bytes_uint_at(header, layout->blob_size, 4) == blob->copy.size &&
           pl_bytes_uint_at(header, layout->blob_name, 8) == field(blob, layout->blob_name, 8) &&
           (blob->kind > PL_BLOB_NATIVE ||
            pl_bytes_uint_at(header, layout->compile_id, 4) == field(blob, layout->compile_id, 4));
}

static struct pl_blob *read_blob(struct pl_code_cache *cache, const struct pl_jvm *vm, uint64_t proc_addr)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    const struct pl_code_heap *heap = pl_code_cache_heap(cache, proc_addr);
    uint64_t block = heap ? block_of(heap, vm, proc_addr) : 0, start = block + layout->block_size;
    uint64_t size = block ? pl_bytes_uint_at(header_at(cache, vm, start), layout->blob_size, 4) : 0;
    if (proc_addr - start >= size || start + size < start)
        return NULL;
    struct pl_blob *blob = PL_NEW(struct pl_blob);
    *blob = (struct pl_blob){.start = start, .seen_ns = vm->now_ns, .collections = vm->collections};
    pl_jvm_copy(vm, start, size, &blob->copy);
    blob->name = pl_jvm_label_at(vm, field(blob, layout->blob_name, 8));
    blob->kind = kind_of(blob->name.text);
    uint64_t words = field(blob, layout->blob_frame_size, 4);
    blob->frame_size = words < FRAME_WORDS_LIMIT ? (uint32_t)words * 8 : 0;
    if (blob->kind <= PL_BLOB_NATIVE)
        read_method(blob, vm);
    /* The compilers' scratch buffers never run, and soon make way for what does. */
    if (*blob->name.text && !strstr(blob->name.text, "Compile::") && is_still_there(cache, vm, blob))
        return blob;
    free_blob(blob);
    return NULL;
}

static void insert(struct pl_code_cache *cache, struct pl_blob *blob)
{
    size_t end = PL_VEC_RANK(&cache->blobs, start, blob->start + blob->copy.size - 1), first = end;
    for (; first; first--) {
        struct pl_blob *before = cache->blobs.items[first - 1].blob;
        if (before->start + before->copy.size <= blob->start)
            break;
        cache->size -= size_of(before);
        PL_VEC_PUSH(&cache->retired, before);
    }
    size_t after = cache->blobs.count - end;
    PL_VEC_RESERVE(&cache->blobs, first + 1 + after);
    memmove(cache->blobs.items + first + 1, cache->blobs.items + end, after * sizeof(*cache->blobs.items));
    cache->blobs.items[first] = (struct pl_blob_entry){blob->start, blob};
    cache->blobs.count = first + 1 + after;
    cache->size += size_of(blob);
}

static bool is_trusted(const struct pl_blob *blob, const struct pl_jvm *vm)
{
    return vm->sample_ns <= blob->seen_ns ||
           (vm->sample_ns < blob->seen_ns + TRUST_NS && blob->collections == vm->collections);
}

struct pl_blob *pl_code_cache_find(struct pl_code_cache *cache, const struct pl_jvm *vm, uint64_t proc_addr,
                                   bool doubts)
{
    size_t rank = PL_VEC_RANK(&cache->blobs, start, proc_addr);
    struct pl_blob *known = rank ? cache->blobs.items[rank - 1].blob : NULL;
    if (known && proc_addr - known->start >= known->copy.size)
        known = NULL;
    if (known && (known->seen_ns == vm->now_ns || (!doubts && is_trusted(known, vm))))
        return known;
    if (known && is_still_there(cache, vm, known)) {
        known->seen_ns = vm->now_ns;
        known->collections = vm->collections;
        return known;
    }
    struct pl_blob *fresh = cache->size <= 2 * (size_t)SIZE_LIMIT && cache->retired.count < RETIRED_LIMIT
                                ? read_blob(cache, vm, proc_addr)
                                : NULL;
    if (fresh)
        insert(cache, fresh);
    return fresh ? fresh : known; /* If nothing has taken its place, it is what ran. */
}

void pl_blob_refresh(struct pl_blob *blob, const struct pl_jvm *vm, uint32_t offset)
{
    enum {
        REACH = 2048
    };
    size_t first = PL_MAX((size_t)offset - PL_MIN(offset, (uint32_t)REACH), vm->layout.nmethod_size);
    size_t end = PL_MIN((size_t)offset + REACH, blob->copy.size);
    if (first < end)
        pl_memory_read(&vm->host->memory, blob->start + first, blob->copy.data + first, end - first);
}

const struct pl_blob_position *pl_blob_position_from(const struct pl_blob *blob, uint32_t offset)
{
    size_t rank = offset ? PL_VEC_RANK(&blob->positions, offset, offset - 1) : 0;
    return rank < blob->positions.count ? &blob->positions.items[rank] : NULL;
}
