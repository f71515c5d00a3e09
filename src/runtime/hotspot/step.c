#include "runtime/hotspot/step.h"

enum {
    FRAME_SIZE_LIMIT = 2 << 20
};

uint64_t pl_jvm_step_word(struct pl_jvm_step *step, uint64_t proc_addr)
{
    uint64_t value;
    if (proc_addr - step->frame.sp > FRAME_SIZE_LIMIT)
        return 0;
    if (pl_walk_read(step->walk, proc_addr, &value))
        return value;
    step->missed_memory = true;
    return 0;
}

uint64_t pl_jvm_step_register(struct pl_jvm_step *step, unsigned reg)
{
    uint64_t value;
    return pl_walk_register(step->walk, reg, &value) ? value : 0;
}

void pl_jvm_step_emit(struct pl_jvm_step *step, struct pl_spot spot)
{
    for (uint32_t i = 0; i < spot.site_count; i++)
        pl_walk_emit(step->walk, pl_site_frame(step->blob->sites.items[spot.first_site + i]));
    if (!spot.site_count)
        pl_walk_emit(step->walk, pl_site_frame(pl_jvm_stub_site(&step->code->vm, PL_JVM_UNKNOWN_METHOD)));
    step->missed_name |= !spot.site_count;
    step->is_estimate |= spot.is_estimate;
}

uint32_t pl_jvm_step_offset(struct pl_jvm_step *step, const struct pl_blob *blob, struct pl_jvm_frame frame)
{
    uint64_t offset = frame.pc - blob->start;
    if (blob->kind != PL_BLOB_COMPILED || (offset != blob->deopt_handlers[0] && offset != blob->deopt_handlers[1]))
        return (uint32_t)offset;
    uint64_t original = pl_jvm_step_word(step, frame.sp + blob->original_pc_at) - blob->start;
    return (uint32_t)(original < blob->copy.size ? original : offset);
}

bool pl_jvm_is_return_barrier(struct pl_jvm_code *code, uint64_t pc)
{
    if (!code->return_barrier && code->vm.library->return_barrier)
        code->return_barrier = pl_jvm_pointer(&code->vm, code->vm.library->return_barrier + code->vm.host->bias);
    return pc == code->return_barrier;
}

static bool returns_to(struct pl_jvm_code *code, const struct pl_blob *blob, uint64_t pc)
{
    uint32_t offset = (uint32_t)(pc - blob->start);
    int64_t distance;
    if (blob->kind == PL_BLOB_INTERPRETER || /* It pushes return addresses itself. */
        pl_arch_call_before(pl_bytes_take(pl_buffer_bytes(&blob->copy), offset), &distance) != PL_CALL_NONE)
        return true;
    if (blob->kind == PL_BLOB_COMPILED) /* A thread that a poll has stopped returns to the poll. */
        return offset == blob->deopt_handlers[0] || offset == blob->deopt_handlers[1] ||
               pl_blob_position_at(blob, offset);
    /* Frames are rebuilt under one of its own addresses. */
    return pl_jvm_is_return_barrier(code, pc) || (blob->kind == PL_BLOB_STUB && blob->frame_size);
}

/* The blob, if `pc` can be a return address in it. */
static struct pl_blob *blob_returned_to(struct pl_jvm_code *code, uint64_t pc)
{
    if (!pl_code_cache_heap(&code->cache, pc))
        return NULL;
    for (int doubts = 0; doubts < 2; doubts++) {
        struct pl_blob *blob = pl_code_cache_find(&code->cache, &code->vm, pc, doubts);
        if (!blob || returns_to(code, blob, pc))
            return blob;
    }
    return NULL;
}

static bool is_in_order(struct pl_jvm_step *step, const struct pl_blob *blob, struct pl_jvm_frame frame)
{
    struct pl_jvm_code *code = step->code;
    if (blob->kind == PL_BLOB_INTERPRETER)
        return frame.fp >= frame.sp &&
               pl_jvm_method_at(&code->methods, &code->vm, pl_jvm_step_word(step, frame.fp - PL_JVM_SLOT_METHOD));
    if (blob->kind > PL_BLOB_NATIVE)
        return frame.pc != code->call_stub_return || frame.fp - frame.sp <= FRAME_SIZE_LIMIT;
    if (blob_returned_to(code, pl_jvm_step_word(step, frame.sp + blob->frame_size - 8)))
        return true;
    /* It may have pushed something for this call. */
    struct pl_stack_place slot =
        pl_lookahead_in_method(pl_buffer_bytes(&blob->copy), (uint32_t)(frame.pc - blob->start), blob->complete,
                               blob->frame_size)
            .return_address;
    return slot.base == PL_REG_SP && blob_returned_to(code, pl_jvm_step_word(step, frame.sp + (uint64_t)slot.offset));
}

static bool leave(struct pl_jvm_step *step, struct pl_jvm_frame caller, bool is_whole)
{
    if (caller.sp - step->frame.sp > FRAME_SIZE_LIMIT || caller.sp % 8)
        return false;
    const struct pl_blob *blob = blob_returned_to(step->code, caller.pc);
    if (!blob || (!is_whole && !is_in_order(step, blob, caller)))
        return false;
    pl_walk_move(step->walk, caller.pc, caller.sp, caller.fp);
    return true;
}

bool pl_jvm_leave_for(struct pl_jvm_step *step, struct pl_jvm_frame caller)
{
    return leave(step, caller, false);
}

bool pl_jvm_leave_whole(struct pl_jvm_step *step, struct pl_jvm_frame caller)
{
    return leave(step, caller, true);
}

struct pl_jvm_frame pl_jvm_caller_at(struct pl_jvm_step *step, uint64_t slot)
{
    return (struct pl_jvm_frame){pl_jvm_step_word(step, slot), slot + 8, pl_jvm_step_word(step, slot - 8)};
}

static uint64_t address_of(const struct pl_jvm_step *step, struct pl_stack_place place)
{
    return (place.base == PL_REG_SP ? step->frame.sp : step->frame.fp) + (uint64_t)(int64_t)place.offset;
}

bool pl_jvm_leave_by(struct pl_jvm_step *step, struct pl_frame_exit exit)
{
    if (exit.return_address.base == PL_REG_NONE)
        return false;
    uint64_t slot = address_of(step, exit.return_address);
    struct pl_jvm_frame caller = {pl_jvm_step_word(step, slot), slot + 8, step->frame.fp};
    if (exit.saved_fp.base != PL_REG_NONE)
        caller.fp = pl_jvm_step_word(step, address_of(step, exit.saved_fp));
    /* Native code calls stubs too: to enter Java above all. */
    if (step->blob->kind == PL_BLOB_STUB && !step->blob->frame_size && pl_walk_follows_call(step->walk, caller.pc)) {
        pl_walk_move(step->walk, caller.pc, caller.sp, caller.fp);
        return true;
    }
    return pl_jvm_leave_for(step, caller);
}
