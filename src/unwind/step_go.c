/* Steps from the Go scheduler's stack back to a goroutine's. Only the frame pointer leads there. */
#include "unwind/walk.h"

/* The runtime's functions that switch stacks are short, and their callers' frames are small. */
enum {
    SWITCH_CODE_SIZE = 512,
    CALLER_FRAME_SIZE = 2048
};

static const struct pl_rule *go_rule_at(const struct pl_walk *walk, uint64_t proc_addr,
                                        const struct pl_code_range **range)
{
    *range = pl_code_map_find(walk->input->code, proc_addr);
    const struct pl_rule *rule =
        *range && (*range)->rules ? pl_rules_find((*range)->rules, proc_addr - (*range)->bias) : NULL;
    return rule && rule->flags == PL_RULE_IS_GO ? rule : NULL;
}

/* Finishes the walk from the kernel's list of return addresses. Beyond plain Go code, that may skip frames. */
static enum pl_walk_result follow_frame_chain(struct pl_walk *walk)
{
    struct pl_bytes chain = walk->input->frame_chain;
    size_t at = 0;
    while (at < chain.size && pl_bytes_uint_at(chain, at, 8) != walk->value[PL_REG_PC])
        at += 8;
    /* The kernel misses a return address that is still in the link register. */
    if (PL_ARCH_HAS_LINK_REGISTER && at >= chain.size && walk->unwinder->frames.count == 2)
        at = 0;
    for (at += 8; at < chain.size; at += 8) {
        uint64_t proc_addr = pl_bytes_uint_at(chain, at, 8) - 1;
        const struct pl_code_range *range;
        const struct pl_rule *rule = go_rule_at(walk, proc_addr, &range);
        if (!rule || rule->kind == PL_RULE_BARE_STACK_SWITCH)
            break;
        pl_walk_emit(walk, (struct pl_unwound_frame){proc_addr - range->bias, range->module, range->tag});
        if (rule->kind == PL_RULE_ROOT)
            return PL_WALK_ROOT;
    }
    return PL_WALK_NO_MEMORY;
}

static bool is_call_of_ours(const struct pl_walk *walk, uint64_t return_address)
{
    return walk->value[PL_REG_PC] - pl_walk_callee(walk, return_address) < SWITCH_CODE_SIZE;
}

static bool leave_frame_at(struct pl_walk *walk, uint64_t sp, const struct pl_rule *rule)
{
    uint64_t return_address, cfa = sp + (uint64_t)rule->cfa_offset;
    if (!pl_walk_word(walk, sp, &return_address) || !is_call_of_ours(walk, return_address))
        return false;
    pl_walk_move(walk, return_address, cfa, cfa - sizeof(uint64_t));
    return true;
}

/* With a link register the frame pointer doesn't always survive the switch, so each way back is tried and checked. On
 * its way to C, Go leaves the goroutine and the depth of its stack on top of the other. */
static enum pl_walk_result leave_linked_switch(struct pl_walk *walk, struct pl_rule rule)
{
    enum {
        STACK_TOP_IN_GOROUTINE = 8
    };
    uint64_t sp = walk->value[PL_REG_SP], fp, goroutine, depth, top;
    bool has_left =
        (pl_walk_register(walk, PL_REG_FP, &fp) && fp && leave_frame_at(walk, fp + sizeof(fp), &rule)) ||
        leave_frame_at(walk, sp, &rule) ||
        (walk->input->memory && pl_walk_word(walk, sp, &goroutine) &&
         pl_walk_word(walk, sp + sizeof(goroutine), &depth) &&
         pl_walk_word(walk, goroutine + STACK_TOP_IN_GOROUTINE, &top) && leave_frame_at(walk, top - depth, &rule));
    return has_left ? PL_WALK_ON : PL_WALK_NO_RULE;
}

enum pl_walk_result pl_step_over_switch(struct pl_walk *walk, const struct pl_rule *rule)
{
    enum pl_walk_result result =
        PL_ARCH_HAS_LINK_REGISTER ? leave_linked_switch(walk, *rule) : pl_step_by_frame_pointer(walk);
    return result != PL_WALK_ON && walk->missed_memory ? follow_frame_chain(walk) : result;
}

/* Whether this follows a call to the current function, from one whose frame has this size. */
static bool returns_to_caller(const struct pl_walk *walk, uint64_t return_address, uint64_t frame_size)
{
    const struct pl_code_range *range;
    const struct pl_rule *rule = go_rule_at(walk, return_address - 1, &range);
    return rule && (uint64_t)rule->cfa_offset == frame_size && is_call_of_ours(walk, return_address);
}

enum pl_walk_result pl_step_over_bare_switch(struct pl_walk *walk)
{
    /* The frame pointer is still the caller's, and the return address lies just below the caller's frame. */
    uint64_t fp, word;
    if (!pl_walk_register(walk, PL_REG_FP, &fp))
        return PL_WALK_NO_RULE;
    if (PL_ARCH_HAS_LINK_REGISTER) { /* It hasn't switched yet, or is back. */
        if (!pl_walk_register(walk, PL_REG_RA, &word) || !is_call_of_ours(walk, word))
            return PL_WALK_NO_RULE;
        pl_walk_move(walk, word, walk->value[PL_REG_SP], fp);
        return PL_WALK_ON;
    }
    for (uint64_t sp = fp; fp - sp < CALLER_FRAME_SIZE && pl_walk_word(walk, sp - sizeof(word), &word);
         sp -= sizeof(word)) {
        if (returns_to_caller(walk, word, fp + sizeof(struct pl_frame_record) - sp)) {
            pl_walk_move(walk, word, sp, fp);
            return PL_WALK_ON;
        }
    }
    return PL_WALK_NO_RULE;
}
