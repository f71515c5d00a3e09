/* What an ELF file says of the CPython interpreter in it. */
#pragma once

#include "binary/extents.h"
#include "runtime/python/layout.h"

struct pl_py_image {
    char *trouble; /* Why it can't be read; otherwise NULL. */
    struct pl_py_layout layout;
    uint64_t runtime_elf_addr;
    pl_extents evaluator; /* The function that runs bytecode, and the parts that the compiler has moved out of it. */
};

/* Returns false if the file holds no interpreter. */
bool pl_py_image_init(struct pl_py_image *image, const struct pl_elf *elf, const char *path);
void pl_py_image_fini(struct pl_py_image *image);
