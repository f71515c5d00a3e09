/* What a function's own instructions say about its frame, at one of them.
 *
 * This serves for code without unwind tables, and for code whose tables hold only at calls: clang before version 15
 * describes a prologue once it is over, and an epilogue not at all. */
#pragma once

#include "arch/arch.h"

struct pl_code_frame {
    uint8_t cfa_register; /* PL_REG_SP or PL_REG_FP. */
    pl_frame_offset cfa_offset;
    /* Offsets from the canonical frame address, or 0 for a value that is in its register. */
    pl_frame_offset return_address, saved[PL_REG_PRESERVED_COUNT];
};

enum pl_code_outlook {
    PL_OUTLOOK_UNKNOWN,  /* It calls, or can't be followed. */
    PL_OUTLOOK_RETURNS,  /* These two yield the frame. */
    PL_OUTLOOK_PROLOGUE, /* A frame is yet to be made. Whatever has been pushed for it so far isn't counted. */
    PL_OUTLOOK_MID_PROLOGUE,
};

/* Follows one way on from `offset` in `segment`, which is the whole of a file's code. */
enum pl_code_outlook pl_arch_look_ahead(struct pl_bytes segment, size_t offset, struct pl_code_frame *out);

/* The frame that the instructions since the last branch have made, if they have lowered the stack pointer. */
bool pl_arch_look_behind(struct pl_bytes segment, size_t offset, struct pl_code_frame *out);
