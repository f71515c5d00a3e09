/* Steps over the rarer frames that are described: by a general row of the tables, or by the kernel's ABI. */
#include "unwind/walk.h"

static bool read_register(void *walk, unsigned reg, uint64_t *value)
{
    return pl_walk_register(walk, reg, value);
}

static bool read_word(void *walk, uint64_t proc_addr, uint64_t *value)
{
    return pl_walk_word(walk, proc_addr, value);
}

static bool resolve(const struct pl_cfi_machine *machine, const struct pl_rules *rules, struct pl_cfi_place place,
                    unsigned reg, uint64_t *value)
{
    struct pl_walk *walk = machine->self;
    uint64_t slot_addr = machine->cfa + (uint64_t)place.offset;
    switch (place.kind) {
    case PL_CFI_SAME:
        return pl_walk_register(walk, reg, value);
    case PL_CFI_REGISTER:
        if (!pl_walk_register(walk, place.reg, value))
            return false;
        *value += (uint64_t)place.offset;
        return true;
    case PL_CFI_EXPRESSION:
        return pl_cfi_evaluate(rules->ops.items + place.first_op, place.op_count, machine, value);
    case PL_CFI_AT_EXPRESSION:
        if (!pl_cfi_evaluate(rules->ops.items + place.first_op, place.op_count, machine, &slot_addr))
            return false;
        break;
    case PL_CFI_AT_CFA:
        break;
    default:
        return false;
    }
    if (walk->interrupted && reg != PL_REG_RA && pl_walk_was_popped(walk, slot_addr))
        return pl_walk_register(walk, reg, value);
    return pl_walk_word(walk, slot_addr, value);
}

static void replace_registers(struct pl_walk *walk, const uint64_t value[PL_REG_COUNT], pl_register_set known)
{
    memcpy(walk->value, value, sizeof(walk->value));
    memset(walk->saved_at, 0, sizeof(walk->saved_at));
    walk->known = known;
}

enum pl_walk_result pl_step_by_row(struct pl_walk *walk, const struct pl_rules *rules, const struct pl_cfi_row *row)
{
    struct pl_cfi_machine machine = {read_register, read_word, walk, 0};
    uint64_t cfa, value[PL_REG_COUNT] = {0};
    if (!resolve(&machine, rules, row->cfa, PL_REG_SP, &cfa))
        return PL_WALK_BAD_FRAME;
    machine.cfa = cfa;

    pl_register_set known = 0;
    for (unsigned reg = 0; reg < PL_REG_COUNT; reg++)
        known |= (pl_register_set)resolve(&machine, rules, row->registers[reg], reg, &value[reg]) << reg;
    if (row->registers[PL_REG_SP].kind <= PL_CFI_UNDEFINED) {
        value[PL_REG_SP] = cfa;
        known |= PL_REG_BIT(PL_REG_SP);
    }
    if (!(known >> PL_REG_RA & known >> PL_REG_SP & 1))
        return PL_WALK_BAD_FRAME;
    if (value[PL_REG_RA] == walk->value[PL_REG_PC] && row->registers[PL_REG_RA].kind == PL_CFI_SAME)
        return PL_WALK_BAD_FRAME; /* It would be its own caller, up to the limit on depth. */
    value[PL_REG_PC] = pl_arch_strip_signature(value[PL_REG_RA]);
    known &= ~PL_REG_BIT(PL_REG_RA); /* The call has overwritten the caller's link register. */
    replace_registers(walk, value, known | PL_REG_BIT(PL_REG_PC));
    return PL_WALK_ON;
}

enum pl_walk_result pl_step_over_signal(struct pl_walk *walk)
{
    uint64_t value[PL_REG_COUNT], context = walk->value[PL_REG_SP] + PL_ARCH_SIGNAL_CONTEXT_AT;
    for (unsigned reg = 0; reg < PL_REG_COUNT; reg++) {
        if (!pl_walk_word(walk, context + pl_arch_signal_context_offset(reg), &value[reg]))
            return PL_WALK_BAD_FRAME;
    }
    replace_registers(walk, value, PL_REG_ALL);
    return PL_WALK_ON;
}
