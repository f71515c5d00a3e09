/* What the decoder must know of an instruction set. For decoder.c alone. */
#pragma once

#include "binary/decoder.h"

extern const int pl_syntax_capstone_arch, pl_syntax_capstone_mode;

/* How much of `code` to pass over for an instruction that Capstone doesn't know. */
size_t pl_syntax_size_of_unknown(struct pl_bytes code);

/* The text is read, not Capstone's details, whose numbering changes even between minor versions. */
void pl_syntax_find_target(struct pl_decoded *decoded, uint64_t elf_addr);
