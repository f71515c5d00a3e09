/* Compiled methods, and stubs. */
#include "runtime/hotspot/step.h"

enum {
    STUB_FRAME_SIZE_LIMIT = 4 << 10,
    ARGUMENTS_SIZE_LIMIT = 256 * 8 + 64,
    THAWED_SIZE_LIMIT = 16 << 10,
};

static const struct pl_frame_exit bare = {{PL_REG_SP, 0}, {PL_REG_NONE, 0}};
static const struct pl_frame_exit by_frame_pointer = {{PL_REG_FP, 8}, {PL_REG_FP, 0}};

static bool leave_by_size(struct pl_jvm_step *step)
{
    return step->blob->frame_size &&
           pl_jvm_leave_whole(step, pl_jvm_caller_at(step, step->frame.sp + step->blob->frame_size - 8));
}

/* An intrinsic may keep a word on the stack throughout its loops, as that of String.compareTo does. */
static bool leave_past_pushed_word(struct pl_jvm_step *step)
{
    return step->blob->frame_size && pl_jvm_leave_by(step, pl_frame_exit_of_size(step->blob->frame_size + 8));
}

bool pl_jvm_step_compiled(struct pl_jvm_step *step)
{
    struct pl_blob *blob = step->blob;
    uint32_t offset = pl_jvm_step_offset(step, blob, step->frame);
    bool is_interrupted = step->is_interrupted && offset == step->frame.pc - blob->start;
    struct pl_spot spot = pl_spot_at(step->code, blob, offset, is_interrupted);
    pl_jvm_step_emit(step, spot);
    if (is_interrupted)
        return pl_jvm_leave_by(step, spot.exit) || leave_by_size(step) || leave_past_pushed_word(step) ||
               pl_jvm_leave_by(step, bare);
    /* Around a collector's barrier, registers are saved below the frame. */
    bool has_pushed =
        spot.exit.return_address.base == PL_REG_SP && spot.exit.return_address.offset > (int32_t)blob->frame_size - 8;
    return (has_pushed && pl_jvm_leave_by(step, spot.exit)) || leave_by_size(step) ||
           (blob->kind == PL_BLOB_NATIVE && pl_jvm_leave_by(step, by_frame_pointer));
}

/* It takes the return address off the stack, and moves the stack pointer, which it leaves in a register. */
static bool leave_adapter(struct pl_jvm_step *step)
{
    uint64_t sp = step->frame.sp, kept = pl_jvm_step_register(step, PL_JVM_REG_SENDER);
    uint64_t top = pl_jvm_step_word(step, sp), aside = pl_jvm_step_register(step, PL_JVM_REG_RETURN);
    uint64_t sender = kept - sp <= ARGUMENTS_SIZE_LIMIT ? kept : 0;
    kept = kept - sp <= STUB_FRAME_SIZE_LIMIT ? kept : 0;
    const struct pl_jvm_frame callers[] = {
        {aside, sender},
        {top, sender},
        {top, sp + 8},
        {aside, sp},
        {pl_jvm_step_word(step, kept), kept + 8}, /* While it calls the JVM, to have its caller patched. */
    };
    for (size_t i = 0; i < PL_COUNT(callers); i++) {
        if (pl_jvm_leave_for(step, (struct pl_jvm_frame){callers[i].pc, callers[i].sp, step->frame.fp}))
            return true;
    }
    return false;
}

/* Where the call before `pc` leads, if its code says so; or 0. */
static uint64_t callee_before(struct pl_jvm_step *step, uint64_t pc)
{
    const struct pl_blob *blob = pl_code_cache_find(&step->code->cache, &step->code->vm, pc, false);
    if (!blob)
        return 0;
    struct pl_bytes code = pl_bytes_take(pl_buffer_bytes(&blob->copy), pc - blob->start);
    int64_t distance;
    if (pl_bytes_ends_with(code, PL_LITERAL("\x41\xff\xd2"))) /* mov $address,%r10; call *%r10 */
        return pl_bytes_uint_at(code, code.size - 11, 8);
    return pl_arch_call_before(code, &distance) == PL_CALL_DIRECT ? pc + (uint64_t)distance : 0;
}

