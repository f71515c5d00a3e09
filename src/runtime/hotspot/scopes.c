#include "runtime/hotspot/scopes.h"

enum {
    SEARCH_STEP_LIMIT = 4096,
    TRAP_STEP_LIMIT = 64,
};

static struct pl_instruction instruction_at(const struct pl_blob *blob, uint32_t offset)
{
    return pl_arch_instruction(pl_bytes_skip(pl_buffer_bytes(&blob->copy), offset));
}

/* The safepoint that the fewest instructions lead to. The next in memory is often another method's: the JIT moves rare
 * paths to the end, and puts a loop's poll above its body. */
static const struct pl_blob_position *nearest_ahead(const struct pl_blob *blob, uint32_t offset)
{
    PL_TABLE(uint32_t) reached = {0};
    PL_TABLE_INTERN(&reached, offset);
    const struct pl_blob_position *found = NULL;
    for (size_t i = 0; i < reached.count && i < SEARCH_STEP_LIMIT; i++) {
        uint32_t at = reached.items[i];
        struct pl_instruction next = instruction_at(blob, at);
        /* The thread may have just returned from a call, whose position is at its end. */
        found = pl_blob_position_at(blob, at);
        if (found || next.kind == PL_INSTRUCTION_RETURN)
            break;
        if (!pl_instruction_ends_block(next))
            PL_TABLE_INTERN(&reached, at + next.size);
        if (next.kind == PL_INSTRUCTION_JUMP || next.kind == PL_INSTRUCTION_BRANCH)
            PL_TABLE_INTERN(&reached, at + next.size + (uint32_t)next.amount);
    }
    PL_TABLE_FINI(&reached);
    return found;
}

/* The call that code runs straight into. */
static const struct pl_blob_position *trap_at(const struct pl_blob *blob, uint32_t offset)
{
    for (unsigned i = 0; i < TRAP_STEP_LIMIT; i++) {
        struct pl_instruction next = instruction_at(blob, offset);
        offset += next.size + (next.kind == PL_INSTRUCTION_JUMP ? (uint32_t)next.amount : 0);
        if (next.kind == PL_INSTRUCTION_CALL)
            return pl_blob_position_at(blob, offset);
        if (next.kind == PL_INSTRUCTION_BRANCH || (pl_instruction_ends_block(next) && next.kind != PL_INSTRUCTION_JUMP))
            break;
    }
    return NULL;
}

/* A stub such as arraycopy is called without a safepoint. But its arguments are checked first, and the last of those
 * checks leads to one. */
static const struct pl_blob_position *check_before(const struct pl_blob *blob, uint32_t offset)
{
    size_t rank = PL_VEC_RANK(&blob->positions, offset, offset);
    const struct pl_blob_position *found = NULL;
    uint32_t at = rank ? blob->positions.items[rank - 1].offset : blob->entry;
    for (unsigned i = 0; at < offset && i < SEARCH_STEP_LIMIT; i++) {
        struct pl_instruction next = instruction_at(blob, at);
        at += next.size;
        const struct pl_blob_position *trap =
            next.kind == PL_INSTRUCTION_BRANCH ? trap_at(blob, at + (uint32_t)next.amount) : NULL;
        found = trap ? trap : pl_instruction_ends_block(next) ? NULL : found;
    }
    return at == offset ? found : NULL;
}

/* The optimizing compiler notes no position for a method's way out. The next one in memory is then that of whatever
 * it has put after the return: often an inlined method on a rare path. */
static bool returns_before(const struct pl_blob *blob, uint32_t offset, const struct pl_blob_position *position)
{
    for (unsigned i = 0; offset < position->offset && i < SEARCH_STEP_LIMIT; i++) {
        struct pl_instruction next = instruction_at(blob, offset);
        offset += next.size;
        if (pl_instruction_ends_block(next))
            return next.kind == PL_INSTRUCTION_RETURN && offset < position->offset;
    }
    return false;
}

const struct pl_blob_position *pl_scopes_position(const struct pl_blob *blob, uint32_t offset, bool is_interrupted,
                                                  bool *is_estimate)
{
    /* A position covers the instructions that end at or before it. A timer's interrupt comes just after the
     * instruction that took the time, so that is the one to go by, as for a return address. */
    const struct pl_blob_position *next = pl_blob_position_from(blob, offset);
    if (blob->kind != PL_BLOB_COMPILED || (next && next->offset == offset))
        return next;
    if (!blob->has_only_safepoints)
        return next && is_interrupted && returns_before(blob, offset, next) ? NULL : next;
    *is_estimate = true;
    const struct pl_blob_position *check = is_interrupted ? NULL : check_before(blob, offset);
    return check ? check : nearest_ahead(blob, offset);
}

/* Each is the offset of the one that it was inlined into, an index into the metadata, and a bci (code/scopeDesc.cpp).
 */
size_t pl_scopes_read(const struct pl_jvm *vm, const struct pl_blob *blob, const struct pl_blob_position *position,
                      struct pl_scope *scopes, size_t capacity)
{
    size_t count = 0;
    for (uint32_t at = position->scope; at; count++) {
        struct pl_cursor in = pl_cursor_over(pl_bytes_skip(pl_buffer_bytes(&blob->scopes), at));
        at = pl_jvm_unpack(vm, &in);
        uint64_t index = pl_jvm_unpack(vm, &in) - 1;
        struct pl_scope scope = {pl_bytes_uint_at(pl_buffer_bytes(&blob->metadata), index * 8, 8)};
        scope.bci = pl_jvm_unpack(vm, &in) - 1;
        if (in.failed || count == capacity)
            return 0;
        scopes[count] = scope;
    }
    return count;
}
