/* Recognising a few instructions by their bytes. Encodings are from the Intel SDM, volume 2. */
#include "arch/arch.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define MOV_RSP_RBP "\x48\x89\xe5"
#define SYSCALL "\x0f\x05"
#define JMP_RIP_RELATIVE "\xff\x25"
#define PUSH_RIP_RELATIVE "\xff\x35"

#define STARTS(code, literal) pl_bytes_starts_with(code, PL_LITERAL(literal))

static struct pl_bytes last(struct pl_bytes code, size_t count)
{
    return count < code.size ? pl_bytes_skip(code, code.size - count) : code;
}

/* From the first match to the end, or empty. */
static struct pl_bytes find(struct pl_bytes code, struct pl_bytes pattern)
{
    const uint8_t *match = code.size ? memmem(code.data, code.size, pattern.data, pattern.size) : NULL;
    return pl_bytes_skip(code, match ? (size_t)(match - code.data) : code.size);
}

bool pl_arch_is_signal_return(struct pl_bytes code)
{
    /* mov $SYS_rt_sigreturn to rax or eax */
    return STARTS(code, "\x48\xc7\xc0\x0f\0\0\0" SYSCALL) || STARTS(code, "\xb8\x0f\0\0\0" SYSCALL);
}

bool pl_arch_is_context_start(struct pl_bytes code)
{
    /* glibc's: mov %rbx,%rsp; mov (%rsp),%rdi */
    return STARTS(pl_bytes_skip(code, STARTS(code, ENDBR64) ? 4 : 0), "\x48\x89\xdc\x48\x8b\x3c\x24");
}

bool pl_arch_is_new_thread(struct pl_bytes code_before, const struct pl_registers *registers)
{
    /* mov $SYS_clone or $SYS_clone3 to eax. The child gets 0 back. */
    struct pl_bytes near = last(code_before, 32);
    return !registers->value[0] && find(last(code_before, 12), PL_LITERAL(SYSCALL)).size &&
           (find(near, PL_LITERAL("\xb8\x38\0\0\0")).size || find(near, PL_LITERAL("\xb8\xb3\x01\0\0")).size);
}

enum pl_frame_stage pl_arch_frame_stage(struct pl_bytes code)
{
    if (STARTS(code, ENDBR64) || STARTS(code, PUSH_RBP MOV_RSP_RBP) || STARTS(code, "\xc3") || STARTS(code, "\xf3\xc3"))
        return PL_FRAME_BARE;
    return STARTS(code, MOV_RSP_RBP) ? PL_FRAME_PUSHED : PL_FRAME_UNKNOWN;
}

unsigned pl_arch_count_frame_setups(struct pl_bytes code)
{
    unsigned count = 0;
    for (; (code = find(code, PL_LITERAL(MOV_RSP_RBP))).size; code = pl_bytes_skip(code, 1))
        count++;
    return count;
}

/* Whether it moves the stack pointer by an amount that the code doesn't state. Bytes inside other instructions can
 * look like these, which only costs a search. */
static bool has_variable_frame(struct pl_bytes code)
{
    for (size_t i = 0; i + 3 <= code.size; i++) {
        const uint8_t *at = code.data + i;
        bool from_register = (at[0] & 0xfb) == 0x48 && (at[2] & 0xc7) == 0xc4;
        bool from_rbp = at[0] == 0x48 && at[2] == 0xec;
        if ((from_register && (at[1] == 0x29 || (at[1] == 0x89 && !from_rbp))) || /* sub or mov %reg,%rsp */
            (at[0] == 0x48 && (at[1] == 0x83 || at[1] == 0x81) && at[2] == 0xe4)) /* and $mask,%rsp */
            return true;
    }
    return false;
}

