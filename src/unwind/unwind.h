/* Walks a thread's stack, choosing for each frame among unwind tables, Go's tables and the frame pointer.
 *
 * It never guesses its way to a root: a walk is whole only if it arrives at code that is known to have no
 * caller. One thread at a time may use an unwinder and the rules that it reaches. */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "unwind/code_map.h"

enum {
    PL_UNWIND_DEPTH_LIMIT = 1 << 20
};

enum pl_walk_result {
    PL_WALK_ON, /* Not an end: the walk has moved to the caller. */
    PL_WALK_ROOT,
    PL_WALK_NO_MEMORY,
    PL_WALK_NO_RULE,
    PL_WALK_BAD_FRAME,
    PL_WALK_TOO_DEEP,
};

struct pl_unwound_frame {
    uint64_t elf_addr;    /* For a caller, inside the call. */
    uint32_t module, tag; /* From its code range. */
};

typedef PL_VEC(struct pl_unwound_frame) pl_unwound_frames;

struct pl_walk;

/* Lets a language runtime take over the frames that it knows. `visit` sees each frame before the unwinder does.
 * It may add frames of its own with pl_walk_emit(). It then returns false to have the frame handled as usual;
 * or it sets `*result`, after pl_walk_move() if that is PL_WALK_ON, and returns true. */
struct pl_unwind_hook {
    bool (*visit)(void *self, struct pl_walk *walk, enum pl_walk_result *result);
    void *self;
};

bool pl_walk_register(struct pl_walk *walk, unsigned reg, uint64_t *value); /* False if it isn't known. */
bool pl_walk_is_interrupted(const struct pl_walk *walk); /* Otherwise the program counter is a return address. */
bool pl_walk_read(struct pl_walk *walk, uint64_t proc_addr, uint64_t *value);
bool pl_walk_follows_call(const struct pl_walk *walk, uint64_t return_address); /* In the code of some file. */
void pl_walk_emit(struct pl_walk *walk, struct pl_unwound_frame frame);
/* Goes to the caller, whose other registers are then unknown. */
void pl_walk_move(struct pl_walk *walk, uint64_t return_address, uint64_t sp, uint64_t fp);

struct pl_unwind_input {
    const struct pl_registers *registers;
    bool in_syscall;      /* The program counter is then past the instruction being run. */
    bool lacks_registers; /* All but the stack pointer and the program counter. It then needs `memory`. */
    const pl_code_map *code;

    /* Either a copy of the stack, from the stack pointer up, or the memory of a thread that is stopped. */
    struct pl_bytes stack;
    const struct pl_memory *memory;

    /* Optional: the program counter, then the return addresses that the kernel found along frame pointers, 8
     * bytes each. It carries a walk from the Go scheduler's stack to a goroutine's, which isn't in the copy. */
    struct pl_bytes frame_chain;
    const struct pl_unwind_hook *hook; /* Optional. */
};

/* Holds the last walk's result, and buffers for the next. A zeroed one is ready. */
struct pl_unwinder {
    pl_unwound_frames frames; /* Innermost first. */
    uint64_t stray_addr;      /* The last address outside all known code that it met, or 0. */
    uint64_t root_sp;         /* The stack pointer at the root, or 0 if it didn't get there. */
    struct pl_buffer window;
};

void pl_unwinder_fini(struct pl_unwinder *unwinder);

enum pl_walk_result pl_unwind(struct pl_unwinder *unwinder, const struct pl_unwind_input *input);
