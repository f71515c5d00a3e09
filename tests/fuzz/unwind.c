/* The unwinder, with the input as both the binary and the stack. */
#include "unwind/unwind.h"
#include "binary/elf.h"
#include "fuzz.h"
#include "unwind/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO_BUFFER image = copy_of(data, size);
    PL_AUTO(pl_elf) elf = pl_elf_from_buffer(&image);
    if (!elf)
        return 0;
    struct pl_code_range range = {1, 1 << 16, .rules = pl_rules_new(elf)};
    pl_code_map code = {&range, 1, 1};
    struct pl_unwinder unwinder = {0};
    for (uint64_t pc = 0x300; pc < 0x700; pc += 7) {
        struct pl_registers registers = {.value[PL_REG_PC] = pc, .value[PL_REG_SP] = 0, .value[PL_REG_FP] = pc & ~7U};
        struct pl_bytes stack = pl_bytes_take(pl_bytes_skip(pl_bytes_of(data, size), pc & ~7U), 2048);
        pl_unwind(&unwinder,
                  &(struct pl_unwind_input){&registers, .code = &code, .stack = stack, .frame_chain = stack});
    }
    pl_unwinder_fini(&unwinder);
    pl_rules_free(range.rules);
    return 0;
}