bool pl_arch_frame_size(struct pl_bytes function, uint64_t *size)
{
    enum {
        PROLOGUE_SIZE = 64,
        CALL = 0xe8,
        PROBE_INTERVAL = 4096
    };
    struct pl_bytes rest = find(function, PL_LITERAL(MOV_RSP_RBP)), prologue = pl_bytes_take(rest, PROLOGUE_SIZE);
    for (*size = 0; !*size && prologue.size && *prologue.data != CALL; prologue = pl_bytes_skip(prologue, 1)) {
        if (STARTS(prologue, "\x48\x83\xec")) /* sub $size,%rsp */
            *size = pl_bytes_uint_at(prologue, 3, 1) & INT8_MAX;
        else if (STARTS(prologue, "\x48\x81\xec"))
            *size = pl_bytes_uint_at(prologue, 3, 4) & INT32_MAX;
        else if (STARTS(prologue, "\x48\x83\xc4\x80")) /* add $-128,%rsp */
            *size = 128;
    }
    /* Under -fstack-clash-protection room is made a page at a time, in a loop that may not run at all. */
    bool is_probed = *size == PROBE_INTERVAL;
    *size = is_probed ? 0 : *size;
    return rest.size && !is_probed && !has_variable_frame(function);
}

/* The length of the `call r/m64` that starts `code`, without prefixes, or 0. */
static size_t indirect_call_size(struct pl_bytes code)
{
    if (code.size < 2 || code.data[0] != 0xff || (code.data[1] >> 3 & 7) != 2)
        return 0;
    unsigned mode = code.data[1] >> 6, base = code.data[1] & 7;
    bool indexed = mode != 3 && base == 4;
    if (indexed)
        base = pl_bytes_uint_at(code, 2, 1) & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + indexed + displacement;
}

enum pl_call_kind pl_arch_call_before(struct pl_bytes code_before, int64_t *distance)
{
    if (code_before.size >= 5 && STARTS(last(code_before, 5), "\xe8")) {
        *distance = (int32_t)pl_bytes_uint_at(last(code_before, 4), 0, 4);
        return PL_CALL_DIRECT;
    }
    for (size_t size = 2; size <= 7 && size <= code_before.size; size++) {
        if (indirect_call_size(last(code_before, size)) == size)
            return PL_CALL_INDIRECT;
    }
    return PL_CALL_NONE;
}

unsigned pl_arch_plt_pushed(struct pl_bytes table, uint64_t offset)
{
    static const struct {
        const char *opcode;
        uint8_t size, pushes;
    } instructions[] = {
        {ENDBR64, 4, 0},    {JMP_RIP_RELATIVE, 6, 0}, {PUSH_RIP_RELATIVE, 6, 8}, {"\x68", 5, 8}, /* push $index */
        {"\x41\x53", 2, 8},                                                                      /* push %r11 */
    };
    uint64_t start = offset & ~UINT64_C(15);
    struct pl_bytes done = pl_bytes_take(pl_bytes_skip(table, start), offset - start);
    /* The usual first stub is entered from another, which has pushed its index. */
    unsigned pushed = !start && STARTS(table, PUSH_RIP_RELATIVE) ? 8 : 0;
    for (size_t i = 0; i < sizeof(instructions) / sizeof(*instructions); i++) {
        if (pl_bytes_starts_with(done, pl_bytes_text(instructions[i].opcode))) {
            pushed += instructions[i].pushes;
            done = pl_bytes_skip(done, instructions[i].size);
            i = SIZE_MAX; /* Start over, on the next instruction. */
        }
    }
    return pushed;
}

bool pl_arch_plt_next_stub(struct pl_bytes stubs, uint64_t elf_addr, size_t from, struct pl_plt_stub *out)
{
    enum {
        STUB_ALIGNMENT = 8,
        STUB_SIZE = 16
    };
    struct pl_bytes jump = find(pl_bytes_skip(stubs, from), PL_LITERAL(JMP_RIP_RELATIVE));
    if (jump.size < 6)
        return false;
    /* Stubs are 16 bytes long, but for those that are a bare jump, 8 bytes after the one before. */
    size_t end = stubs.size - jump.size + 6, start = (end - 1) & -(size_t)STUB_SIZE;
    if (start < from)
        start = (end - 1) & -(size_t)STUB_ALIGNMENT;
    *out = (struct pl_plt_stub){elf_addr + end + (uint64_t)(int32_t)pl_bytes_uint_at(jump, 2, 4), start,
                                pl_bytes_take(pl_bytes_skip(stubs, start), STUB_SIZE).size, end};
    return true;
}
