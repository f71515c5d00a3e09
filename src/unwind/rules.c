#include "unwind/rules.h"

#include "binary/elf.h"
#include "binary/go_table.h"

/* The loader's entry code has no unwind tables, and is no longer than this. */
enum {
    ENTRY_CODE_SIZE = 128
};
/* In a large program most sampled addresses are seen once. Past this many, the cache starts afresh. */
enum {
    CACHE_LIMIT = 10000
};

struct pl_rules *pl_rules_new(struct pl_elf *elf)
{
    struct pl_rules *rules = PL_NEW(struct pl_rules);
    rules->elf = elf;
    return rules;
}

void pl_rules_free(struct pl_rules *rules)
{
    if (!rules)
        return;
    free(rules->recent);
    PL_TABLE_FINI(&rules->cache);
    free(rules->rows.items);
    free(rules->ops.items);
    free(rules->functions.items);
    pl_cfi_close(rules->cfi);
    pl_go_table_close(rules->go);
    free(rules);
}

struct pl_extent pl_rules_function(struct pl_rules *rules, uint64_t elf_addr)
{
    if (!rules->has_functions)
        pl_extents_load(rules->elf, &rules->functions);
    rules->has_functions = true;
    const struct pl_extent *function = pl_extents_find(&rules->functions, elf_addr);
    return function ? *function : (struct pl_extent){0};
}

/* A frame that has pushed `size` bytes since it was called. */
static struct pl_rule plain_frame(uint32_t size)
{
    return (struct pl_rule){.kind = PL_RULE_OFFSETS,
                            .cfa_register = PL_REG_SP,
                            .cfa_offset = (int32_t)(size + PL_ARCH_CALL_PUSHES),
                            .return_address = -PL_ARCH_CALL_PUSHES};
}

static bool is_one_of(const char *name, const char *first, const char *second)
{
    return !strcmp(name, first) || !strcmp(name, second);
}

static struct pl_rule go_rule(const struct pl_go_frame *frame)
{
    struct pl_rule rule = plain_frame(frame->size);
    /* Every Go frame starts with a frame record; or with a link register, ends in the middle of one. */
    if (PL_ARCH_HAS_LINK_REGISTER)
        rule.return_address = (pl_frame_offset)-rule.cfa_offset;
    if (frame->size)
        rule.saved[0] = (pl_frame_offset)(rule.return_address - (int)sizeof(uint64_t));
    if (frame->switches_stack && strcmp(frame->function, "runtime.clone") != 0 && strcmp(frame->function, "gogo") != 0)
        rule.kind = frame->size ? PL_RULE_STACK_SWITCH : PL_RULE_BARE_STACK_SWITCH;
    else if (frame->switches_stack) /* These leave for good: there may be no way back. */
        rule.kind = PL_RULE_NONE;
    /* The scheduler's stack starts afresh at mcall and morestack; a signal handler does have a caller. */
    if ((frame->is_top && !strstr(frame->function, "igtramp")) ||
        is_one_of(frame->function, "runtime.mcall", "runtime.morestack"))
        rule.kind = PL_RULE_ROOT;
    rule.flags = PL_RULE_IS_GO;
    if (is_one_of(frame->function, "runtime.asyncPreempt", "runtime.sigpanic"))
        rule.flags |= PL_RULE_CALLER_INTERRUPTED;
    return rule;
}

static bool fits_offset(struct pl_cfi_place place, pl_frame_offset *offset)
{
    *offset = (pl_frame_offset)(place.kind == PL_CFI_AT_CFA ? place.offset : 0);
    return place.kind == PL_CFI_SAME || (*offset && *offset == place.offset);
}

static bool reduce_row(const struct pl_cfi_row *row, struct pl_rule *rule)
{
    *rule =
        (struct pl_rule){.kind = PL_RULE_OFFSETS, .cfa_register = row->cfa.reg, .cfa_offset = (int32_t)row->cfa.offset};
    bool fits = !row->signal_frame && row->cfa.kind == PL_CFI_REGISTER && rule->cfa_offset == row->cfa.offset &&
                row->registers[PL_REG_SP].kind <= PL_CFI_UNDEFINED &&
                fits_offset(row->registers[PL_REG_RA], &rule->return_address) &&
                (rule->return_address || PL_ARCH_HAS_LINK_REGISTER);
    for (size_t i = 0; fits && i < PL_REG_PRESERVED_COUNT; i++)
        fits = fits_offset(row->registers[pl_arch_preserved[i]], &rule->saved[i]);
    return fits;
}

