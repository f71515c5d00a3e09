/* Names, files and lines for the addresses of one module, from the best source that it has.
 *
 * Looking up can be slow, and touches no profile; adding the answer to a profile is quick. So a recorder need
 * not hold its profile's lock while debug information loads. */
#pragma once

#include "base/log.h"
#include "binary/debug_files.h"
#include "binary/extents.h"
#include "binary/source_frame.h"
#include "model/profile.h"

/* Reusable. Its strings belong to the source of the answer. */
struct pl_symbol_answer {
    pl_source_frames frames; /* At least one. */
    uint64_t function_addr;  /* Stands for the outermost function if that has no name. */
    bool is_stub;            /* The outermost is a linkage stub for the function named. */
    bool is_verbatim;        /* The names aren't mangled, whatever they look like. */
};

/* Makes `answer` a single function, with no source position. */
void pl_symbol_answer_set(struct pl_symbol_answer *answer, const char *name, uint64_t function_addr);
/* Returns the innermost site. */
uint32_t pl_symbol_answer_add(const struct pl_symbol_answer *answer, struct pl_profile *profile, uint32_t module);

struct pl_module_symbols;

/* Takes `elf`. `search` is used only during the call. */
struct pl_module_symbols *pl_module_symbols_open(struct pl_elf *elf, const struct pl_debug_search *search,
                                                 const struct pl_log *log);
void pl_module_symbols_close(struct pl_module_symbols *symbols); /* Accepts NULL. */
/* Before the first lookup: does without debug information that is compressed, and would take more bytes than this. */
void pl_module_symbols_limit_unpacking(struct pl_module_symbols *symbols, uint64_t limit);
/* Gives back the pages of its files, and perhaps what it has parsed. Both are read again when they are needed. */
void pl_module_symbols_shed(struct pl_module_symbols *symbols, bool debug_info_too);

void pl_module_symbols_find(struct pl_module_symbols *symbols, uint64_t elf_addr, struct pl_symbol_answer *answer);

/* The run of code around `elf_addr` that is all of one function. False if nothing says where that starts and ends. */
bool pl_module_symbols_extent(struct pl_module_symbols *symbols, uint64_t elf_addr, struct pl_extent *out);
