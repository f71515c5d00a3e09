/* The line tables of one file's DWARF, each read on first use. For debug_info.c only.
 *
 * libdw's rows are large, most never decide an address's line, and all stay until their handle ends. So tables are
 * parsed through a handle that is ended early, and only what lookups need is kept. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/source_frame.h"

struct pl_line_tables;

/* Both handles must outlive the result. `shared` is the one that was given to dwarf_setalt(). */
struct pl_line_tables *pl_line_tables_new(Dwarf *dwarf, Dwarf *shared, size_t unit_count);
void pl_line_tables_free(struct pl_line_tables *tables); /* Accepts NULL. */

/* Only `file` and `line` are set, if the unit has them. Here and below, a path is valid as long as the tables are. */
struct pl_source_frame pl_line_tables_find(struct pl_line_tables *tables, Dwarf_Die *unit, uint64_t elf_addr);

/* The path of the unit's file with this number, or NULL. The unit may be in a split or shared file. */
const char *pl_line_tables_file(struct pl_line_tables *tables, Dwarf_Die *unit, uint64_t number);
