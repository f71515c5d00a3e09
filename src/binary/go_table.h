/* The table that the Go linker leaves in every binary, stripped or not, for the runtime's own tracebacks.
 * Go 1.18 and later are read. */
#pragma once

#include "binary/extents.h"
#include "binary/source_frame.h"

struct pl_elf;
struct pl_go_table;

/* Borrows `elf`. NULL if it has no table that we can read. */
struct pl_go_table *pl_go_table_open(const struct pl_elf *elf);
void pl_go_table_close(struct pl_go_table *table); /* Accepts NULL. */

/* Appends to `out`; nothing if the address isn't Go code. */
void pl_go_table_find(const struct pl_go_table *table, uint64_t elf_addr, pl_source_frames *out);

/* Where the function that holds `elf_addr` starts, and where the next does. */
bool pl_go_table_extent(const struct pl_go_table *table, uint64_t elf_addr, struct pl_extent *out);

struct pl_go_frame {
    const char *function;
    uint32_t size;       /* How far the stack pointer has moved since the function was entered. */
    bool is_top;         /* Go's own tracebacks stop here. */
    bool switches_stack; /* It writes the stack pointer, so `size` may not hold. */
};

bool pl_go_table_frame(const struct pl_go_table *table, uint64_t elf_addr, struct pl_go_frame *out);
