/* Recognising a few sequences of instructions by their bits. */
#include <sys/syscall.h>

#include "arch/aarch64_encoding.h"
#include "arch/arch.h"

#define BTI_C UINT32_C(0xd503245f)
#define BR_X17 UINT32_C(0xd61f0220)
#define PUSH_X16_X30 UINT32_C(0xa9bf7bf0)
#define MOV_X0_X19 UINT32_C(0xaa1303e0)

enum {
    VFORK_FLAGS = 0x4111, /* CLONE_VM | CLONE_VFORK | SIGCHLD */
    FIRST_STUB_SIZE = 32,
};

/* Zero, which is no instruction, outside the code. */
static uint32_t word_at(struct pl_bytes code, size_t index)
{
    return (uint32_t)pl_bytes_uint_at(code, index * PL_A64_SIZE, PL_A64_SIZE);
}

/* The last one is 1. */
static uint32_t word_back(struct pl_bytes code, size_t count)
{
    return count * PL_A64_SIZE > code.size ? 0 : word_at(pl_bytes_skip(code, code.size - count * PL_A64_SIZE), 0);
}

bool pl_arch_is_signal_return(struct pl_bytes code)
{
    return pl_a64_is_move_constant(word_at(code, 0), PL_REG_SYSCALL_NUMBER, SYS_rt_sigreturn) &&
           word_at(code, 1) == PL_A64_SVC;
}

bool pl_arch_is_context_start(struct pl_bytes code)
{
    /* glibc's: a landing pad or a no-op, mov x0, x19; cbnz x0, setcontext; b exit */
    size_t at = (word_at(code, 0) & 0xfffff01f) == 0xd503201f;
    return word_at(code, at) == MOV_X0_X19 && (word_at(code, at + 1) & 0xff80001f) == 0xb5800000 &&
           word_at(code, at + 2) >> 26 == 5;
}

bool pl_arch_is_new_thread(struct pl_bytes code_before, const struct pl_registers *registers)
{
    /* The child gets 0 back, and a stack. That of fork() or vfork() goes on with its parent's frames. */
    const uint64_t *value = registers->value;
    uint64_t number = value[PL_REG_SYSCALL_NUMBER];
    if (value[0] || !(number == SYS_clone3 || (number == SYS_clone && value[1] == value[PL_REG_SP])))
        return false;
    bool follows_call = false;
    for (size_t back = 1; back <= 8; back++) {
        follows_call |= back <= 3 && word_back(code_before, back) == PL_A64_SVC;
        if (pl_a64_is_move_constant(word_back(code_before, back), 0, VFORK_FLAGS))
            return false;
    }
    return follows_call;
}

unsigned pl_arch_count_frame_setups(struct pl_bytes code)
{
    unsigned count = 0;
    for (size_t i = 0; i < code.size / PL_A64_SIZE; i++)
        count += (word_at(code, i) & 0xbfc003ff) == 0x910003fd; /* add or sub x29, sp, #offset */
    return count;
}

enum pl_call_kind pl_arch_call_before(struct pl_bytes code_before, int64_t *distance)
{
    uint32_t word = word_back(code_before, 1);
    if (!pl_a64_is_direct_call(word))
        return pl_a64_is_indirect_call(word) ? PL_CALL_INDIRECT : PL_CALL_NONE;
    *distance = (pl_a64_signed_field(word, 0, 26) - 1) * PL_A64_SIZE;
    return PL_CALL_DIRECT;
}

unsigned pl_arch_plt_pushed(struct pl_bytes table, uint64_t offset)
{
    /* Only the first stub pushes, on its way to the loader. */
    size_t push = word_at(table, 0) == BTI_C;
    return word_at(table, push) == PUSH_X16_X30 && offset > push * PL_A64_SIZE && offset < FIRST_STUB_SIZE ? 16 : 0;
}

static bool is_slot_load(struct pl_bytes stubs, size_t index)
{
    /* adrp x16, page; ldr x17, [x16, #offset] */
    return (word_at(stubs, index) & 0x9f00001f) == 0x90000010 && (word_at(stubs, index + 1) & 0xffc003ff) == 0xf9400211;
}

bool pl_arch_plt_next_stub(struct pl_bytes stubs, uint64_t elf_addr, size_t from, struct pl_plt_stub *out)
{
    size_t load = from / PL_A64_SIZE, count = stubs.size / PL_A64_SIZE;
    while (load < count && !is_slot_load(stubs, load))
        load++;
    size_t jump = load + 2;
    while (jump < count && word_at(stubs, jump) != BR_X17)
        jump++;
    if (jump >= count)
        return false;
    uint32_t page = word_at(stubs, load);
    int64_t pages = pl_a64_signed_field(page, 5, 19) * 4 + pl_a64_field(page, 29, 2);
    size_t start = (load - (load && word_at(stubs, load - 1) == BTI_C)) * PL_A64_SIZE, end = (jump + 1) * PL_A64_SIZE;
    *out = (struct pl_plt_stub){
        .slot_addr = ((elf_addr + load * PL_A64_SIZE) & -UINT64_C(4096)) + (uint64_t)(pages * 4096) +
                     (uint64_t)pl_a64_field(word_at(stubs, load + 1), 10, 12) * 8,
        .start = start,
        .size = end - start,
        .jump_end = end,
    };
    return true;
}
