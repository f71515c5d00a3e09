/* The DWARF stack machine (DWARF 5, section 2.5), as far as unwind tables use it: they have no branches. */
#include <dwarf.h>

#include "binary/cfi.h"

enum {
    DEPTH_LIMIT = 16
};

struct stack {
    uint64_t values[DEPTH_LIMIT];
    size_t depth;
    bool failed;
};

static void push(struct stack *stack, uint64_t value)
{
    if (stack->depth < DEPTH_LIMIT)
        stack->values[stack->depth++] = value;
    else
        stack->failed = true;
}

static uint64_t peek(struct stack *stack, uint64_t below_top)
{
    stack->failed |= below_top >= stack->depth;
    return stack->failed ? 0 : stack->values[stack->depth - 1 - below_top];
}

static uint64_t pop(struct stack *stack)
{
    uint64_t value = peek(stack, 0);
    stack->depth -= !stack->failed;
    return value;
}

static uint64_t combine(struct stack *stack, uint8_t code)
{
    uint64_t b = pop(stack), a = pop(stack);
    switch (code) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    default:
        stack->failed = true;
        return 0;
    }
}

static uint64_t register_value(struct stack *stack, const struct pl_cfi_machine *machine, uint64_t reg)
{
    uint64_t value = 0;
    stack->failed |= reg >= PL_REG_COUNT || !machine->read_register(machine->self, (unsigned)reg, &value);
    return value;
}

/* The value that the operation leaves on top. */
static uint64_t apply(struct stack *stack, const struct pl_cfi_op *op, const struct pl_cfi_machine *machine)
{
    if (op->code >= DW_OP_lit0 && op->code <= DW_OP_lit31)
        return op->code - DW_OP_lit0;
    if (op->code >= DW_OP_const1u && op->code <= DW_OP_consts)
        return op->operand;
    if (op->code >= DW_OP_breg0 && op->code <= DW_OP_breg31)
        return register_value(stack, machine, op->code - DW_OP_breg0) + op->operand;
    switch (op->code) {
    case DW_OP_bregx:
        return register_value(stack, machine, op->operand) + op->operand2;
    case DW_OP_call_frame_cfa:
        return machine->cfa;
    case DW_OP_plus_uconst:
        return pop(stack) + op->operand;
    case DW_OP_neg:
        return -pop(stack);
    case DW_OP_not:
        return ~pop(stack);
    case DW_OP_dup:
        return peek(stack, 0);
    case DW_OP_over:
        return peek(stack, 1);
    case DW_OP_pick:
        return peek(stack, op->operand);
    case DW_OP_swap: {
        uint64_t top = pop(stack), next = pop(stack);
        push(stack, top);
        return next;
    }
    case DW_OP_deref: {
        uint64_t proc_addr = pop(stack), value = 0;
        stack->failed = stack->failed || !machine->read_word(machine->self, proc_addr, &value);
        return value;
    }
    default:
        return combine(stack, op->code);
    }
}

bool pl_cfi_evaluate(const struct pl_cfi_op *ops, size_t count, const struct pl_cfi_machine *machine, uint64_t *result)
{
    struct stack stack = {0};
    for (size_t i = 0; i < count && !stack.failed; i++) {
        if (ops[i].code == DW_OP_drop)
            pop(&stack);
        else if (ops[i].code != DW_OP_nop)
            push(&stack, apply(&stack, &ops[i], machine));
    }
    *result = pop(&stack);
    return !stack.failed;
}
