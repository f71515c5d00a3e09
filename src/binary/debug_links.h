/* libdw opens two kinds of file by itself, under names that the binary gives, and with a plain open(). For this folder
 * only. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/debug_files.h"

/* A stand-in for dwz's shared file: without one, libdw takes whatever .gnu_debugaltlink names. The caller owns the
 * result, and `*elf`, which must outlast it. */
Dwarf *pl_debug_links_begin_empty(struct pl_elf **elf);

/* Moves from a skeleton unit to the one in its .dwo file. `fd` is the one that libdw reads the skeleton from, or -1. */
bool pl_debug_links_enter_split(Dwarf_Die *unit, int fd, struct pl_debug_guard guard);
