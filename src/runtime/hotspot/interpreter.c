#include "runtime/hotspot/interpreter.h"

enum {
    CODELET_LIMIT = 4096,
    CODELET_SIZE_LIMIT = 256 << 10,
    LEAST_ALIGNMENT = 16, /* Any more padding reads as harmless instructions. */
};

static void list_codelets(struct pl_jvm_code *code, const struct pl_blob *blob)
{
    const struct pl_jvm *vm = &code->vm;
    uint64_t queue = pl_jvm_pointer(vm, vm->layout.interpreter_addr);
    uint64_t at = pl_jvm_pointer(vm, queue + vm->layout.queue_buffer);
    uint64_t end = at + pl_jvm_uint(vm, queue + vm->layout.queue_end, 4);
    for (uint64_t size = 1; at <= end && size && code->codelets.count < CODELET_LIMIT; at += size) {
        PL_VEC_PUSH(&code->codelets, (struct pl_codelet){at});
        size = pl_bytes_uint_at(pl_buffer_bytes(&blob->copy), at - blob->start + vm->layout.codelet_size, 4);
    }
}

static bool enters_methods(const struct pl_jvm_code *code, const struct pl_blob *blob, uint64_t codelet)
{
    uint64_t at = codelet - blob->start + code->vm.layout.codelet_description;
    struct pl_jvm_label description = pl_jvm_label_at(&code->vm, pl_bytes_uint_at(pl_buffer_bytes(&blob->copy), at, 8));
    return pl_bytes_starts_with(pl_bytes_text(description.text), PL_LITERAL("method entry point"));
}

static void pass_over(struct pl_instruction next, struct pl_spot *spot)
{
    if (spot->stage == PL_STAGE_ENTERING && next.kind == PL_INSTRUCTION_PUSH && next.from == PL_REG_FP) {
        spot->stage = PL_STAGE_PUSHED;
    } else if (spot->stage == PL_STAGE_PUSHED || (spot->stage == PL_STAGE_LEFT && pl_instruction_ends_block(next))) {
        spot->stage = PL_STAGE_FRAMED;
    } else if (next.kind == PL_INSTRUCTION_LEAVE) {
        spot->stage = PL_STAGE_LEFT;
        spot->return_register = spot->sender_register = PL_REG_NONE;
    } else if (next.kind == PL_INSTRUCTION_POP && spot->return_register == PL_REG_NONE) {
        spot->return_register = next.to;
    } else if (next.kind == PL_INSTRUCTION_MOVE && next.to == PL_REG_SP && spot->sender_register == PL_REG_NONE) {
        spot->sender_register = next.from;
    }
}

void pl_interpreter_describe(struct pl_jvm_code *code, const struct pl_blob *blob, uint32_t offset,
                             struct pl_spot *spot)
{
    if (!code->codelets.count)
        list_codelets(code, blob);
    size_t rank = PL_VEC_RANK(&code->codelets, start, blob->start + offset);
    uint64_t codelet = rank ? code->codelets.items[rank - 1].start : 0;
    uint64_t at = codelet + code->vm.layout.codelet_header_size;
    at += -at % LEAST_ALIGNMENT - blob->start;
    if (offset - at > CODELET_SIZE_LIMIT)
        return;
    spot->stage = enters_methods(code, blob, codelet) ? PL_STAGE_ENTERING : PL_STAGE_FRAMED;
    struct pl_bytes bytes = pl_buffer_bytes(&blob->copy);
    for (struct pl_instruction next; at < offset; at += next.size)
        pass_over(next = pl_arch_instruction(pl_bytes_skip(bytes, at)), spot);

    /* The caller's stack pointer waits in a register, which only a later instruction names. */
    struct pl_spot later = *spot;
    for (struct pl_instruction next;
         later.stage == PL_STAGE_LEFT && later.sender_register == PL_REG_NONE && at - offset < CODELET_SIZE_LIMIT;
         at += next.size)
        pass_over(next = pl_arch_instruction(pl_bytes_skip(bytes, at)), &later);
    spot->sender_register = later.sender_register;
}
