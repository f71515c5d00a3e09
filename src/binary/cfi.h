/* Call frame information: for an address, how to find the caller's registers (DWARF 5, section 6.4). */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

struct pl_elf;
struct pl_cfi;

/* One DWARF expression operation. Its code is a DW_OP_ constant. */
struct pl_cfi_op {
    uint8_t code;
    uint64_t operand, operand2;
};

enum pl_cfi_kind {
    PL_CFI_SAME,
    PL_CFI_UNDEFINED,
    PL_CFI_AT_CFA,        /* In memory, at the canonical frame address plus `offset`. */
    PL_CFI_REGISTER,      /* Register `reg`, plus `offset`. */
    PL_CFI_AT_EXPRESSION, /* In memory, where the expression says. */
    PL_CFI_EXPRESSION,    /* The expression's value. */
};

struct pl_cfi_place {
    uint8_t kind, reg;
    uint16_t op_count;
    uint32_t first_op; /* In the list of operations that the row was read with. */
    int64_t offset;
};

struct pl_cfi_row {
    struct pl_cfi_place cfa, registers[PL_REG_COUNT];
    bool signal_frame;
};

typedef PL_VEC(struct pl_cfi_op) pl_cfi_ops;

/* Borrows `elf`. A file with no tables yields no rows. */
struct pl_cfi *pl_cfi_open(struct pl_elf *elf);
void pl_cfi_close(struct pl_cfi *cfi); /* Accepts NULL. */

/* Looks in .eh_frame, then .debug_frame. Appends the row's expressions to `ops`. It takes microseconds: cache
 * the result by exact address, since elfutils misreports where a row starts. */
bool pl_cfi_find(struct pl_cfi *cfi, uint64_t elf_addr, struct pl_cfi_row *row, pl_cfi_ops *ops);

/* What an expression may look at. Each returns false if the value isn't known. */
struct pl_cfi_machine {
    bool (*read_register)(void *self, unsigned reg, uint64_t *value);
    bool (*read_word)(void *self, uint64_t proc_addr, uint64_t *value);
    void *self;
    uint64_t cfa;
};

bool pl_cfi_evaluate(const struct pl_cfi_op *ops, size_t count, const struct pl_cfi_machine *machine, uint64_t *result);
