/* What a step needs besides its rule, on a CPU whose calls leave the return address in a register. */
#include <signal.h>
#include <ucontext.h>

#include "arch/aarch64_encoding.h"
#include "binary/elf.h"
#include "unwind/walk.h"

enum {
    SIGNAL_EXTRA_LIMIT = 128 << 10, /* The state of long vectors and of matrices. */
    STACK_ALIGNMENT = 16,
};

void pl_walk_back_to_syscall(struct pl_walk *walk)
{
    uint64_t proc_addr = walk->value[PL_REG_PC] - PL_A64_SIZE;
    const struct pl_code_range *range = pl_code_map_find(walk->input->code, proc_addr);
    if (range && range->rules &&
        pl_bytes_uint_at(pl_elf_bytes_from(range->rules->elf, proc_addr - range->bias), 0, PL_A64_SIZE) == PL_A64_SVC)
        walk->value[PL_REG_PC] = proc_addr;
}

/* The kernel puts a frame record above the context, with the same two values. */
static bool find_signal_frame(struct pl_walk *walk, uint64_t fp)
{
    uint64_t link, outer_fp, saved_link, saved_fp;
    if (!pl_walk_word(walk, fp, &outer_fp) || !pl_walk_word(walk, fp + sizeof(fp), &link))
        return false;
    uint64_t highest = fp - sizeof(ucontext_t) - PL_ARCH_SIGNAL_CONTEXT_AT;
    for (uint64_t sp = highest; highest - sp < SIGNAL_EXTRA_LIMIT && sp >= walk->value[PL_REG_SP];
         sp -= STACK_ALIGNMENT) {
        uint64_t context = sp + PL_ARCH_SIGNAL_CONTEXT_AT;
        if (pl_walk_word(walk, context + pl_arch_signal_context_offset(PL_REG_FP), &saved_fp) && saved_fp == outer_fp &&
            pl_walk_word(walk, context + pl_arch_signal_context_offset(PL_REG_RA), &saved_link) && saved_link == link) {
            walk->value[PL_REG_SP] = sp;
            return true;
        }
    }
    return false;
}

/* A frame record may lie anywhere in its frame, so the stack pointer is lost in a step by it. The caller's own record
 * brings it back, since the rule says where that lies. */
static bool find_stack_pointer(struct pl_walk *walk, const struct pl_code_range *range, const struct pl_rule *rule)
{
    uint64_t fp, elf_addr = walk->value[PL_REG_PC] - range->bias;
    if (!pl_walk_register(walk, PL_REG_FP, &fp))
        return false;
    if (rule->kind == PL_RULE_SIGNAL)
        return find_signal_frame(walk, fp);
    if (rule->kind != PL_RULE_OFFSETS || rule->cfa_register != PL_REG_SP)
        return rule->kind != PL_RULE_ROW;
    if (!rule->saved[0] || rule->return_address != rule->saved[0] + (int64_t)sizeof(fp))
        return false;
    if (!(rule->flags & PL_RULE_IS_GO)) {
        uint64_t start = pl_rules_function(range->rules, elf_addr - 1).start;
        if (!start ||
            !pl_arch_count_frame_setups(pl_bytes_take(pl_elf_bytes_from(range->rules->elf, start), elf_addr - start)))
            return false;
    }
    uint64_t sp = fp - (uint64_t)rule->saved[0] - (uint64_t)rule->cfa_offset;
    if (sp < walk->value[PL_REG_SP])
        return false;
    walk->value[PL_REG_SP] = sp;
    return true;
}

/* Go makes a call where none was, to preempt or to panic, after it has pushed the link register. */
static enum pl_walk_result undo_injected_call(struct pl_walk *walk)
{
    if (!pl_walk_word(walk, walk->value[PL_REG_SP], &walk->value[PL_REG_RA]))
        return PL_WALK_BAD_FRAME;
    walk->known |= PL_REG_BIT(PL_REG_RA);
    walk->value[PL_REG_SP] += STACK_ALIGNMENT;
    return PL_WALK_ON;
}

static bool is_new_thread(const struct pl_walk *walk, const struct pl_code_range *range)
{
    const struct pl_unwind_input *input = walk->input;
    return walk->unwinder->frames.count == 1 && !input->lacks_registers && !walk->value[0] && range->rules &&
           pl_arch_is_new_thread(
               pl_elf_bytes_before(range->rules->elf, input->registers->value[PL_REG_PC] - range->bias),
               input->registers);
}

enum pl_walk_result pl_step_linked(struct pl_walk *walk, const struct pl_code_range *range, const struct pl_rule *found)
{
    struct pl_rule rule = *found; /* Other lookups follow. */
    if (walk->interrupted && is_new_thread(walk, range))
        return PL_WALK_ROOT;
    if (walk->lacks_sp && rule.kind != PL_RULE_ROOT && !find_stack_pointer(walk, range, &rule))
        return PL_WALK_NO_RULE;
    walk->lacks_sp = walk->lacks_sp && rule.kind == PL_RULE_NONE;
    if (walk->interrupted && rule.kind == PL_RULE_OFFSETS && !rule.return_address &&
        !(walk->known & PL_REG_BIT(PL_REG_RA)))
        return pl_step_to_hidden_caller(walk, range, &rule);
    enum pl_walk_result result = pl_step_by_rule(walk, range, &rule);
    return result == PL_WALK_ON && rule.flags == (PL_RULE_IS_GO | PL_RULE_CALLER_INTERRUPTED) ? undo_injected_call(walk)
                                                                                              : result;
}
