#include "runtime/hotspot/lookahead.h"

#include "base/table.h"

enum {
    METHOD_STEP_LIMIT = 96,
    STUB_STEP_LIMIT = 4096,
    PENDING_LIMIT = 64,
    FRAME_SIZE_LIMIT = 1 << 24,
};

static const struct pl_stack_place nowhere = {PL_REG_NONE, 0};

/* The two registers after some instructions, in terms of their values before. */
struct state {
    uint32_t offset;
    struct pl_stack_place sp, fp;
    struct pl_stack_place fp_from; /* If it has been loaded from the stack: from where. */
    struct pl_stack_place kept_at; /* Where those instructions have put the first frame pointer. */
    bool popped_fp;
};

static struct state start_at(uint32_t offset)
{
    return (struct state){offset, {PL_REG_SP, 0}, {PL_REG_FP, 0}, nowhere, nowhere};
}

static struct pl_stack_place plus(struct pl_stack_place place, int32_t amount)
{
    int64_t sum = (int64_t)place.offset + amount;
    return llabs(sum) < FRAME_SIZE_LIMIT ? (struct pl_stack_place){place.base, (int32_t)sum} : nowhere;
}

static bool is_first_fp(struct pl_stack_place place)
{
    return place.base == PL_REG_FP && !place.offset;
}

static void pop_fp(struct state *state)
{
    bool was_kept = state->sp.base != PL_REG_NONE && state->kept_at.base == state->sp.base &&
                    state->kept_at.offset == state->sp.offset;
    state->fp = was_kept ? (struct pl_stack_place){PL_REG_FP, 0} : nowhere;
    state->fp_from = was_kept ? nowhere : state->sp;
    state->popped_fp = true;
}

static struct pl_instruction run_next(struct pl_bytes code, struct state *state)
{
    struct pl_instruction next = pl_arch_instruction(pl_bytes_skip(code, state->offset));
    struct pl_stack_place source = next.from == PL_REG_SP ? state->sp : next.from == PL_REG_FP ? state->fp : nowhere;
    state->offset += next.size;
    switch (next.kind) {
    case PL_INSTRUCTION_PUSH:
        state->sp = plus(state->sp, -8);
        state->kept_at = next.from == PL_REG_FP && is_first_fp(source) ? state->sp : state->kept_at;
        break;
    case PL_INSTRUCTION_STORE:
        if (next.to == PL_REG_SP && next.from == PL_REG_FP && is_first_fp(source))
            state->kept_at = plus(state->sp, next.amount);
        break;
    case PL_INSTRUCTION_LEAVE:
    case PL_INSTRUCTION_POP:
        state->sp = next.kind == PL_INSTRUCTION_LEAVE ? state->fp : state->sp;
        if (next.kind == PL_INSTRUCTION_LEAVE || next.to == PL_REG_FP)
            pop_fp(state);
        state->sp = plus(state->sp, 8);
        break;
    case PL_INSTRUCTION_MOVE:
        if (next.to == PL_REG_SP || next.to == PL_REG_FP)
            *(next.to == PL_REG_SP ? &state->sp : &state->fp) = plus(source, next.amount);
        break;
    default:
        break;
    }
    return next;
}

static struct pl_frame_exit returning(const struct state *state)
{
    bool knows_fp = is_first_fp(state->fp) || state->fp_from.base != PL_REG_NONE;
    return (struct pl_frame_exit){knows_fp ? state->sp : nowhere, state->fp_from};
}

struct pl_frame_exit pl_lookahead_to_return(struct pl_bytes code, uint32_t offset)
{
    struct pl_frame_exit found = {nowhere, nowhere}, by_jump = found;
    PL_TABLE(uint32_t) targets = {0};
    struct state pending[PENDING_LIMIT] = {start_at(offset)};
    for (size_t count = 1, steps = 0; count && steps < STUB_STEP_LIMIT && found.return_address.base == PL_REG_NONE;
         steps++) {
        struct state state = pending[--count];
        struct pl_instruction next = run_next(code, &state);
        uint32_t target = state.offset + (uint32_t)next.amount;
        bool jumps_away = next.kind == PL_INSTRUCTION_JUMP && target >= code.size;
        if (next.kind == PL_INSTRUCTION_RETURN)
            found = returning(&state);
        else if ((jumps_away || next.kind == PL_INSTRUCTION_JUMP_INDIRECT) &&
                 by_jump.return_address.base == PL_REG_NONE)
            by_jump = returning(&state);
        if ((next.kind == PL_INSTRUCTION_JUMP || next.kind == PL_INSTRUCTION_BRANCH) && target < code.size &&
            count + 2 <= PENDING_LIMIT && PL_TABLE_FIND(&targets, &target, sizeof(target)) == PL_NO_ID) {
            PL_TABLE_INTERN(&targets, target);
            pending[count] = state;
            pending[count++].offset = target;
        }
        if (!pl_instruction_ends_block(next))
            pending[count++] = state;
    }
    PL_TABLE_FINI(&targets);
    return found.return_address.base == PL_REG_NONE ? by_jump : found;
}

struct pl_frame_exit pl_lookahead_in_method(struct pl_bytes code, uint32_t offset, uint32_t complete,
                                            uint32_t frame_size)
{
    struct pl_frame_exit exit = pl_frame_exit_of_size(frame_size);
    struct state state = start_at(offset);
    bool in_prologue = offset < complete;
    for (unsigned steps = 0; !in_prologue || state.offset < complete; steps++) {
        struct pl_instruction next = run_next(code, &state);
        if (steps == METHOD_STEP_LIMIT || next.kind == PL_INSTRUCTION_HALT)
            return exit;
        if (in_prologue || !pl_instruction_ends_block(next))
            continue;
        if (next.kind != PL_INSTRUCTION_RETURN && !state.popped_fp)
            break;
        /* In the body, a store of the frame pointer is a spill like any other. */
        return (struct pl_frame_exit){state.sp, state.popped_fp ? state.fp_from : nowhere};
    }
    if (state.sp.base != PL_REG_SP)
        return exit;
    exit.return_address = plus(exit.return_address, state.sp.offset);
    exit.saved_fp = in_prologue && state.kept_at.base != PL_REG_NONE ? nowhere : plus(exit.saved_fp, state.sp.offset);
    return exit;
}
