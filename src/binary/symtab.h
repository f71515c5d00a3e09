/* ELF symbols: by address, in a table that is sorted once; and by name, straight from the file. */
#pragma once

#include "base/alloc.h"

struct pl_elf;
struct pl_symtab;

struct pl_symbol {
    uint64_t start, size; /* Hand-written code often declares no size. */
    const char *name;
    uint8_t rank; /* Among names for one address, the lowest wins. */
    bool stub;    /* A linkage stub that leads to `name`. */
};

/* Takes the functions of `elf`, and of its separate debug files, which may be NULL. It borrows names from all
 * of them: free it first. A stripped file yields an empty table. */
struct pl_symtab *pl_symtab_load(const struct pl_elf *elf, const struct pl_elf *debug, const struct pl_elf *mini);
void pl_symtab_free(struct pl_symtab *table); /* Accepts NULL. */

/* The function that covers `elf_addr`; failing that the last one before it, or NULL. */
const struct pl_symbol *pl_symtab_find(const struct pl_symtab *table, uint64_t elf_addr);

/* A function or variable that a file defines. `elf_addr` is 0 if there is none. */
struct pl_definition {
    uint64_t elf_addr, size;
};

/* By the loader's hash table, so it is quick however large the file. */
struct pl_definition pl_symtab_find_export(const struct pl_elf *elf, const char *name);
/* Calls `visit` for each whose name starts with `prefix`, exported or not; some come twice. It reads every symbol. */
void pl_symtab_each(const struct pl_elf *elf, const char *prefix,
                    void (*visit)(void *self, const char *name, struct pl_definition definition), void *self);
