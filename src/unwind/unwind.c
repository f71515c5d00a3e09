#include "unwind/walk.h"

/* A stack only ever leads upward, except where it leads to another stack. */
enum {
    STACK_CHANGE_LIMIT = 64
};

static const struct pl_rule no_rule = {.kind = PL_RULE_NONE};

void pl_unwinder_fini(struct pl_unwinder *unwinder)
{
    free(unwinder->frames.items);
    pl_buffer_fini(&unwinder->window);
}

__attribute__((always_inline)) static inline enum pl_walk_result step_by_offsets(struct pl_walk *walk,
                                                                                 const struct pl_rule *rule)
{
    uint64_t cfa = walk->value[PL_REG_SP];
    if (rule->cfa_register != PL_REG_SP && !pl_walk_register(walk, rule->cfa_register, &cfa))
        return PL_WALK_BAD_FRAME;
    cfa += (uint64_t)rule->cfa_offset;
    if (PL_ARCH_HAS_LINK_REGISTER && !rule->return_address
            ? !walk->interrupted || !pl_walk_register(walk, PL_REG_RA, &walk->value[PL_REG_PC])
            : !pl_walk_word(walk, cfa + (uint64_t)rule->return_address, &walk->value[PL_REG_PC]))
        return PL_WALK_BAD_FRAME;
    walk->value[PL_REG_PC] = pl_arch_strip_signature(walk->value[PL_REG_PC]);

    if (__builtin_expect(walk->interrupted, 0)) {
        pl_register_set preserved = PL_REG_BIT(PL_REG_SP) | PL_REG_BIT(PL_REG_PC);
        for (size_t i = 0; i < PL_REG_PRESERVED_COUNT; i++) {
            preserved |= PL_REG_BIT(pl_arch_preserved[i]);
            if (rule->saved[i] && !pl_walk_was_popped(walk, cfa + (uint64_t)rule->saved[i]))
                walk->saved_at[i] = cfa + (uint64_t)rule->saved[i];
        }
        walk->known &= preserved;
    } else {
#pragma GCC unroll 16
        for (size_t i = 0; i < PL_REG_PRESERVED_COUNT; i++) { /* Written so that it compiles without branches. */
            uint64_t before = walk->saved_at[i], slot_addr = cfa + (uint64_t)rule->saved[i];
            __asm__("" : "+r"(before), "+r"(slot_addr));
            walk->saved_at[i] = rule->saved[i] ? slot_addr : before;
        }
    }
    walk->value[PL_REG_SP] = cfa;
    return PL_WALK_ON;
}

static enum pl_walk_result step_unusually(struct pl_walk *walk, const struct pl_code_range *range,
                                          const struct pl_rule *rule)
{
    switch (rule->kind) {
    case PL_RULE_ROW:
        return pl_step_by_row(walk, range->rules, &range->rules->rows.items[rule->cfa_offset]);
    case PL_RULE_ROOT:
        return PL_WALK_ROOT;
    case PL_RULE_SIGNAL:
        return pl_step_over_signal(walk);
    case PL_RULE_STACK_SWITCH:
        return pl_step_over_switch(walk, rule);
    case PL_RULE_BARE_STACK_SWITCH:
        return pl_step_over_bare_switch(walk);
    default:
        return pl_step_undescribed(walk, range);
    }
}

enum pl_walk_result pl_step_by_rule(struct pl_walk *walk, const struct pl_code_range *range, const struct pl_rule *rule)
{
    return rule->kind == PL_RULE_OFFSETS ? step_by_offsets(walk, rule) : step_unusually(walk, range, rule);
}

/* Adds the current frame and steps over it. `*range` is where the frame before was: most stay in one module. */
__attribute__((always_inline)) static inline enum pl_walk_result
take_frame(struct pl_walk *walk, const struct pl_code_range **last_range, bool back_one)
{
    uint64_t proc_addr = walk->value[PL_REG_PC] - back_one;
    const struct pl_code_range *range = *last_range;
    if (!range || proc_addr - range->start >= range->end - range->start)
        range = *last_range = pl_code_map_find(walk->input->code, proc_addr);
    if (!range) {
        walk->unwinder->stray_addr = proc_addr;
        return PL_WALK_BAD_FRAME;
    }

    uint64_t elf_addr = proc_addr - range->bias;
    const struct pl_rule *rule = range->rules ? pl_rules_find(range->rules, elf_addr) : &no_rule;
    uint8_t flags = rule->flags;
    elf_addr += flags & PL_RULE_NEVER_CALLS && !walk->interrupted;
    PL_VEC_PUSH(&walk->unwinder->frames, (struct pl_unwound_frame){elf_addr, range->module, range->tag});

    walk->missed_memory = false;
    enum pl_walk_result result;
    if (PL_ARCH_HAS_LINK_REGISTER && (walk->interrupted || walk->lacks_sp || flags & PL_RULE_CALLER_INTERRUPTED))
        result = pl_step_linked(walk, range, rule);
    else
        result = rule->kind == PL_RULE_OFFSETS ? step_by_offsets(walk, rule) : step_unusually(walk, range, rule);
    uint64_t fp;
    if (__builtin_expect(result > PL_WALK_ROOT, 0) && walk->input->lacks_registers && range->rules &&
        !pl_walk_register(walk, PL_REG_FP, &fp))
        result = pl_step_unanchored(walk, range, proc_addr - range->bias);
    walk->interrupted = flags & PL_RULE_CALLER_INTERRUPTED;
    return result > PL_WALK_ROOT && walk->missed_memory ? PL_WALK_NO_MEMORY : result;
}

enum pl_walk_result pl_walk_take_frame(struct pl_walk *walk)
{
    const struct pl_code_range *range = NULL;
    return take_frame(walk, &range, !walk->interrupted);
}

enum pl_walk_result pl_unwind(struct pl_unwinder *unwinder, const struct pl_unwind_input *input)
{
    struct pl_walk walk = {.input = input, .unwinder = unwinder, .known = PL_REG_ALL, .interrupted = true};
    memcpy(walk.value, input->registers->value, sizeof(walk.value));
    if (input->lacks_registers)
        walk.known = PL_REG_BIT(PL_REG_SP) | PL_REG_BIT(PL_REG_PC);
    walk.window_addr = walk.value[PL_REG_SP] - (input->memory ? PL_ARCH_RED_ZONE : 0);
    walk.window = input->stack;
    unwinder->frames.count = unwinder->window.size = unwinder->stray_addr = unwinder->root_sp = 0;

    const struct pl_code_range *range = NULL;
    bool back_one = input->in_syscall && !PL_ARCH_HAS_LINK_REGISTER;
    if (PL_ARCH_HAS_LINK_REGISTER && input->in_syscall)
        pl_walk_back_to_syscall(&walk);
    for (unsigned stack_changes = 0; unwinder->frames.count < PL_UNWIND_DEPTH_LIMIT; back_one = !walk.interrupted) {
        uint64_t sp = walk.value[PL_REG_SP];
        enum pl_walk_result result;
        if (input->hook && input->hook->visit(input->hook->self, &walk, &result))
            walk.interrupted = false;
        else
            result = take_frame(&walk, &range, back_one);
        if (result != PL_WALK_ON) {
            unwinder->root_sp = result == PL_WALK_ROOT ? sp : 0;
            return result;
        }
        if (walk.value[PL_REG_SP] <= sp && ++stack_changes > STACK_CHANGE_LIMIT)
            return PL_WALK_BAD_FRAME;
    }
    return PL_WALK_TOO_DEEP;
}
