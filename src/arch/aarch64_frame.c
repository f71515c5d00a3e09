#include "arch/aarch64_frame.h"

#include "arch/aarch64_effect.h"
#include "arch/aarch64_encoding.h"

enum {
    AHEAD_LIMIT = 256, /* Instructions. */
    BEHIND_LIMIT = 48,
    FIRST_KEPT = 19, /* From here to x30, a function hands registers back as it got them. */
    KEPT_COUNT = PL_REG_RA + 1 - FIRST_KEPT,
    STUB_REGISTER = 17,
    OFFSET_LIMIT = 1 << 29,
};

/* An address, from the value that a register had where the run began. */
struct place {
    uint8_t base; /* PL_REG_SP, PL_REG_FP, or 0 if the address isn't known. */
    int64_t offset;
};

/* What some instructions in a row have done. */
struct run {
    struct place sp, fp;
    struct place stored[KEPT_COUNT]; /* Where the value that each had at first was put. */
    struct place loaded[KEPT_COUNT]; /* Where its present value was, at first. */
    pl_register_set spoilt;          /* These hold neither. */
    bool has_lowered, has_raised;    /* The stack pointer; only the later is set. */
};

static const struct run fresh = {{PL_REG_SP, 0}, {PL_REG_FP, 0}};

static struct pl_a64_effect effect_at(struct pl_bytes code, size_t offset)
{
    return pl_a64_effect((uint32_t)pl_bytes_uint_at(code, offset, PL_A64_SIZE));
}

static struct place place_of(const struct run *run, unsigned reg, int64_t offset)
{
    struct place place = reg == PL_REG_SP ? run->sp : reg == PL_REG_FP ? run->fp : (struct place){0};
    return (struct place){place.base, place.offset + offset};
}

static void assign(struct run *run, unsigned reg, struct place value)
{
    if (reg == PL_REG_SP && value.base) {
        run->has_lowered = value.base == run->sp.base && value.offset < run->sp.offset;
        run->has_raised = !run->has_lowered;
    }
    if (reg == PL_REG_SP || reg == PL_REG_FP)
        *(reg == PL_REG_SP ? &run->sp : &run->fp) = value;
    run->spoilt |= PL_REG_BIT(reg);
}

static void move_word(struct run *run, bool loads, unsigned reg, struct place slot)
{
    if (reg < FIRST_KEPT || reg > PL_REG_RA)
        return;
    struct place *stored = &run->stored[reg - FIRST_KEPT], *loaded = &run->loaded[reg - FIRST_KEPT];
    if (!loads) {
        if (!stored->base && !(run->spoilt & PL_REG_BIT(reg)))
            *stored = slot;
        return;
    }
    assign(run, reg, (struct place){0});
    if (!slot.base)
        return;
    run->spoilt &= ~PL_REG_BIT(reg);
    if (slot.base != stored->base || slot.offset != stored->offset)
        *loaded = slot;
}

static void apply(struct run *run, struct pl_a64_effect effect)
{
    struct place place = place_of(run, effect.base, effect.offset);
    if (effect.kind == PL_A64_ADD)
        assign(run, effect.first, place);
    if (effect.kind == PL_A64_LOAD || effect.kind == PL_A64_STORE) {
        if (effect.step)
            assign(run, effect.base, place_of(run, effect.base, effect.step));
        move_word(run, effect.kind == PL_A64_LOAD, effect.first, place);
        move_word(run, effect.kind == PL_A64_LOAD, effect.second, (struct place){place.base, place.offset + 8});
    }
    for (pl_register_set left = effect.spoils; left; left &= left - 1)
        assign(run, (unsigned)__builtin_ctzll(left), (struct place){0});
}

static bool offset_from(struct place cfa, struct place slot, pl_frame_offset *out)
{
    int64_t offset = slot.base ? slot.offset - cfa.offset : 0;
    *out = (pl_frame_offset)offset;
    return !slot.base || (slot.base == cfa.base && offset < 0 && offset > -OFFSET_LIMIT);
}

static bool describe(struct place cfa, const struct place slots[KEPT_COUNT], struct pl_code_frame *out)
{
    bool fits = cfa.base && offset_from(cfa, slots[PL_REG_RA - FIRST_KEPT], &out->return_address);
    for (size_t i = 0; fits && i < PL_REG_PRESERVED_COUNT; i++)
        fits = offset_from(cfa, slots[pl_arch_preserved[i] - FIRST_KEPT], &out->saved[i]);
    return fits;
}

/* For a run that has come to where the function has no frame. */
static bool describe_exit(const struct run *run, struct pl_code_frame *out)
{
    out->cfa_register = run->sp.base;
    out->cfa_offset = (pl_frame_offset)run->sp.offset;
    return run->sp.offset >= 0 && run->sp.offset < OFFSET_LIMIT &&
           !(run->spoilt & (PL_REG_BIT(PL_REG_RA + 1) - PL_REG_BIT(FIRST_KEPT))) && describe(run->sp, run->loaded, out);
}

