#include "binary/decoder.h"

#include <capstone/capstone.h>
#include <dlfcn.h>

#include "arch/arch.h"
#include "binary/syntax.h"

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
        open((cs_arch)pl_syntax_capstone_arch, (cs_mode)pl_syntax_capstone_mode, &decoder.handle) != CS_ERR_OK) {
        dlclose(decoder.library);
        return pl_error_new(PL_ERR_UNSUPPORTED,
                            "this %s can't decode " PL_ARCH_NAME "; install a full build of Capstone", name);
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

struct pl_decoded pl_decoder_decode(struct pl_decoder *decoder, struct pl_bytes code, uint64_t elf_addr)
{
    struct pl_bytes rest = code;
    uint64_t next_addr = elf_addr;
    cs_insn *instruction = decoder->instruction;
    if (!decoder->decode(decoder->handle, &rest.data, &rest.size, &next_addr, instruction))
        return (struct pl_decoded){
            .size = (uint32_t)pl_syntax_size_of_unknown(code), .mnemonic = "(unknown)", .operands = ""};
    struct pl_decoded decoded = {
        .size = instruction->size, .mnemonic = instruction->mnemonic, .operands = instruction->op_str};
    pl_syntax_find_target(&decoded, elf_addr);
    return decoded;
}
