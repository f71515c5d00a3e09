#include "arch/aarch64_effect.h"

#include <sys/syscall.h>

#include "arch/aarch64_encoding.h"

enum {
    ZERO = 31 /* In most operands this number means no register, and not the stack pointer. */
};

static uint8_t register_at(uint32_t word, unsigned lowest)
{
    return (uint8_t)pl_a64_field(word, lowest, 5);
}

static pl_register_set unless_zero(unsigned reg)
{
    return reg == ZERO ? 0 : PL_REG_BIT(reg);
}

static struct pl_a64_effect spoiling(pl_register_set registers)
{
    return (struct pl_a64_effect){PL_A64_OTHER, .spoils = registers};
}

static struct pl_a64_effect of_control(uint32_t word)
{
    if (pl_a64_is_direct_call(word) || pl_a64_is_indirect_call(word))
        return (struct pl_a64_effect){PL_A64_CALL};
    if (word >> 26 == 5)
        return (struct pl_a64_effect){PL_A64_JUMP, .offset = pl_a64_signed_field(word, 0, 26) * PL_A64_SIZE};
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        return (struct pl_a64_effect){PL_A64_BRANCH, .offset = pl_a64_signed_field(word, 5, 19) * PL_A64_SIZE};
    if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        return (struct pl_a64_effect){PL_A64_BRANCH, .offset = pl_a64_signed_field(word, 5, 14) * PL_A64_SIZE};
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
        return (struct pl_a64_effect){PL_A64_RETURN};
    if ((word & 0xfefff000) == 0xd61f0000)
        return (struct pl_a64_effect){PL_A64_JUMP_INDIRECT, .base = register_at(word, 5)};
    if ((word & 0xffc00000) == 0xd5000000) /* Hints, among them those that sign; barriers; mrs */
        return spoiling(pl_a64_field(word, 21, 1) ? unless_zero(register_at(word, 0)) : 0);
    return word == PL_A64_SVC ? spoiling(PL_REG_BIT(0)) : (struct pl_a64_effect){PL_A64_HALT};
}

static struct pl_a64_effect transfer(uint32_t word, bool loads, bool is_whole, uint8_t second)
{
    uint8_t first = register_at(word, 0);
    bool is_vector = pl_a64_field(word, 26, 1);
    is_whole = is_whole && !is_vector;
    return (struct pl_a64_effect){
        .kind = loads ? PL_A64_LOAD : PL_A64_STORE,
        .first = is_whole && first != ZERO ? first : PL_A64_NO_REGISTER,
        .second = is_whole && second != ZERO ? second : PL_A64_NO_REGISTER,
        .base = register_at(word, 5),
        .spoils = loads && !is_whole && !is_vector ? unless_zero(first) | unless_zero(second) : 0,
    };
}

/* Pairs and single registers say alike whether the base moves: 1 for afterwards, and 3 for before. */
static struct pl_a64_effect indexed(struct pl_a64_effect effect, unsigned mode, int64_t amount)
{
    effect.offset = mode == 1 ? 0 : amount;
    effect.step = mode & 1 ? amount : 0;
    return effect;
}

static struct pl_a64_effect of_transfer(uint32_t word)
{
    unsigned size = pl_a64_field(word, 30, 2), operation = pl_a64_field(word, 22, 2);
    bool is_vector = pl_a64_field(word, 26, 1);
    if ((word & 0x38000000) == 0x28000000) { /* A pair. */
        int64_t width = is_vector ? 4 << size : size == 2 ? 8 : 4;
        return indexed(transfer(word, operation & 1, size == 2, register_at(word, 10)), pl_a64_field(word, 23, 2),
                       pl_a64_signed_field(word, 15, 7) * width);
    }
    if (!is_vector && size == 3 && operation == 2 && (word & 0x38000000) == 0x38000000) /* A prefetch, or an atomic. */
        return spoiling((word & 0x01200c00) == 0x00200000 ? unless_zero(register_at(word, 0)) : 0);
    if ((word & 0x3b000000) == 0x39000000)
        return indexed(transfer(word, operation, size == 3, ZERO), 0, (int64_t)pl_a64_field(word, 10, 12) << size);
    if ((word & 0x3b200000) == 0x38000000)
        return indexed(transfer(word, operation, size == 3, ZERO), pl_a64_field(word, 10, 2),
                       pl_a64_signed_field(word, 12, 9));
    if (is_vector) /* Whole structures, which may move their base. */
        return spoiling((word & 0xbe800000) == 0x0c800000 ? PL_REG_BIT(register_at(word, 5)) : 0);
    bool only_stores = (word & 0x3be00c00) == 0x38200800 || (word & 0x3fe00000) == 0x08800000;
    return spoiling(only_stores ? 0 : unless_zero(register_at(word, 0)));
}

static struct pl_a64_effect of_immediate(uint32_t word)
{
    uint8_t to = register_at(word, 0);
    if ((word & 0xbf800000) == 0x91000000) { /* add, sub, and mov with sp */
        int64_t amount = (int64_t)pl_a64_field(word, 10, 12) << 12 * pl_a64_field(word, 22, 1);
        return (struct pl_a64_effect){PL_A64_ADD, .first = to, .base = register_at(word, 5),
                                      .offset = pl_a64_field(word, 30, 1) ? -amount : amount};
    }
    /* Nothing follows these calls but another function. */
    if (pl_a64_is_move_constant(word, PL_REG_SYSCALL_NUMBER, SYS_exit) ||
        pl_a64_is_move_constant(word, PL_REG_SYSCALL_NUMBER, SYS_exit_group) ||
        pl_a64_is_move_constant(word, PL_REG_SYSCALL_NUMBER, SYS_rt_sigreturn))
        return (struct pl_a64_effect){PL_A64_HALT};
    bool is_logical = (word & 0x1f800000) == 0x12000000 && pl_a64_field(word, 29, 2) != 3;
    return spoiling(is_logical ? PL_REG_BIT(to) : unless_zero(to));
}

struct pl_a64_effect pl_a64_effect(uint32_t word)
{
    uint8_t to = register_at(word, 0);
    if ((word & 0x1c000000) == 0x14000000)
        return of_control(word);
    if ((word & 0x0a000000) == 0x08000000)
        return of_transfer(word);
    if ((word & 0x1c000000) == 0x10000000)
        return of_immediate(word);
    if ((word & 0x3f200000) == 0x0b200000 || (word & 0xffa0f800) == 0x04205000) /* add with an extension; addvl */
        return spoiling(PL_REG_BIT(to));
    if ((word & 0x0e000000) == 0x0a000000) /* Among registers. A conditional comparison has no destination. */
        return spoiling((word & 0x1fe00000) == 0x1a400000 ? 0 : unless_zero(to));
    /* What vector instructions put in general registers doesn't matter: they neither build nor undo a frame. */
    return word >> 16 ? spoiling(0) : (struct pl_a64_effect){PL_A64_HALT};
}