static struct pl_rule table_rule(struct pl_rules *rules, const struct pl_cfi_row *row)
{
    struct pl_rule rule;
    if (row->registers[PL_REG_RA].kind == PL_CFI_UNDEFINED)
        return (struct pl_rule){.kind = PL_RULE_ROOT};
    if (reduce_row(row, &rule))
        return rule;
    return (struct pl_rule){.kind = PL_RULE_ROW,
                            .flags = row->signal_frame ? PL_RULE_CALLER_INTERRUPTED | PL_RULE_NEVER_CALLS : 0,
                            .cfa_offset = (int32_t)PL_VEC_PUSH(&rules->rows, *row)};
}

/* Whether the address is in the signal return code, or is the byte before it. */
static bool in_signal_return(const struct pl_elf *elf, uint64_t elf_addr)
{
    for (uint64_t back = 0; back <= PL_ARCH_SIGNAL_RETURN_SIZE; back++) {
        if (pl_arch_is_signal_return(pl_elf_bytes_from(elf, elf_addr + 1 - back)))
            return true;
    }
    return false;
}

/* Code whose address was planted as a return address. */
static bool find_planted(const struct pl_elf *elf, uint64_t elf_addr, struct pl_rule *rule)
{
    if (in_signal_return(elf, elf_addr)) {
        *rule = (struct pl_rule){.kind = PL_RULE_SIGNAL, .flags = PL_RULE_CALLER_INTERRUPTED | PL_RULE_NEVER_CALLS};
        return true;
    }
    int64_t distance;
    *rule = (struct pl_rule){.kind = PL_RULE_ROOT, .flags = PL_RULE_NEVER_CALLS};
    return pl_arch_is_context_start(pl_elf_bytes_from(elf, elf_addr + 1)) &&
           !(PL_ARCH_HAS_LINK_REGISTER && pl_arch_call_before(pl_elf_bytes_before(elf, elf_addr + 1), &distance));
}

static struct pl_rule work_out(struct pl_rules *rules, uint64_t elf_addr)
{
    if (!pl_elf_is_native(rules->elf))
        return (struct pl_rule){.kind = PL_RULE_NONE};

    struct pl_go_frame go_frame;
    struct pl_cfi_row row;
    struct pl_rule planted;
    /* On AArch64 the tables for these are another function's, or leave out the frame that was interrupted. */
    if (PL_ARCH_HAS_LINK_REGISTER && find_planted(rules->elf, elf_addr, &planted))
        return planted;
    bool in_go = rules->go && pl_go_table_frame(rules->go, elf_addr, &go_frame);
    if (!in_go && pl_cfi_find(rules->cfi, elf_addr, &row, &rules->ops))
        return table_rule(rules, &row);
    if (find_planted(rules->elf, elf_addr, &planted))
        return planted;

    uint64_t entry = pl_elf_entry(rules->elf);
    if (entry && (in_go ? elf_addr == entry : elf_addr - entry < ENTRY_CODE_SIZE))
        return (struct pl_rule){.kind = PL_RULE_ROOT};
    if (in_go)
        return go_rule(&go_frame);
    struct pl_elf_part stubs = pl_elf_stubs_at(rules->elf, elf_addr); /* lld and mold describe none. */
    if (stubs.bytes.size)
        return plain_frame(pl_arch_plt_pushed(stubs.bytes, elf_addr - stubs.elf_addr));
    return (struct pl_rule){.kind = PL_RULE_NONE};
}

static void forget(struct pl_rules *rules)
{
    memset(rules->recent, 0, PL_RULES_RECENT * sizeof(*rules->recent));
    rules->recent[0].kind = PL_RULE_NONE; /* An empty slot passes for address 0, which belongs in this one. */
    PL_TABLE_CLEAR(&rules->cache);
    rules->rows.count = rules->ops.count = 0;
    pl_cfi_close(rules->cfi); /* libdw keeps all that it has parsed, too. */
    rules->cfi = pl_cfi_open(rules->elf);
}

const struct pl_rule *pl_rules_fetch(struct pl_rules *rules, uint64_t elf_addr, size_t slot)
{
    if (!rules->recent) {
        rules->recent = pl_alloc(PL_RULES_RECENT, sizeof(*rules->recent));
        rules->go = pl_go_table_open(rules->elf);
        forget(rules);
    }
    uint32_t id = PL_TABLE_FIND(&rules->cache, &elf_addr, sizeof(elf_addr));
    if (id == PL_NO_ID) {
        if (rules->cache.count >= CACHE_LIMIT)
            forget(rules);
        struct pl_rule rule = work_out(rules, elf_addr);
        if (PL_ARCH_HAS_LINK_REGISTER && pl_elf_is_native(rules->elf))
            pl_rule_check_against_code(rules->elf, elf_addr, &rule);
        rule.elf_addr = elf_addr;
        id = PL_TABLE_INTERN_KEY(&rules->cache, rule, sizeof(rule.elf_addr));
    }
    rules->recent[slot] = rules->cache.items[id];
    return &rules->recent[slot];
}
