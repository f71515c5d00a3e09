/* What the loader puts in a slot of the global offset table. Rust, and C built with -fno-plt, call through these. */
#pragma once

#include <stdint.h>

struct pl_elf;

/* Both are zero if no relocation fills the slot. */
struct pl_slot {
    const char *name;  /* A symbol, perhaps of another file. It belongs to `elf`. */
    uint64_t elf_addr; /* Or a place in this one. */
};

/* Goes through all the relocations, so it suits a few lookups only. */
struct pl_slot pl_slot_find(const struct pl_elf *elf, uint64_t slot_addr);
