#include <capstone/capstone.h>

#include "arch/instruction.h"
#include "binary/syntax.h"

const int pl_syntax_capstone_arch = CS_ARCH_X86, pl_syntax_capstone_mode = CS_MODE_64;

/* Capstone lacks much of AVX-512, which glibc's string functions use. Instructions with a VEX or EVEX prefix are
 * regular enough to be measured unread, and that keeps the following ones in step. Anything else counts as a byte. */
size_t pl_syntax_size_of_unknown(struct pl_bytes code)
{
    bool is_vector = code.data[0] == 0xc4 || code.data[0] == 0xc5 || code.data[0] == 0x62;
    return is_vector ? pl_arch_instruction(code).size : 1;
}

void pl_syntax_find_target(struct pl_decoded *decoded, uint64_t elf_addr)
{
    const char *space = strrchr(decoded->mnemonic, ' '), *verb = space ? space + 1 : decoded->mnemonic;
    if (*verb != 'j' && strcmp(verb, "call") != 0 && strncmp(verb, "loop", strlen("loop")) != 0)
        return;
    const char *relative = strstr(decoded->operands, "[rip ");
    if (relative) {
        const char *sign = relative + strlen("[rip ");
        uint64_t distance = *sign ? strtoull(sign + 1, NULL, 0) : 0;
        decoded->slot_addr = elf_addr + decoded->size + (*sign == '-' ? -distance : distance);
    } else if (!strncmp(decoded->operands, "0x", 2)) {
        decoded->target_addr = strtoull(decoded->operands, NULL, 16);
    }
}
