/* Decompressing a file's debug sections.
 *
 * libdw would do it, but for every section, with a slower library, and before 0.189 not for zstd. On a short recording
 * that would be most of our CPU time. */
#pragma once

#include <stdint.h>

struct pl_elf;

/* A file in memory, the caller's, with just the sections that names and lines need. NULL if none is compressed, or if
 * one is damaged. */
struct pl_elf *pl_debug_unpack(const struct pl_elf *elf);
uint64_t pl_debug_unpacked_size(const struct pl_elf *elf); /* The memory that that takes; 0 if nothing is packed. */
