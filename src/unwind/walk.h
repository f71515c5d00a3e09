/* The state of one walk, and the ways to step it. For this folder alone. */
#pragma once

#include "unwind/rules.h"
#include "unwind/unwind.h"

struct pl_walk {
    const struct pl_unwind_input *input;
    struct pl_unwinder *unwinder;

    uint64_t value[PL_REG_COUNT];
    pl_register_set known;
    /* Few saved registers are ever needed, so they are fetched on demand: nonzero is where one lies. */
    uint64_t saved_at[PL_REG_PRESERVED_COUNT];
    bool interrupted; /* The program counter is the next instruction to run, not a return address. */
    bool lacks_sp;    /* With a link register: the stack pointer is at least its `value`. */

    uint64_t window_addr; /* The part of the stack at hand. */
    struct pl_bytes window;
    bool missed_memory;
};

bool pl_walk_read_far(struct pl_walk *walk, uint64_t proc_addr, uint64_t *value);

static inline bool pl_walk_word(struct pl_walk *walk, uint64_t proc_addr, uint64_t *value)
{
    uint64_t offset = proc_addr - walk->window_addr;
    if (__builtin_expect(offset >= walk->window.size || walk->window.size - offset < sizeof(*value), 0))
        return pl_walk_read_far(walk, proc_addr, value);
    memcpy(value, walk->window.data + offset, sizeof(*value));
    return true;
}

/* Compilers keep describing a register as saved after it has been popped. Its slot is then below the stack
 * pointer, where no copy reaches, and the register holds the value again. With a link register, Go's frame record
 * does begin there, for as long as the frame pointer says so. */
static inline bool pl_walk_was_popped(const struct pl_walk *walk, uint64_t slot_addr)
{
    return slot_addr < walk->value[PL_REG_SP] &&
           (PL_ARCH_HAS_LINK_REGISTER ? slot_addr != walk->value[PL_REG_FP] : slot_addr < walk->window_addr);
}

/* A trial is a copy of a walk. It uses the same buffer for its window, and may move it. */
static inline void pl_walk_share_window(struct pl_walk *to, const struct pl_walk *from)
{
    to->window = from->window;
    to->window_addr = from->window_addr;
}

/* Where the direct call before a return address leads, or 0. With `memory`, it looks through a stub. */
uint64_t pl_walk_callee(const struct pl_walk *walk, uint64_t return_address);

/* Adds the current frame, and steps over it. */
enum pl_walk_result pl_walk_take_frame(struct pl_walk *walk);

enum pl_walk_result pl_step_by_rule(struct pl_walk *walk, const struct pl_code_range *range,
                                    const struct pl_rule *rule);
/* For a frame whose rule has failed for want of the frame pointer. The walk must have `memory`. */
enum pl_walk_result pl_step_unanchored(struct pl_walk *walk, const struct pl_code_range *range, uint64_t elf_addr);
enum pl_walk_result pl_step_by_row(struct pl_walk *walk, const struct pl_rules *rules, const struct pl_cfi_row *row);
enum pl_walk_result pl_step_over_signal(struct pl_walk *walk);
enum pl_walk_result pl_step_by_frame_pointer(struct pl_walk *walk);
enum pl_walk_result pl_step_over_switch(struct pl_walk *walk, const struct pl_rule *rule);
enum pl_walk_result pl_step_over_bare_switch(struct pl_walk *walk);
/* For code that nothing describes: it reads the instructions around, and checks what it finds. */
enum pl_walk_result pl_step_undescribed(struct pl_walk *walk, const struct pl_code_range *range);

/* ---- Only with a link register ---- */

/* For a thread that may be in a system call: if the code agrees, goes back to the instruction that made it. */
void pl_walk_back_to_syscall(struct pl_walk *walk);
/* pl_step_by_rule() for a frame that was interrupted, that interrupted its caller, or that `lacks_sp`. */
enum pl_walk_result pl_step_linked(struct pl_walk *walk, const struct pl_code_range *range,
                                   const struct pl_rule *found);
/* For a blocked thread whose return address is in that register. The walk must have `memory`. */
enum pl_walk_result pl_step_to_hidden_caller(struct pl_walk *walk, const struct pl_code_range *range,
                                             const struct pl_rule *rule);
