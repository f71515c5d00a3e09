/* Where the instructions know better than the tables. */
#include "arch/aarch64_encoding.h"
#include "arch/aarch64_frame.h"
#include "binary/elf.h"
#include "unwind/rules.h"

static bool find_frame(struct pl_bytes segment, size_t offset, const struct pl_rule *rule, struct pl_code_frame *frame)
{
    enum pl_code_outlook outlook = pl_arch_look_ahead(segment, offset, frame);
    if (outlook == PL_OUTLOOK_RETURNS)
        return true;
    if (rule->kind == PL_RULE_OFFSETS && rule->return_address)
        return outlook == PL_OUTLOOK_PROLOGUE;
    if (rule->kind == PL_RULE_OFFSETS && (rule->cfa_register != PL_REG_SP || rule->cfa_offset))
        return false;

    /* The tables are missing, or say that nothing has been pushed. */
    struct pl_code_frame so_far;
    if (!pl_arch_look_behind(segment, offset, &so_far))
        return outlook == PL_OUTLOOK_PROLOGUE;
    *frame = so_far;
    return rule->kind == PL_RULE_OFFSETS || outlook != PL_OUTLOOK_UNKNOWN || so_far.return_address;
}

/* The tables of glibc's lazy binding leave out what the first stub has pushed, and so put the return address above the
 * frame. */
static void enclose_return_address(struct pl_bytes code, struct pl_rule *rule)
{
    /* At its landing pad, before stp x8, x9, [sp, #-208]!, they say nothing yet. */
    if (!rule->cfa_offset && pl_bytes_uint_at(code, PL_A64_SIZE, PL_A64_SIZE) == 0xa9b327e8)
        rule->return_address = sizeof(uint64_t);
    const pl_frame_offset missing = sizeof(struct pl_frame_record);
    if (rule->kind != PL_RULE_OFFSETS || rule->return_address != sizeof(uint64_t) ||
        __builtin_add_overflow(rule->cfa_offset, missing, &rule->cfa_offset))
        return;
    rule->return_address -= missing;
    for (size_t i = 0; i < PL_REG_PRESERVED_COUNT; i++)
        rule->saved[i] = rule->saved[i] ? (pl_frame_offset)((int64_t)rule->saved[i] - missing) : 0;
}

void pl_rule_check_against_code(const struct pl_elf *elf, uint64_t elf_addr, struct pl_rule *rule)
{
    enclose_return_address(pl_elf_bytes_from(elf, elf_addr), rule);
    /* A caller's address is inside an instruction, and the tables do hold at calls. */
    if (elf_addr % PL_A64_SIZE || rule->flags || (rule->kind != PL_RULE_OFFSETS && rule->kind != PL_RULE_NONE) ||
        pl_elf_stubs_at(elf, elf_addr).bytes.size)
        return;
    struct pl_bytes before = pl_elf_bytes_before(elf, elf_addr + 1);
    struct pl_code_frame frame;
    if (!before.size)
        return;
    struct pl_bytes segment = pl_elf_bytes_from(elf, elf_addr + 1 - before.size);
    if (!find_frame(segment, before.size - 1, rule, &frame))
        return;
    *rule = (struct pl_rule){.kind = PL_RULE_OFFSETS,
                             .cfa_register = frame.cfa_register,
                             .cfa_offset = frame.cfa_offset,
                             .return_address = frame.return_address};
    memcpy(rule->saved, frame.saved, sizeof(rule->saved));
}
