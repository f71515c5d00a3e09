/* Where functions start and end, according to .eh_frame. It still says so when the symbols are stripped. */
#pragma once

#include "base/vec.h"

struct pl_elf;

struct pl_extent {
    uint64_t start, end;
};

typedef PL_VEC(struct pl_extent) pl_extents;

/* Fills `out`, which must be empty, in order of address. Damage ends the list early. */
void pl_extents_load(const struct pl_elf *elf, pl_extents *out);

/* The one that holds `elf_addr`, or NULL. The second is for a few, in any order. */
const struct pl_extent *pl_extents_find(const pl_extents *extents, uint64_t elf_addr);
const struct pl_extent *pl_extents_find_unsorted(const pl_extents *extents, uint64_t elf_addr);

/* The start of the function that holds `elf_addr`; between two functions, the end of the one before. */
uint64_t pl_extents_start(const pl_extents *extents, uint64_t elf_addr);
