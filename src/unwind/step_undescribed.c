/* Steps over frames that no table describes. */
#include "binary/elf.h"
#include "unwind/walk.h"

/* No function that is recognised here by its code is longer than this. */
enum {
    FUNCTION_SIZE_LIMIT = 16 << 10
};

/* What the instruction before a supposed return address has to do with the current function. */
enum evidence {
    NOT_A_CALL,
    CALLS_ELSEWHERE,  /* Stale; or the function that it called ended with a jump to this one. */
    CALLS_SOMETHING,  /* Through a pointer or a stub, or in code that we can't read. */
    CALLS_FRAMELESS,  /* This function, which has set up no frame pointer so far. */
    CALLS_WITH_FRAME, /* This function, which has. */
};

static enum evidence examine(const struct pl_walk *walk, const struct pl_code_range *range, uint64_t return_address)
{
    const struct pl_code_range *caller = pl_code_map_find(walk->input->code, return_address - 1);
    if (!caller) {
        if (!walk->unwinder->stray_addr) /* It may be in code that was mapped since we last looked. */
            walk->unwinder->stray_addr = return_address - 1;
        return NOT_A_CALL;
    }
    if (!caller->rules)
        return CALLS_SOMETHING;
    const struct pl_elf *elf = caller->rules->elf;
    uint64_t elf_addr = return_address - caller->bias;
    int64_t distance;
    enum pl_call_kind call = pl_arch_call_before(pl_elf_bytes_before(elf, elf_addr), &distance);
    if (call == PL_CALL_NONE) {
        const struct pl_rule *rule = pl_rules_find(caller->rules, elf_addr - 1);
        return rule->flags & PL_RULE_NEVER_CALLS || rule->kind == PL_RULE_ROOT ? CALLS_SOMETHING : NOT_A_CALL;
    }
    uint64_t target = elf_addr + (uint64_t)distance;
    if (call == PL_CALL_INDIRECT || pl_elf_stubs_at(elf, target).bytes.size)
        return CALLS_SOMETHING;

    uint64_t size_so_far = walk->value[PL_REG_PC] - caller->bias - target;
    if (caller->rules != range->rules || size_so_far > FUNCTION_SIZE_LIMIT)
        return CALLS_ELSEWHERE;
    unsigned setups = pl_arch_count_frame_setups(pl_bytes_take(pl_elf_bytes_from(elf, target), size_so_far));
    return setups > 1 ? CALLS_ELSEWHERE : setups ? CALLS_WITH_FRAME : CALLS_FRAMELESS;
}

static bool read_record(struct pl_walk *walk, uint64_t proc_addr, struct pl_frame_record *record)
{
    if (!pl_walk_word(walk, proc_addr + offsetof(struct pl_frame_record, frame_pointer), &record->frame_pointer) ||
        !pl_walk_word(walk, proc_addr + offsetof(struct pl_frame_record, return_address), &record->return_address))
        return false;
    record->return_address = pl_arch_strip_signature(record->return_address);
    return true;
}

/* Where a call leaves the return address. */
static bool read_bare_return(struct pl_walk *walk, uint64_t *value)
{
    if (PL_ARCH_HAS_LINK_REGISTER ? !pl_walk_register(walk, PL_REG_RA, value)
                                  : !pl_walk_word(walk, walk->value[PL_REG_SP], value))
        return false;
    *value = pl_arch_strip_signature(*value);
    return true;
}

static enum pl_walk_result leave_by_record(struct pl_walk *walk, uint64_t proc_addr)
{
    struct pl_frame_record record;
    if (!read_record(walk, proc_addr, &record))
        return PL_WALK_NO_RULE;
    pl_walk_move(walk, record.return_address, proc_addr + sizeof(record), record.frame_pointer);
    walk->lacks_sp = PL_ARCH_HAS_LINK_REGISTER;
    return PL_WALK_ON;
}

