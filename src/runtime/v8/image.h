/* What all processes that run one file of V8 have in common. */
#pragma once

#include "binary/extents.h"
#include "runtime/v8/layout.h"

struct pl_v8_image {
    struct pl_v8_layout layout;
    char *refusal; /* Why its frames can't be read, or NULL. */

    /* V8's own generated code. No unwind table describes it. */
    uint64_t builtins_elf_addr;
    struct pl_bytes builtins;
    bool builtins_have_names;

    struct pl_bytes bytecode_sizes; /* By opcode: three rows, for operands of 1, 2 and 4 bytes. It may be empty. */
    pl_extents collector;           /* The functions that collect garbage, in order. */
};

/* NULL if the file holds no V8. It borrows `elf`. */
struct pl_v8_image *pl_v8_image_load(const struct pl_elf *elf);
void pl_v8_image_free(struct pl_v8_image *image);

bool pl_v8_image_collects(const struct pl_v8_image *image, uint64_t elf_addr);
