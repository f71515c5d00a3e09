/* libdw doesn't tell a frame description's bounds, so this reads just those.
 * The layout is in the Linux Standard Base Core specification, "Exception Frames". */
#include "binary/extents.h"

#include <dwarf.h>
#include <elf.h>

#include "base/cursor.h"
#include "binary/elf.h"

/* A DW_EH_PE_ encoded value. `origin` is the address of the cursor's first byte. */
static uint64_t read_encoded(struct pl_cursor *in, uint8_t encoding, uint64_t origin)
{
    static const uint8_t widths[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? origin + in->offset : 0;
    size_t width = widths[encoding & 7];
    if (!width)
        return base + pl_cursor_varint(in);
    return base + (encoding & DW_EH_PE_signed ? (uint64_t)pl_cursor_int(in, width) : pl_cursor_uint(in, width));
}

/* How the descriptions that share the common entry at `offset` encode their addresses. */
static uint8_t address_encoding(struct pl_bytes table, uint64_t offset)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_skip(table, offset));
    pl_cursor_bytes(&in, 9); /* Length, id and version. */
    const char *augmentation = pl_cursor_string(&in);
    if (*augmentation != 'z')
        return DW_EH_PE_absptr;
    for (int i = 0; i < 4; i++) /* Code and data alignment, return register, augmentation length. */
        pl_cursor_varint(&in);
    for (const char *letter = augmentation + 1; *letter && !in.failed; letter++) {
        if (*letter == 'R')
            return (uint8_t)pl_cursor_uint(&in, 1);
        if (*letter == 'L')
            pl_cursor_uint(&in, 1);
        else if (*letter == 'P')
            read_encoded(&in, (uint8_t)pl_cursor_uint(&in, 1), 0);
    }
    return DW_EH_PE_absptr;
}

static struct pl_elf_part find_table(const struct pl_elf *elf)
{
    struct pl_elf_part table = pl_elf_section(elf, ".eh_frame"), header = pl_elf_segment(elf, PT_GNU_EH_FRAME, 0, 0);
    if (table.bytes.size || !header.bytes.size)
        return table;
    struct pl_cursor in = pl_cursor_over(header.bytes);
    uint8_t encoding = (uint8_t)(pl_cursor_uint(&in, 4) >> 8);
    table.elf_addr = read_encoded(&in, encoding, header.elf_addr);
    table.bytes = pl_elf_bytes_from(elf, table.elf_addr);
    return table;
}

static int by_start(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_extent *)left)->start, ((const struct pl_extent *)right)->start);
}

void pl_extents_load(const struct pl_elf *elf, pl_extents *out)
{
    struct pl_elf_part table = find_table(elf);
    struct pl_cursor all = pl_cursor_over(table.bytes);
    uint64_t last_common = UINT64_MAX;
    uint8_t encoding = 0;
    for (uint64_t size; (size = pl_cursor_uint(&all, 4));) {
        uint64_t offset = all.offset;
        struct pl_cursor in = pl_cursor_over(pl_cursor_bytes(&all, size));
        uint64_t back = pl_cursor_uint(&in, 4);
        if (!back)
            continue;
        if (offset - back != last_common) {
            last_common = offset - back;
            encoding = address_encoding(table.bytes, last_common);
        }
        uint64_t start = read_encoded(&in, encoding, table.elf_addr + offset);
        uint64_t length = read_encoded(&in, encoding & 0x0f, 0);
        if (!in.failed && length)
            PL_VEC_PUSH(out, (struct pl_extent){start, start + length});
    }
    PL_VEC_SORT(out, by_start);
}

const struct pl_extent *pl_extents_find(const pl_extents *extents, uint64_t elf_addr)
{
    size_t rank = PL_VEC_RANK(extents, start, elf_addr);
    return rank && elf_addr < extents->items[rank - 1].end ? &extents->items[rank - 1] : NULL;
}

const struct pl_extent *pl_extents_find_unsorted(const pl_extents *extents, uint64_t elf_addr)
{
    for (size_t i = 0; i < extents->count; i++) {
        if (elf_addr >= extents->items[i].start && elf_addr < extents->items[i].end)
            return &extents->items[i];
    }
    return NULL;
}

uint64_t pl_extents_start(const pl_extents *extents, uint64_t elf_addr)
{
    size_t rank = PL_VEC_RANK(extents, start, elf_addr);
    if (!rank)
        return 0;
    struct pl_extent before = extents->items[rank - 1];
    return elf_addr < before.end ? before.start : before.end;
}
