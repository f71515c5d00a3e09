/* Files, lines and inlined calls, from DWARF. A unit is indexed when an address first falls into it. */
#pragma once

#include "binary/debug_files.h"
#include "binary/source_frame.h"

struct pl_elf;
struct pl_debug_info;

/* Whether the file has DWARF of its own. */
bool pl_debug_info_present(const struct pl_elf *elf);

/* Borrows `elf`, and `shared`: the file that dwz moved common parts to, or NULL. */
struct pl_debug_info *pl_debug_info_open(struct pl_elf *elf, struct pl_elf *shared, struct pl_debug_guard guard);
void pl_debug_info_close(struct pl_debug_info *info); /* Accepts NULL. */

/* Appends to `out`; nothing if the address isn't described. */
void pl_debug_info_find(struct pl_debug_info *info, uint64_t elf_addr, pl_source_frames *out);

/* Why some of the information is there but can't be used, as seen so far; or NULL. */
const char *pl_debug_info_obstacle(const struct pl_debug_info *info);
