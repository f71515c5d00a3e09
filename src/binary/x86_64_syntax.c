#include <capstone/capstone.h>

#include "binary/syntax.h"

const int pl_syntax_capstone_arch = CS_ARCH_X86, pl_syntax_capstone_mode = CS_MODE_64;

static unsigned byte_at(struct pl_bytes code, size_t offset)
{
    return (unsigned)pl_bytes_uint_at(code, offset, 1);
}

/* Capstone lacks much of AVX-512, which glibc's string functions use. Instructions with a VEX or EVEX prefix are
 * regular enough to be measured unread, and that keeps the following ones in step. Anything else counts as a byte. */
size_t pl_syntax_size_of_unknown(struct pl_bytes code)
{
    unsigned first = byte_at(code, 0);
    size_t prefix = first == 0xc5 ? 2 : first == 0xc4 ? 3 : first == 0x62 ? 4 : 0;
    if (!prefix)
        return 1;
    unsigned map = first == 0xc5 ? 1 : byte_at(code, 1) & 7;
    unsigned opcode = byte_at(code, prefix), mode = byte_at(code, prefix + 1) >> 6,
             base = byte_at(code, prefix + 1) & 7;
    size_t size = prefix + 2;
    if (mode != 3 && base == 4)
        base = byte_at(code, size++) & 7;
    size += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    bool has_immediate = (opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
    return PL_MIN(size + (map == 3 || (map == 1 && has_immediate)), code.size);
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