/* For stubs that realign the stack and borrow the frame pointer too, as some for hashes and ciphers do. */
static bool search_for_call(struct pl_jvm_step *step)
{
    for (uint64_t above = 0; above < STUB_FRAME_SIZE_LIMIT; above += 8) {
        struct pl_jvm_frame caller = pl_jvm_caller_at(step, step->frame.sp + above);
        if (pl_code_cache_heap(&step->code->cache, caller.pc) &&
            callee_before(step, caller.pc) - step->blob->start < step->blob->copy.size &&
            pl_jvm_leave_for(step, caller))
            return true;
    }
    return false;
}

/* Those that pass an exception on never return, but keep the address. */
static bool leave_nearly_bare(struct pl_jvm_step *step)
{
    for (struct pl_frame_exit exit = bare; exit.return_address.offset <= 16; exit.return_address.offset += 8) {
        if (pl_jvm_leave_by(step, exit))
            return true;
    }
    return false;
}

static const char *name_of(const struct pl_jvm_step *step, const struct pl_blob *blob, struct pl_spot spot)
{
    return spot.site_count ? step->code->vm.host->sites->sites.items[blob->sites.items[spot.first_site] - 1]->name : "";
}

static bool runs_continuation(struct pl_jvm_step *step, struct pl_jvm_frame frame)
{
    static const char wanted[] = "jdk.internal.vm.Continuation.run";
    struct pl_jvm_code *code = step->code;
    struct pl_blob *blob = pl_code_cache_find(&code->cache, &code->vm, frame.pc, false);
    if (blob && blob->kind == PL_BLOB_INTERPRETER) {
        const struct pl_jvm_method *method =
            pl_jvm_method_at(&code->methods, &code->vm, pl_jvm_step_word(step, frame.fp - PL_JVM_SLOT_METHOD));
        return method && pl_bytes_equal(method->name, pl_bytes_text(wanted));
    }
    uint32_t offset = blob ? pl_jvm_step_offset(step, blob, frame) : 0;
    return blob && pl_blob_position_at(blob, offset) &&
           !strcmp(name_of(step, blob, pl_spot_at(code, blob, offset, false)), wanted);
}

/* A virtual thread's frames come back from the heap a few at a time. Above the oldest of those is its carrier. */
static bool leave_for_carrier(struct pl_jvm_step *step)
{
    pl_walk_emit(step->walk, pl_site_frame(pl_jvm_stub_site(&step->code->vm, "[frames in the heap]")));
    for (uint64_t above = 0; above < THAWED_SIZE_LIMIT; above += 8) {
        struct pl_jvm_frame caller = pl_jvm_caller_at(step, step->frame.sp + above);
        if (pl_code_cache_heap(&step->code->cache, caller.pc) && runs_continuation(step, caller) &&
            pl_jvm_leave_for(step, caller))
            return true;
    }
    return false;
}

bool pl_jvm_step_stub(struct pl_jvm_step *step)
{
    struct pl_blob *blob = step->blob;
    if (!step->is_interrupted && pl_jvm_is_return_barrier(step->code, step->frame.pc))
        return leave_for_carrier(step);
    struct pl_spot spot = pl_spot_at(step->code, blob, (uint32_t)(step->frame.pc - blob->start), true);
    pl_jvm_step_emit(step, spot);
    if (blob->kind == PL_BLOB_ADAPTER && leave_adapter(step))
        return true;
    if (blob->kind == PL_BLOB_DISPATCH && pl_jvm_leave_by(step, bare))
        return true;
    if (!strncasecmp(name_of(step, blob, spot), "cont", strlen("cont")))
        return leave_for_carrier(step);
    return (!step->is_interrupted && leave_by_size(step)) || pl_jvm_leave_by(step, spot.exit) ||
           pl_jvm_leave_by(step, by_frame_pointer) || leave_by_size(step) || search_for_call(step) ||
           leave_nearly_bare(step);
}
