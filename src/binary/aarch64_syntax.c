#include "arch/aarch64_encoding.h"
#include "base/alloc.h"
#include "binary/syntax.h"

/* Capstone 6 renamed CS_ARCH_ARM64, and kept its number. The mode is little-endian. */
const int pl_syntax_capstone_arch = 1, pl_syntax_capstone_mode = 0;

size_t pl_syntax_size_of_unknown(struct pl_bytes code)
{
    return PL_MIN((size_t)PL_A64_SIZE, code.size);
}

void pl_syntax_find_target(struct pl_decoded *decoded, uint64_t elf_addr)
{
    static const char *const branches[] = {"b", "bl", "cbz", "cbnz", "tbz", "tbnz"};
    (void)elf_addr;
    bool is_branch = !strncmp(decoded->mnemonic, "b.", 2);
    for (size_t i = 0; i < PL_COUNT(branches); i++)
        is_branch |= !strcmp(decoded->mnemonic, branches[i]);
    const char *space = strrchr(decoded->operands, ' '), *last = space ? space + 1 : decoded->operands;
    if (is_branch)
        decoded->target_addr = strtoull(last + (*last == '#'), NULL, 0);
}