/* For a function that has pushed nothing, and so has changed no preserved register. */
static enum pl_walk_result leave_bare(struct pl_walk *walk, uint64_t return_address)
{
    walk->value[PL_REG_PC] = return_address;
    walk->value[PL_REG_SP] += PL_ARCH_CALL_PUSHES;
    walk->lacks_sp = PL_ARCH_HAS_LINK_REGISTER; /* It may have made room all the same. */
    return PL_WALK_ON;
}

enum pl_walk_result pl_step_by_frame_pointer(struct pl_walk *walk)
{
    uint64_t fp;
    return pl_walk_register(walk, PL_REG_FP, &fp) && fp ? leave_by_record(walk, fp) : PL_WALK_NO_RULE;
}

/* What the frame pointer leads to, if it could be one at all. */
static enum evidence examine_frame_pointer(struct pl_walk *walk, const struct pl_code_range *range)
{
    enum {
        FRAME_SIZE_LIMIT = 64 << 20
    };
    uint64_t fp;
    struct pl_frame_record record;
    if (!pl_walk_register(walk, PL_REG_FP, &fp) || fp - walk->value[PL_REG_SP] > FRAME_SIZE_LIMIT ||
        fp % sizeof(uint64_t) || !read_record(walk, fp, &record))
        return NOT_A_CALL;
    return examine(walk, range, record.return_address);
}

/* A file's code can reach a JIT's only through a pointer, so a frame pointer that leads to a direct call is the
 * caller's own. */
static bool is_frameless_made_code(struct pl_walk *walk, const struct pl_code_range *range, enum evidence framed,
                                   uint64_t *top)
{
    return framed != CALLS_SOMETHING && read_bare_return(walk, top) && examine(walk, range, *top) == CALLS_SOMETHING &&
           !(PL_ARCH_HAS_LINK_REGISTER && pl_code_map_find(walk->input->code, *top) == range);
}

enum pl_walk_result pl_step_undescribed(struct pl_walk *walk, const struct pl_code_range *range)
{
    walk->unwinder->stray_addr = 0;
    enum evidence framed = examine_frame_pointer(walk, range);
    uint64_t top = 0;
    /* Only a function that was interrupted can be caught without its frame. A link register goes on holding the return
     * address of a call that is over, so it counts only if it follows a call of this very function. */
    if (PL_ARCH_HAS_LINK_REGISTER && walk->interrupted && range->rules && read_bare_return(walk, &top) &&
        examine(walk, range, top) == CALLS_FRAMELESS)
        return leave_bare(walk, top);
    if (!PL_ARCH_HAS_LINK_REGISTER && walk->interrupted && range->rules) {
        const struct pl_elf *elf = range->rules->elf;
        uint64_t elf_addr = walk->value[PL_REG_PC] - range->bias, sp = walk->value[PL_REG_SP];
        if (walk->unwinder->frames.count == 1 &&
            pl_arch_is_new_thread(pl_elf_bytes_before(elf, elf_addr), walk->input->registers))
            return PL_WALK_ROOT;
        enum pl_frame_stage stage = pl_arch_frame_stage(pl_elf_bytes_from(elf, elf_addr));
        if (stage == PL_FRAME_PUSHED)
            return leave_by_record(walk, sp);
        enum evidence bare = pl_walk_word(walk, sp, &top) ? examine(walk, range, top) : NOT_A_CALL;
        if (bare == CALLS_FRAMELESS || (bare != NOT_A_CALL && stage == PL_FRAME_BARE) ||
            (bare == CALLS_SOMETHING && framed != CALLS_WITH_FRAME) ||
            (bare == CALLS_ELSEWHERE && framed == NOT_A_CALL))
            return leave_bare(walk, top);
    }
    if (walk->interrupted && !range->rules && is_frameless_made_code(walk, range, framed, &top))
        return leave_bare(walk, top);
    return framed == NOT_A_CALL ? PL_WALK_NO_RULE : pl_step_by_frame_pointer(walk);
}