static size_t block_start(struct pl_bytes segment, size_t offset)
{
    size_t start = offset;
    while (start >= PL_A64_SIZE && (offset - start) / PL_A64_SIZE < BEHIND_LIMIT &&
           effect_at(segment, start - PL_A64_SIZE).kind < PL_A64_BRANCH)
        start -= PL_A64_SIZE;
    return start;
}

/* Whether the jump at `offset` is a call's last act, and not a turn within the function. */
static bool is_tail_call(struct pl_bytes segment, size_t offset, struct pl_a64_effect jump)
{
    struct run run = fresh;
    size_t start = block_start(segment, offset);
    bool is_stub = false;
    for (size_t at = start; at < offset; at += PL_A64_SIZE) {
        struct pl_a64_effect effect = effect_at(segment, at);
        is_stub |= effect.kind == PL_A64_LOAD && effect.first == STUB_REGISTER && effect.base == STUB_REGISTER - 1;
        apply(&run, effect);
    }
    return (is_stub && jump.kind == PL_A64_JUMP_INDIRECT && jump.base == STUB_REGISTER) ||
           (run.has_raised && run.loaded[PL_REG_RA - FIRST_KEPT].base);
}

enum pl_code_outlook pl_arch_look_ahead(struct pl_bytes segment, size_t offset, struct pl_code_frame *out)
{
    struct run run = fresh, before_lowering = fresh;
    bool has_looped = false, sets_frame_pointer = false;
    for (size_t steps = 0; steps < AHEAD_LIMIT; steps++) {
        struct pl_a64_effect effect = effect_at(segment, offset);
        bool jumps = effect.kind == PL_A64_JUMP || effect.kind == PL_A64_JUMP_INDIRECT;
        if (effect.kind == PL_A64_RETURN || (jumps && is_tail_call(segment, offset, effect)))
            return describe_exit(&run, out) ? PL_OUTLOOK_RETURNS : PL_OUTLOOK_UNKNOWN;
        if (effect.kind > PL_A64_JUMP)
            break;
        if (!run.has_lowered)
            before_lowering = run;
        apply(&run, effect);
        sets_frame_pointer |= effect.kind == PL_A64_ADD && effect.first == PL_REG_FP && effect.base == PL_REG_SP;
        if (run.has_lowered && run.stored[PL_REG_RA - FIRST_KEPT].base)
            return describe_exit(&before_lowering, out) ? PL_OUTLOOK_PROLOGUE : PL_OUTLOOK_UNKNOWN;
        /* Every way leads to the same answer. Once round a loop, try those that lead out. */
        has_looped |= jumps && effect.offset <= 0;
        bool is_taken = jumps || (effect.kind == PL_A64_BRANCH && has_looped && effect.offset > 0);
        offset += is_taken ? (size_t)effect.offset : PL_A64_SIZE;
    }
    return sets_frame_pointer || run.stored[PL_REG_RA - FIRST_KEPT].base ? PL_OUTLOOK_MID_PROLOGUE : PL_OUTLOOK_UNKNOWN;
}

/* Starts afresh at an epilogue: what follows is another way through the function. */
static void apply_to_prologue(struct run *run, struct pl_a64_effect effect)
{
    apply(run, effect);
    if (run->has_raised)
        *run = fresh;
}

bool pl_arch_look_behind(struct pl_bytes segment, size_t offset, struct pl_code_frame *out)
{
    struct run run = fresh;
    for (size_t at = block_start(segment, offset); at < offset; at += PL_A64_SIZE)
        apply_to_prologue(&run, effect_at(segment, at));
    struct place anchor = run.sp.base ? run.sp : run.fp; /* A prologue may realign the stack. */
    out->cfa_register = run.sp.base ? PL_REG_SP : PL_REG_FP;
    out->cfa_offset = (pl_frame_offset)-anchor.offset;
    return run.has_lowered && anchor.base == PL_REG_SP && anchor.offset > -OFFSET_LIMIT &&
           describe(fresh.sp, run.stored, out);
}

bool pl_arch_frame_size(struct pl_bytes function, uint64_t *size)
{
    struct run run = fresh;
    size_t at = 0;
    for (; at < function.size; at += PL_A64_SIZE) {
        struct pl_a64_effect effect = effect_at(function, at);
        if (run.fp.base == PL_REG_SP && effect.kind >= PL_A64_BRANCH)
            break;
        apply_to_prologue(&run, effect);
    }
    bool is_fixed = run.fp.base == PL_REG_SP && run.sp.base == PL_REG_SP && run.fp.offset >= run.sp.offset;
    *size = is_fixed ? (uint64_t)(run.fp.offset - run.sp.offset) : 0;
    for (; is_fixed && at < function.size; at += PL_A64_SIZE) {
        struct pl_a64_effect effect = effect_at(function, at);
        bool is_computed = effect.kind == PL_A64_ADD && effect.first == PL_REG_SP && effect.base != PL_REG_SP;
        is_fixed = !(effect.spoils & PL_REG_BIT(PL_REG_SP)) && !is_computed;
    }
    return is_fixed;
}
