/* The stack machine of unwind tables. Each three bytes of input are an operation and its operands. */
#include "binary/cfi.h"
#include "fuzz.h"

static bool read_register(void *self, unsigned reg, uint64_t *value)
{
    *value = ((const uint64_t *)self)[reg];
    return reg % 5 != 4;
}

static bool read_word(void *self, uint64_t proc_addr, uint64_t *value)
{
    *value = *(const uint64_t *)self - proc_addr;
    return proc_addr % 8 == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t registers[PL_REG_COUNT] = {0, 1, UINT64_MAX, UINT64_C(1) << 63, [PL_REG_SP] = 0x7000}, result;
    pl_cfi_ops ops = {0};
    for (size_t at = 0; at + 3 <= size; at += 3)
        PL_VEC_PUSH(&ops, (struct pl_cfi_op){data[at], (uint64_t)(int8_t)data[at + 1], (uint64_t)(int8_t)data[at + 2]});
    pl_cfi_evaluate(ops.items, ops.count, &(struct pl_cfi_machine){read_register, read_word, registers, 0x7010},
                    &result);
    free(ops.items);
    return 0;
}
