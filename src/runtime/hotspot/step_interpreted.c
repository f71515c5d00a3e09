#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/step.h"

enum {
    ARGUMENTS_SIZE_LIMIT = 256 * 8 + 64,
    MONITOR_WORDS_LIMIT = 4, /* A native method has at most its own. */
    SCRATCH_SIZE_LIMIT = 64,
};

static struct pl_jvm_method *method_at(struct pl_jvm_step *step, uint64_t proc_addr)
{
    return pl_jvm_method_at(&step->code->methods, &step->code->vm, proc_addr);
}

/* A blocked thread shows no frame pointer, and a native method needn't have saved it. But only that method's
 * arguments lie below its frame, whose last slot points at itself: by address, or in newer JDKs by index. */
static uint64_t find_frame_pointer(struct pl_jvm_step *step)
{
    for (uint64_t at = step->frame.sp; at - step->frame.sp < ARGUMENTS_SIZE_LIMIT; at += 8) {
        uint64_t fp = at + PL_JVM_SLOT_MONITORS, monitors = pl_jvm_step_word(step, at);
        if (((at - monitors) / 8 <= MONITOR_WORDS_LIMIT || (at - fp - monitors * 8) / 8 <= MONITOR_WORDS_LIMIT) &&
            pl_jvm_step_word(step, fp - PL_JVM_SLOT_SENDER) > fp &&
            method_at(step, pl_jvm_step_word(step, fp - PL_JVM_SLOT_METHOD)))
            return fp;
    }
    return 0;
}

static bool leave_entry(struct pl_jvm_step *step, bool has_pushed)
{
    struct pl_jvm_method *method = method_at(step, pl_jvm_step_register(step, PL_JVM_REG_METHOD));
    if (method) /* Those that need no frame, such as Math.sin, have other uses for the register. */
        pl_walk_emit(step->walk, pl_site_frame(pl_jvm_method_site(method, &step->code->vm, 0, 0)));
    uint64_t sender = pl_jvm_step_register(step, PL_JVM_REG_SENDER); /* Unknown if it has called a stub. */
    for (uint64_t above = has_pushed ? 8 : 0; above <= SCRATCH_SIZE_LIMIT; above += 8) {
        struct pl_jvm_frame caller = {.sp = sender ? sender : step->frame.sp + above + 8, .fp = step->frame.fp};
        caller.pc = pl_jvm_step_word(step, step->frame.sp + above);
        if (pl_jvm_leave_for(step, caller))
            return true;
        /* The return address is set aside while room is made for the locals. */
        caller.pc = pl_jvm_step_register(step, PL_JVM_REG_RETURN);
        if (pl_jvm_leave_for(step, caller))
            return true;
    }
    return false;
}

static bool leave_exit(struct pl_jvm_step *step, struct pl_spot spot)
{
    struct pl_jvm_frame caller = {pl_jvm_step_register(step, spot.return_register),
                                  pl_jvm_step_register(step, spot.sender_register), step->frame.fp};
    if (pl_jvm_leave_for(step, caller))
        return true;
    /* Not yet popped; or pushed again, around the search for an exception's handler. */
    for (uint64_t above = 0; above <= SCRATCH_SIZE_LIMIT; above += 8) {
        caller.pc = pl_jvm_step_word(step, step->frame.sp + above);
        if (pl_jvm_leave_for(step, caller))
            return true;
    }
    return false;
}

bool pl_jvm_step_interpreted(struct pl_jvm_step *step)
{
    struct pl_spot spot = pl_spot_at(step->code, step->blob, (uint32_t)(step->frame.pc - step->blob->start), true);
    if (spot.stage == PL_STAGE_LEFT)
        return leave_exit(step, spot);
    if (spot.stage != PL_STAGE_FRAMED)
        return leave_entry(step, spot.stage == PL_STAGE_PUSHED);

    uint64_t fp = step->frame.fp || step->is_interrupted ? step->frame.fp : find_frame_pointer(step);
    uint64_t built = fp - step->frame.sp;
    struct pl_jvm_method *method =
        method_at(step, built < PL_JVM_SLOT_METHOD ? pl_jvm_step_register(step, PL_JVM_REG_METHOD)
                                                   : pl_jvm_step_word(step, fp - PL_JVM_SLOT_METHOD));
    if (!method)
        return false;
    /* The frame's copy is brought up to date only at calls. */
    uint64_t bci = pl_jvm_step_register(step, PL_JVM_REG_BYTECODE) - method->bytecodes;
    if (bci >= method->code_size)
        bci = pl_jvm_step_word(step, fp - PL_JVM_SLOT_BYTECODE) - method->bytecodes;
    pl_walk_emit(step->walk, pl_site_frame(pl_jvm_method_site(method, &step->code->vm, bci, 0)));

    struct pl_jvm_frame caller = pl_jvm_caller_at(step, fp + 8);
    caller.sp = built < PL_JVM_SLOT_SENDER ? pl_jvm_step_register(step, PL_JVM_REG_SENDER)
                                           : pl_jvm_step_word(step, fp - PL_JVM_SLOT_SENDER);
    return pl_jvm_leave_whole(step, caller);
}
