/* The instructions to show for a function, with their costs, source positions and targets. */
#pragma once

#include "base/log.h"
#include "model/profile.h"

struct pl_instruction {
    uint64_t elf_addr;
    uint32_t size;
    uint32_t site;                       /* The innermost. */
    uint32_t mnemonic, operands, target; /* Strings. The last names where a call or jump leads, or is 0. */
    bool sampled;
    int64_t self, total; /* Here, self includes code that was inlined into the function. */
};

/* In order of address. Where addresses skip, cold instructions were left out. A function that was inlined has its
 * instructions among those of its callers. */
struct pl_disassembly {
    PL_VEC(struct pl_instruction) instructions;
    int64_t unplaced; /* The cost at addresses that lie in no known run of code. */
};

/* Each list ends with NULL. */
struct pl_disassembler_options {
    const char *const *binaries; /* As for pl_module_file_open(). */
    const char *const *debug_folders;
    const struct pl_log *log;
};

/* Keeps modules open from one function to the next. */
struct pl_disassembler;

/* Borrows `profile`, and adds to it the strings and sites that instructions refer to. Borrows the options' lists. */
struct pl_disassembler *pl_disassembler_new(struct pl_profile *profile, struct pl_disassembler_options options);
void pl_disassembler_free(struct pl_disassembler *disassembler); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_disassembler, pl_disassembler_free)

/* `context` is how many instructions to keep on each side of one with a cost. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_disassembly_build(struct pl_disassembler *disassembler, const struct pl_metric *metric,
                                                  uint32_t function, uint32_t context, struct pl_disassembly **out);
void pl_disassembly_free(struct pl_disassembly *assembly); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_disassembly, pl_disassembly_free)
