/* Steps out of a function that is blocked with its return address in the link register, which the kernel doesn't show.
 *
 * The caller has saved its own, though. The call before that one names the caller, and in the caller's code is the call
 * that is wanted. The stack may hold the remains of earlier calls, so the caller's rule must lead to the very word that
 * named it, and on to a root. */
#include "arch/aarch64_encoding.h"
#include "binary/elf.h"
#include "binary/go_table.h"
#include "unwind/walk.h"

enum {
    SEARCH_SIZE_LIMIT = 16 << 10,
    FUNCTION_SIZE_LIMIT = 256 << 10,
    TRIAL_LIMIT = 16,
    TRIAL_DEPTH_LIMIT = 4096,
};

struct function {
    const struct pl_code_range *range;
    struct pl_extent extent; /* In the process. */
};

/* The calls in one function that may be the one. */
struct sites {
    uint64_t return_address; /* The first's. */
    unsigned count;
};

static struct function function_at(const struct pl_walk *walk, uint64_t proc_addr)
{
    const struct pl_code_range *range = pl_code_map_find(walk->input->code, proc_addr);
    if (!range || !range->rules)
        return (struct function){0};
    struct pl_rules *rules = range->rules;
    struct pl_extent extent;
    if (!(pl_rules_find(rules, proc_addr - range->bias)->flags & PL_RULE_IS_GO) ||
        !pl_go_table_extent(rules->go, proc_addr - range->bias, &extent))
        extent = pl_rules_function(rules, proc_addr - range->bias);
    return (struct function){extent.end ? range : NULL, {extent.start + range->bias, extent.end + range->bias}};
}

/* Where no table says, a function that makes calls ends before the next one sets up its frame. */
static struct function function_from(const struct pl_walk *walk, uint64_t start)
{
    struct function function = function_at(walk, start);
    if (function.range)
        return function.extent.start == start ? function : (struct function){0};
    const struct pl_code_range *range = pl_code_map_find(walk->input->code, start);
    if (!range || !range->rules || pl_elf_stubs_at(range->rules->elf, start - range->bias).bytes.size)
        return function;
    struct pl_bytes code =
        pl_bytes_take(pl_elf_bytes_from(range->rules->elf, start - range->bias), FUNCTION_SIZE_LIMIT);
    size_t size = 0;
    for (unsigned setups = 0; size < code.size; size += PL_A64_SIZE) {
        setups += pl_arch_count_frame_setups(pl_bytes_take(pl_bytes_skip(code, size), PL_A64_SIZE));
        if (setups > 1)
            break;
    }
    return (struct function){range, {start, start + size}};
}

static struct pl_bytes code_of(struct function function)
{
    struct pl_bytes code = pl_elf_bytes_from(function.range->rules->elf, function.extent.start - function.range->bias);
    return pl_bytes_take(code, PL_MIN(function.extent.end - function.extent.start, (uint64_t)FUNCTION_SIZE_LIMIT));
}

static struct sites find_sites(const struct pl_walk *walk, struct function caller, uint64_t callee)
{
    struct pl_bytes code = code_of(caller);
    struct sites direct = {0}, indirect = {0};
    for (size_t at = 0; at < code.size; at += PL_A64_SIZE) {
        uint32_t word = (uint32_t)pl_bytes_uint_at(code, at, PL_A64_SIZE);
        uint64_t return_address = caller.extent.start + at + PL_A64_SIZE;
        bool is_direct = pl_a64_is_direct_call(word) && pl_walk_callee(walk, return_address) == callee;
        struct sites *sites = is_direct ? &direct : pl_a64_is_indirect_call(word) ? &indirect : NULL;
        if (sites && !sites->count++)
            sites->return_address = return_address;
    }
    return direct.count ? direct : indirect;
}

/* A caller that is described by its frame pointer gets the one that the word implies, if its prologue agrees. */
static bool supply_frame_pointer(struct pl_walk *trial, struct function caller, uint64_t slot_addr)
{
    const struct pl_rule *rule = pl_rules_find(caller.range->rules, trial->value[PL_REG_PC] - 1 - caller.range->bias);
    if (rule->kind != PL_RULE_NONE && (rule->kind != PL_RULE_OFFSETS || rule->cfa_register != PL_REG_FP))
        return true;
    uint64_t fp = slot_addr - offsetof(struct pl_frame_record, return_address), size;
    trial->value[PL_REG_FP] = fp;
    trial->known |= PL_REG_BIT(PL_REG_FP);
    return !pl_arch_frame_size(code_of(caller), &size) || trial->value[PL_REG_SP] + size == fp;
}

static bool leads_to_root(struct pl_walk trial, struct pl_walk *walk, uint64_t first_return, uint64_t slot_addr)
{
    size_t frames = walk->unwinder->frames.count;
    enum pl_walk_result result = pl_walk_take_frame(&trial);
    if (trial.value[PL_REG_PC] != first_return || trial.value[PL_REG_SP] <= slot_addr)
        result = PL_WALK_BAD_FRAME;
    for (size_t depth = 0; result == PL_WALK_ON && depth < TRIAL_DEPTH_LIMIT; depth++)
        result = pl_walk_take_frame(&trial);
    walk->unwinder->frames.count = frames;
    pl_walk_share_window(walk, &trial);
    return result <= PL_WALK_ROOT;
}

/* Takes both frames. Where several calls may be the one, the caller is shown at its start, which claims no line of
 * them. */
static enum pl_walk_result take_caller(struct pl_walk *walk, struct function caller, struct sites sites)
{
    enum pl_walk_result result = pl_walk_take_frame(walk);
    pl_unwound_frames *frames = &walk->unwinder->frames;
    if (sites.count > 1)
        frames->items[frames->count - 1].elf_addr = caller.extent.start - caller.range->bias;
    return result;
}

enum pl_walk_result pl_step_to_hidden_caller(struct pl_walk *walk, const struct pl_code_range *range,
                                             const struct pl_rule *rule)
{
    struct function ours = function_at(walk, walk->value[PL_REG_PC]);
    uint64_t lowest = walk->value[PL_REG_SP] + (uint64_t)rule->cfa_offset, word;
    for (uint64_t slot_addr = lowest, trials = 0; ours.range && slot_addr - lowest < SEARCH_SIZE_LIMIT &&
                                                  trials < TRIAL_LIMIT && pl_walk_word(walk, slot_addr, &word);
         slot_addr += sizeof(word)) {
        uint64_t return_address = pl_arch_strip_signature(word), start = pl_walk_callee(walk, return_address);
        struct function caller = start ? function_from(walk, start) : (struct function){0};
        if (!caller.range)
            continue;
        trials++;
        struct sites sites = find_sites(walk, caller, ours.extent.start);
        struct pl_walk trial = *walk;
        trial.value[PL_REG_RA] = sites.return_address;
        trial.known |= PL_REG_BIT(PL_REG_RA);
        if (!sites.count || pl_step_by_rule(&trial, range, rule) != PL_WALK_ON)
            continue;
        trial.interrupted = false;
        if (supply_frame_pointer(&trial, caller, slot_addr) && leads_to_root(trial, walk, return_address, slot_addr)) {
            pl_walk_share_window(&trial, walk);
            *walk = trial;
            return take_caller(walk, caller, sites);
        }
    }
    return PL_WALK_NO_RULE;
}
