#include "binary/decoder.h"

#include <capstone/capstone.h>
#include <dlfcn.h>

struct pl_decoder {
    void *library;
    csh handle;
    cs_insn *instruction;
    __typeof__(cs_disasm_iter) *decode;
    __typeof__(cs_free) *free_instruction;
    __typeof__(cs_close) *close;
};

struct pl_error *pl_decoder_open(struct pl_decoder **out)
{
    /* The layout of an instruction differs between major versions, so only the headers' own will do. */
    PL_AUTO_FREE char *name = pl_sprintf("libcapstone.so.%d", CS_API_MAJOR);
    struct pl_decoder decoder = {.library = dlopen(name, RTLD_NOW)};
    if (!decoder.library)
        return pl_error_new(PL_ERR_UNSUPPORTED, "Capstone can't be loaded (%s); install libcapstone%d, or capstone",
                            dlerror(), CS_API_MAJOR);
    __typeof__(cs_open) *open = dlsym(decoder.library, "cs_open");
    __typeof__(cs_malloc) *new_instruction = dlsym(decoder.library, "cs_malloc");
    decoder.decode = dlsym(decoder.library, "cs_disasm_iter");
    decoder.free_instruction = dlsym(decoder.library, "cs_free");
    decoder.close = dlsym(decoder.library, "cs_close");
    if (!open || !new_instruction || !decoder.decode || !decoder.free_instruction || !decoder.close ||
        open(CS_ARCH_X86, CS_MODE_64, &decoder.handle) != CS_ERR_OK) {
        dlclose(decoder.library);
        return pl_error_new(PL_ERR_UNSUPPORTED, "this %s can't decode x86-64; install a full build of Capstone", name);
    }
    decoder.instruction = new_instruction(decoder.handle);
    *out = PL_NEW(struct pl_decoder);
    **out = decoder;
    return NULL;
}

void pl_decoder_close(struct pl_decoder *decoder)
{
    if (!decoder)
        return;
    decoder->free_instruction(decoder->instruction, 1);
    decoder->close(&decoder->handle);
    dlclose(decoder->library);
    free(decoder);
}

static unsigned byte_at(struct pl_bytes code, size_t offset)
{
    return (unsigned)pl_bytes_uint_at(code, offset, 1);
}

/* Capstone lacks much of AVX-512, which glibc's string functions use. Instructions with a VEX or EVEX prefix are
 * regular enough to be measured unread, and that keeps the following ones in step. Anything else counts as a byte. */
static size_t size_of_unknown(struct pl_bytes code)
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

/* The text is read, not Capstone's details, whose numbering changes even between minor versions. */
static void find_target(struct pl_decoded *decoded, uint64_t elf_addr)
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

struct pl_decoded pl_decoder_decode(struct pl_decoder *decoder, struct pl_bytes code, uint64_t elf_addr)
{
    struct pl_bytes rest = code;
    uint64_t next_addr = elf_addr;
    cs_insn *instruction = decoder->instruction;
    if (!decoder->decode(decoder->handle, &rest.data, &rest.size, &next_addr, instruction))
        return (struct pl_decoded){.size = (uint32_t)size_of_unknown(code), .mnemonic = "(unknown)", .operands = ""};
    struct pl_decoded decoded = {
        .size = instruction->size, .mnemonic = instruction->mnemonic, .operands = instruction->op_str};
    find_target(&decoded, elf_addr);
    return decoded;
}
