/* Steps over a frame that is described by its frame pointer, when that is unknown. Of a blocked thread the kernel shows
 * only the stack pointer, and the functions that make system calls seldom save the other.
 *
 * A function's prologue usually says how large its frame is. Where the size varies, the frame is searched for its end;
 * but it may hold the remains of earlier calls, so whatever is found must lead to a root by calls that agree. */
#include "binary/elf.h"
#include "unwind/walk.h"

enum {
    ARGUMENTS_SIZE_LIMIT = 256, /* What a function may have pushed for the call that it is in. */
    SEARCH_SIZE_LIMIT = 256 << 10,
    TRIAL_LIMIT = 256,
    TRIAL_DEPTH_LIMIT = 4096,
};

struct search {
    struct pl_walk *walk;
    const struct pl_code_range *range;
    struct pl_rule rule;
    uint64_t function; /* Where it starts in the process. */
};

enum call {
    NO_CALL,
    CALL_OF_OTHER, /* That may have ended with a jump to ours. */
    CALL_BY_POINTER,
    CALL_OF_OURS,
};

static enum call call_before(const struct search *search, struct pl_walk *walk)
{
    uint64_t return_address = walk->value[PL_REG_PC];
    const struct pl_code_range *range = pl_code_map_find(walk->input->code, return_address - 1);
    if (!range || !range->rules)
        return range ? CALL_BY_POINTER : NO_CALL;
    const struct pl_elf *elf = range->rules->elf;
    uint64_t elf_addr = return_address - range->bias;
    int64_t distance;
    enum pl_call_kind kind = pl_arch_call_before(pl_elf_bytes_before(elf, elf_addr), &distance);
    if (kind != PL_CALL_DIRECT)
        return kind == PL_CALL_INDIRECT || pl_rules_find(range->rules, elf_addr - 1)->flags & PL_RULE_NEVER_CALLS
                   ? CALL_BY_POINTER
                   : NO_CALL;
    return pl_walk_callee(walk, return_address) == search->function ? CALL_OF_OURS : CALL_OF_OTHER;
}

static enum call try_frame_pointer(const struct search *search, uint64_t fp, struct pl_walk *trial)
{
    *trial = *search->walk;
    trial->value[PL_REG_FP] = fp;
    trial->known |= PL_REG_BIT(PL_REG_FP);
    bool stepped = pl_step_by_rule(trial, search->range, &search->rule) == PL_WALK_ON;
    /* A function that realigns its stack finds its caller through a saved pointer, and any pointer to a caller would
     * pass for that. But it too has a frame record, with a copy of the return address. */
    uint64_t copy;
    stepped = stepped && pl_walk_word(trial, fp + offsetof(struct pl_frame_record, return_address), &copy) &&
              pl_arch_strip_signature(copy) == trial->value[PL_REG_PC] && trial->value[PL_REG_SP] > fp;
    pl_walk_share_window(search->walk, trial);
    return stepped ? call_before(search, trial) : NO_CALL;
}

/* The remains of earlier calls can lead to the root too, through the frame's real end. They show themselves there:
 * it is our function that was called, not the one that they claim. */
static bool leads_to_root(const struct search *search, struct pl_walk trial, struct pl_extent ours)
{
    size_t frames = trial.unwinder->frames.count;
    enum pl_walk_result result = PL_WALK_ON;
    trial.interrupted = false;
    for (size_t depth = 0; result == PL_WALK_ON && depth < TRIAL_DEPTH_LIMIT; depth++) {
        bool is_ours = trial.value[PL_REG_PC] - 1 - search->function < ours.end - ours.start;
        uint64_t sp = trial.value[PL_REG_SP];
        result = pl_walk_take_frame(&trial);
        if (result == PL_WALK_ON && !trial.interrupted && trial.value[PL_REG_SP] <= sp)
            result = PL_WALK_BAD_FRAME;
        enum call call = result == PL_WALK_ON && !trial.interrupted ? call_before(search, &trial) : CALL_BY_POINTER;
        if (call == NO_CALL || (call == CALL_OF_OURS && !is_ours))
            result = PL_WALK_BAD_FRAME;
    }
    trial.unwinder->frames.count = frames;
    pl_walk_share_window(search->walk, &trial);
    return result <= PL_WALK_ROOT;
}

static bool search_frame(const struct search *search, uint64_t lowest_fp, struct pl_extent ours, struct pl_walk *trial)
{
    bool passed_frame = false;
    uint64_t word;
    for (uint64_t fp = lowest_fp, trials = 0;
         fp - lowest_fp < SEARCH_SIZE_LIMIT && trials < TRIAL_LIMIT && pl_walk_word(search->walk, fp, &word);
         fp += sizeof(word)) {
        enum call call = try_frame_pointer(search, fp, trial);
        if (call == NO_CALL || (call != CALL_OF_OURS && passed_frame))
            continue;
        trials++;
        if (!leads_to_root(search, *trial, ours))
            continue;
        if (call != CALL_OF_OTHER)
            return true;
        passed_frame = true; /* If that was ours after all, a later call by pointer would be some caller's. */
    }
    return false;
}

enum pl_walk_result pl_step_unanchored(struct pl_walk *walk, const struct pl_code_range *range, uint64_t elf_addr)
{
    struct pl_extent ours = pl_rules_function(range->rules, elf_addr);
    struct search search = {walk, range, *pl_rules_find(range->rules, elf_addr), ours.start + range->bias};
    if (!ours.end || search.rule.kind > PL_RULE_ROW)
        return PL_WALK_NO_RULE;

    struct pl_bytes code = pl_bytes_take(pl_elf_bytes_from(range->rules->elf, ours.start), ours.end - ours.start);
    uint64_t size = 0;
    bool is_fixed = pl_arch_frame_size(code, &size);
    int64_t lowest_saved = -(int64_t)sizeof(struct pl_frame_record);
    for (size_t i = 0; i < PL_REG_PRESERVED_COUNT && !PL_ARCH_HAS_LINK_REGISTER; i++)
        lowest_saved = PL_MIN(lowest_saved, search.rule.saved[i]);
    uint64_t lowest_fp = walk->value[PL_REG_SP] + size + (uint64_t)-lowest_saved - sizeof(struct pl_frame_record);

    struct pl_walk trial;
    bool found = false;
    for (uint64_t pushed = 0; is_fixed && !found && pushed <= ARGUMENTS_SIZE_LIMIT; pushed += sizeof(uint64_t))
        found = try_frame_pointer(&search, lowest_fp + pushed, &trial) != NO_CALL;
    if (!found && !search_frame(&search, lowest_fp, ours, &trial))
        return PL_WALK_NO_RULE;
    pl_walk_share_window(&trial, walk);
    *walk = trial;
    return PL_WALK_ON;
}
