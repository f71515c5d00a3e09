/* Stepping over one frame of generated code. Where a frame may be half built, the ways out of it are tried in turn, and
 * one counts only if it leads to a place that calls return to, whose own frame is in order too. */
#pragma once

#include "runtime/hotspot/spots.h"

/* The interpreter's registers on x86-64, by their DWARF numbers, and its frame, in bytes below the frame pointer
 * (cpu/x86/frame_x86.hpp). */
enum {
    PL_JVM_REG_RETURN = 0, /* While a frame is being built, */
    PL_JVM_REG_METHOD = 3,
    PL_JVM_REG_SENDER = 13,
    PL_JVM_REG_BYTECODE = 13, /* and afterwards. */

    PL_JVM_SLOT_SENDER = 8,
    PL_JVM_SLOT_METHOD = 24,
    PL_JVM_SLOT_BYTECODE = 64,
    PL_JVM_SLOT_MONITORS = 72,
};

struct pl_jvm_frame {
    uint64_t pc, sp, fp; /* The last is 0 if unknown. */
};

struct pl_jvm_step {
    struct pl_jvm_code *code;
    struct pl_walk *walk;
    struct pl_blob *blob;
    struct pl_jvm_frame frame;
    bool is_interrupted;

    /* Results. */
    bool missed_memory, missed_name, is_estimate;
};

/* Each adds the frame's sites, and returns whether it has moved to the caller. */
bool pl_jvm_step_interpreted(struct pl_jvm_step *step);
bool pl_jvm_step_compiled(struct pl_jvm_step *step);
bool pl_jvm_step_stub(struct pl_jvm_step *step);

/* ---- For those ---- */

/* These yield 0 for what isn't known. */
uint64_t pl_jvm_step_word(struct pl_jvm_step *step, uint64_t proc_addr);
uint64_t pl_jvm_step_register(struct pl_jvm_step *step, unsigned reg);

void pl_jvm_step_emit(struct pl_jvm_step *step, struct pl_spot spot);
/* The offset in a compiled method at which its frame stands, also if that has been deoptimized. */
uint32_t pl_jvm_step_offset(struct pl_jvm_step *step, const struct pl_blob *blob, struct pl_jvm_frame frame);
bool pl_jvm_is_return_barrier(struct pl_jvm_code *code, uint64_t pc);

/* These move to the caller, if it can be one. */
bool pl_jvm_leave_for(struct pl_jvm_step *step, struct pl_jvm_frame caller);
bool pl_jvm_leave_by(struct pl_jvm_step *step, struct pl_frame_exit exit);
/* For a frame that is known to be whole: its caller's own frame isn't looked at. */
bool pl_jvm_leave_whole(struct pl_jvm_step *step, struct pl_jvm_frame caller);

/* The caller, if the return address lies at `slot` with the frame pointer below it. */
struct pl_jvm_frame pl_jvm_caller_at(struct pl_jvm_step *step, uint64_t slot);
