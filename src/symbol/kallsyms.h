/* The kernel's function names, from the text of /proc/kallsyms. */
#pragma once

#include "base/buffer.h"

struct pl_kallsyms;

/* Reads `fd` to its end. The table is empty if the kernel hides its addresses from this user. */
struct pl_kallsyms *pl_kallsyms_read(int fd);
void pl_kallsyms_free(struct pl_kallsyms *table); /* Accepts NULL. */

/* NULL if no function holds the address. Valid as long as the table is. */
const char *pl_kallsyms_find(const struct pl_kallsyms *table, uint64_t address);

/* Appends the functions of the kernel proper, in the same form. False if the table doesn't say where they end. */
bool pl_kallsyms_write_core(const struct pl_kallsyms *table, struct pl_buffer *out);
