#include "runtime/hotspot/spots.h"

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/scopes.h"

enum {
    STUB_LIMIT = 4096,
    INLINING_DEPTH_LIMIT = 256,
};

/* StubCodeDesc, which isn't in the published tables. */
struct stub_description {
    uint64_t next, group, name, start, end;
};

void pl_jvm_code_fini(struct pl_jvm_code *code)
{
    pl_code_cache_fini(&code->cache);
    pl_jvm_methods_fini(&code->methods);
    free(code->stubs.items);
    free(code->codelets.items);
}

static void read_stubs(struct pl_jvm_code *code)
{
    const struct pl_jvm *vm = &code->vm;
    uint64_t next = vm->library->stub_list ? pl_jvm_pointer(vm, vm->library->stub_list + vm->host->bias) : 0;
    if (!next || next == code->newest_stub)
        return;
    code->newest_stub = next;
    code->stubs.count = 0;
    struct stub_description stub;
    for (unsigned i = 0; i < STUB_LIMIT && pl_memory_read(&vm->host->memory, next, &stub, sizeof(stub)) == sizeof(stub);
         i++, next = stub.next)
        PL_VEC_PUSH(&code->stubs, (struct pl_jvm_stub){stub.start, stub.end, stub.name});
}

static struct pl_jvm_label name_of_stub(struct pl_jvm_code *code, const struct pl_blob *blob, uint32_t offset)
{
    if (blob->kind == PL_BLOB_DISPATCH)
        return (struct pl_jvm_label){"virtual call stub"};
    if (blob->kind == PL_BLOB_ADAPTER)
        return (struct pl_jvm_label){"call adapter"};
    read_stubs(code);
    uint64_t proc_addr = blob->start + offset;
    for (size_t i = 0; i < code->stubs.count; i++) {
        const struct pl_jvm_stub *stub = &code->stubs.items[i];
        if (stub->start < blob->start || proc_addr < stub->start || proc_addr >= stub->end)
            continue;
        struct pl_jvm_label name = pl_jvm_label_at(&code->vm, stub->name_addr);
        return *name.text ? name : blob->name;
    }
    return blob->name;
}

static void describe_stub(struct pl_jvm_code *code, struct pl_blob *blob, uint32_t offset, struct pl_spot *spot)
{
    pl_blob_refresh(blob, &code->vm, offset);
    PL_VEC_PUSH(&blob->sites, pl_jvm_stub_site(&code->vm, name_of_stub(code, blob, offset).text));
    spot->exit = pl_lookahead_to_return(pl_buffer_bytes(&blob->copy), offset);
}

/* Glue gets frames of its own, so that it can be folded away without what was inlined into it. */
static void add_sites(struct pl_jvm_code *code, struct pl_blob *blob, const struct pl_scope *scopes, size_t count)
{
    uint32_t outermost_first[INLINING_DEPTH_LIMIT];
    size_t frames = 0;
    for (bool is_open = false; count--;) {
        struct pl_jvm_method *method = pl_jvm_method_at(&code->methods, &code->vm, scopes[count].method);
        if (!method)
            return;
        uint32_t inlined_into = is_open && !method->is_glue ? outermost_first[--frames] : 0;
        outermost_first[frames++] = pl_jvm_method_site(method, &code->vm, scopes[count].bci, inlined_into);
        is_open = !method->is_glue;
    }
    while (frames)
        PL_VEC_PUSH(&blob->sites, outermost_first[--frames]);
}

static void describe_method(struct pl_jvm_code *code, struct pl_blob *blob, uint32_t offset, bool is_interrupted,
                            struct pl_spot *spot)
{
    bool is_bare =
        is_interrupted && (offset <= blob->entry || (blob->kind == PL_BLOB_COMPILED && offset >= blob->stubs));
    if (is_bare || blob->frame_size < sizeof(struct pl_frame_record))
        spot->exit = (struct pl_frame_exit){{PL_REG_SP, 0}, {PL_REG_NONE, 0}};
    else
        spot->exit = pl_lookahead_in_method(pl_buffer_bytes(&blob->copy), offset, blob->complete, blob->frame_size);

    const struct pl_blob_position *position =
        is_bare || offset < blob->complete ? NULL
                                           : pl_scopes_position(blob, offset, is_interrupted, &spot->is_estimate);
    struct pl_scope scopes[INLINING_DEPTH_LIMIT] = {{blob->method}};
    add_sites(code, blob, scopes, position ? pl_scopes_read(&code->vm, blob, position, scopes, PL_COUNT(scopes)) : 1);
}

struct pl_spot pl_spot_at(struct pl_jvm_code *code, struct pl_blob *blob, uint32_t offset, bool is_interrupted)
{
    struct pl_spot spot = {.key = offset * 2 + is_interrupted, .first_site = (uint32_t)blob->sites.count};
    uint32_t id = PL_TABLE_FIND(&blob->spots, &spot.key, sizeof(spot.key));
    if (id != PL_NO_ID)
        return blob->spots.items[id];
    if (blob->kind == PL_BLOB_INTERPRETER)
        pl_interpreter_describe(code, blob, offset, &spot);
    else if (blob->kind <= PL_BLOB_NATIVE)
        describe_method(code, blob, offset, is_interrupted, &spot);
    else
        describe_stub(code, blob, offset, &spot);
    spot.site_count = (uint32_t)blob->sites.count - spot.first_site;
    if ((spot.site_count && !code->methods.gave_stand_in) || blob->kind == PL_BLOB_INTERPRETER)
        PL_TABLE_INTERN_KEY(&blob->spots, spot, sizeof(spot.key));
    return spot;
}
