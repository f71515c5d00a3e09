/* For each address of one module, how to get from a frame to its caller. Each is worked out once. */
#pragma once

#include "base/table.h"
#include "binary/cfi.h"
#include "binary/extents.h"

enum pl_rule_kind {
    PL_RULE_OFFSETS, /* Nearly every frame: all is at fixed offsets from a register. */
    PL_RULE_ROW,     /* A row of the unwind tables that doesn't reduce to that. */
    PL_RULE_ROOT,
    PL_RULE_SIGNAL,            /* The kernel's signal frame, where no table describes it. */
    PL_RULE_STACK_SWITCH,      /* Go code that changed stacks: only its frame pointer leads back. */
    PL_RULE_BARE_STACK_SWITCH, /* The same without a frame of its own, as before Go 1.21. */
    PL_RULE_NONE,              /* Nothing is known: try the frame pointer. */
};

enum pl_rule_flags {
    PL_RULE_CALLER_INTERRUPTED = 1, /* The "return address" is where the caller was stopped. */
    PL_RULE_NEVER_CALLS = 2,        /* Its address was planted as a return address: no call precedes it. */
    PL_RULE_IS_GO = 4,
};

struct pl_rule {
    uint64_t elf_addr;
    int32_t cfa_offset; /* For PL_RULE_ROW, the row's index. */
    uint8_t kind, flags, cfa_register;
    pl_frame_offset return_address; /* Offsets from the canonical frame address; 0 for the link register. */
    pl_frame_offset saved[PL_REG_PRESERVED_COUNT]; /* In the order of pl_arch_preserved; 0 if unchanged. */
};

enum {
    PL_RULES_RECENT = 1024
};

struct pl_rules {
    /* Each frame's lookup must finish before the next can start, so a hit here is a single load. */
    struct pl_rule *recent;
    PL_TABLE(struct pl_rule) cache;
    PL_VEC(struct pl_cfi_row) rows;
    pl_cfi_ops ops;
    struct pl_elf *elf;
    struct pl_cfi *cfi; /* These are opened on first use. */
    struct pl_go_table *go;
    pl_extents functions;
    bool has_functions;
};

/* Borrows `elf`. */
struct pl_rules *pl_rules_new(struct pl_elf *elf);
void pl_rules_free(struct pl_rules *rules); /* Accepts NULL. */

/* The function that holds the address, as the unwind tables bound it; or zeros. */
struct pl_extent pl_rules_function(struct pl_rules *rules, uint64_t elf_addr);

/* With a link register: puts right, or supplies, the rule for an instruction at which a thread was interrupted. */
void pl_rule_check_against_code(const struct pl_elf *elf, uint64_t elf_addr, struct pl_rule *rule);

const struct pl_rule *pl_rules_fetch(struct pl_rules *rules, uint64_t elf_addr, size_t slot);

/* For a caller, pass an address inside the call. The result is valid until the next lookup. */
static inline const struct pl_rule *pl_rules_find(struct pl_rules *rules, uint64_t elf_addr)
{
    size_t slot = (elf_addr ^ elf_addr / PL_RULES_RECENT) % PL_RULES_RECENT;
    if (__builtin_expect(rules->recent && rules->recent[slot].elf_addr == elf_addr, 1))
        return &rules->recent[slot];
    return pl_rules_fetch(rules, elf_addr, slot);
}
