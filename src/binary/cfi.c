#include "binary/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/libelf_handle.h"

enum {
    OP_LIMIT = 64
};

struct pl_cfi {
    struct pl_elf *elf;
    Dwarf_CFI *eh_frame;
    Dwarf *debug; /* Opened on the first miss: that can mean decompressing all the debug sections. */
    bool debug_tried;
};

struct pl_cfi *pl_cfi_open(struct pl_elf *elf)
{
    struct pl_cfi *cfi = PL_NEW(struct pl_cfi);
    cfi->elf = elf;
    cfi->eh_frame = dwarf_getcfi_elf(pl_elf_handle(elf));
    return cfi;
}

void pl_cfi_close(struct pl_cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->debug);
    free(cfi);
}

static Dwarf_Frame *find_frame(struct pl_cfi *cfi, uint64_t elf_addr)
{
    Dwarf_Frame *frame;
    if (cfi->eh_frame && !dwarf_cfi_addrframe(cfi->eh_frame, elf_addr, &frame))
        return frame;
    if (!cfi->debug_tried && pl_elf_section(cfi->elf, ".debug_frame").bytes.size)
        cfi->debug = dwarf_begin_elf(pl_elf_handle(cfi->elf), DWARF_C_READ, NULL);
    cfi->debug_tried = true;
    Dwarf_CFI *debug_frame = dwarf_getcfi(cfi->debug);
    return debug_frame && !dwarf_cfi_addrframe(debug_frame, elf_addr, &frame) ? frame : NULL;
}

static struct pl_cfi_place expression(enum pl_cfi_kind kind, const Dwarf_Op *from, size_t count, pl_cfi_ops *ops)
{
    if (!count || count > OP_LIMIT)
        return (struct pl_cfi_place){.kind = PL_CFI_UNDEFINED};
    struct pl_cfi_place place = {.kind = kind, .op_count = (uint16_t)count, .first_op = (uint32_t)ops->count};
    for (size_t i = 0; i < count; i++)
        PL_VEC_PUSH(ops, (struct pl_cfi_op){from[i].atom, from[i].number, from[i].number2});
    return place;
}

static struct pl_cfi_place in_register(uint64_t reg, uint64_t offset)
{
    return (struct pl_cfi_place){reg < PL_REG_COUNT ? PL_CFI_REGISTER : PL_CFI_UNDEFINED, (uint8_t)reg,
                                 .offset = (int64_t)offset};
}

static struct pl_cfi_place read_cfa(Dwarf_Frame *frame, pl_cfi_ops *ops)
{
    Dwarf_Op *from;
    size_t count;
    if (dwarf_frame_cfa(frame, &from, &count))
        return (struct pl_cfi_place){.kind = PL_CFI_UNDEFINED};
    if (count == 1 && from->atom == DW_OP_bregx)
        return in_register(from->number, from->number2);
    return expression(PL_CFI_EXPRESSION, from, count, ops);
}

/* libdw turns each rule into a location expression; this turns the simple ones back. */
static struct pl_cfi_place read_register(Dwarf_Frame *frame, int reg, pl_cfi_ops *ops)
{
    Dwarf_Op scratch[3], *from;
    size_t count;
    if (dwarf_frame_register(frame, reg, scratch, &from, &count))
        return (struct pl_cfi_place){.kind = PL_CFI_UNDEFINED};
    if (!count)
        return (struct pl_cfi_place){.kind = from ? PL_CFI_UNDEFINED : PL_CFI_SAME};
    if (count == 1 && from->atom == DW_OP_regx)
        return in_register(from->number, 0);
    if (from[count - 1].atom == DW_OP_stack_value)
        return expression(PL_CFI_EXPRESSION, from, count - 1, ops);
    if (from->atom == DW_OP_call_frame_cfa && (count == 1 || (count == 2 && from[1].atom == DW_OP_plus_uconst)))
        return (struct pl_cfi_place){.kind = PL_CFI_AT_CFA, .offset = count == 2 ? (int64_t)from[1].number : 0};
    return expression(PL_CFI_AT_EXPRESSION, from, count, ops);
}

bool pl_cfi_find(struct pl_cfi *cfi, uint64_t elf_addr, struct pl_cfi_row *row, pl_cfi_ops *ops)
{
    PL_AUTO_FREE Dwarf_Frame *frame = find_frame(cfi, elf_addr);
    int column = frame ? dwarf_frame_info(frame, NULL, NULL, &row->signal_frame) : -1;
    /* A function that keeps its return address in another register than the link register may just name that one. */
    if (column != PL_REG_RA && !(PL_ARCH_HAS_LINK_REGISTER && column >= 0 && column < PL_REG_SP))
        return false;
    row->cfa = read_cfa(frame, ops);
    for (int reg = 0; reg < PL_REG_COUNT; reg++) {
        /* By definition the caller's stack pointer is the CFA; only odd frames say otherwise. */
        size_t before = ops->count;
        struct pl_cfi_place place = read_register(frame, reg, ops);
        if (reg == PL_REG_SP && place.kind == PL_CFI_EXPRESSION && place.op_count == 1 &&
            ops->items[before].code == DW_OP_call_frame_cfa) {
            ops->count = before;
            place = (struct pl_cfi_place){.kind = PL_CFI_UNDEFINED};
        }
        row->registers[reg] = place;
    }
    if (column != PL_REG_RA)
        row->registers[PL_REG_RA] =
            row->registers[column].kind <= PL_CFI_UNDEFINED ? in_register((uint64_t)column, 0) : row->registers[column];
    /* elfutils reports an untouched rbx as undefined. The ABI says that such registers keep their values. */
    for (size_t i = 0; i < PL_REG_PRESERVED_COUNT; i++) {
        if (row->registers[pl_arch_preserved[i]].kind == PL_CFI_UNDEFINED)
            row->registers[pl_arch_preserved[i]].kind = PL_CFI_SAME;
    }
    return row->cfa.kind != PL_CFI_UNDEFINED;
}
