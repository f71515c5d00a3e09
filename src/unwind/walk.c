/* A walk's registers and memory, and the calls before its return addresses. */
#include "unwind/walk.h"

#include "binary/elf.h"

enum {
    FIRST_READ = 8 << 10,
    PAGE_SIZE_LEAST = 4 << 10,
    WINDOW_LIMIT = 16 << 20
};

/* Extends the window over a stopped thread's stack, doubling it; or moves it, if the address is far off. */
static void fetch(struct pl_walk *walk, uint64_t proc_addr)
{
    struct pl_buffer *window = &walk->unwinder->window;
    size_t size = PL_MAX(window->size, (size_t)FIRST_READ);
    if (proc_addr - walk->window_addr > window->size + size - sizeof(uint64_t) || window->size >= WINDOW_LIMIT) {
        walk->window_addr = proc_addr;
        window->size = 0;
        size = FIRST_READ;
    }
    uint64_t from = walk->window_addr + window->size;
    size += -(from + size) % PAGE_SIZE_LEAST;
    window->size += pl_memory_read(walk->input->memory, from, pl_buffer_room(window, size), size);
    walk->window = pl_buffer_bytes(window);
}

bool pl_walk_read_far(struct pl_walk *walk, uint64_t proc_addr, uint64_t *value)
{
    const struct pl_memory *memory = walk->input->memory;
    if (!memory) {
        walk->missed_memory = true;
        return false;
    }
    if (proc_addr >= walk->value[PL_REG_SP] - PL_ARCH_RED_ZONE)
        fetch(walk, proc_addr);
    struct pl_bytes word = pl_bytes_skip(walk->window, proc_addr - walk->window_addr);
    if (word.size < sizeof(*value))
        return pl_memory_read(memory, proc_addr, value, sizeof(*value)) == sizeof(*value);
    memcpy(value, word.data, sizeof(*value));
    return true;
}

bool pl_walk_read(struct pl_walk *walk, uint64_t proc_addr, uint64_t *value)
{
    return pl_walk_word(walk, proc_addr, value);
}

bool pl_walk_register(struct pl_walk *walk, unsigned reg, uint64_t *value)
{
    if (reg >= PL_REG_COUNT)
        return false;
    for (size_t i = 0; i < PL_REG_PRESERVED_COUNT; i++) {
        if (pl_arch_preserved[i] == reg && walk->saved_at[i])
            return pl_walk_word(walk, walk->saved_at[i], value);
    }
    *value = walk->value[reg];
    return walk->known >> reg & 1;
}

bool pl_walk_follows_call(const struct pl_walk *walk, uint64_t return_address)
{
    const struct pl_code_range *caller = pl_code_map_find(walk->input->code, return_address - 1);
    int64_t distance;
    return caller && caller->rules &&
           pl_arch_call_before(pl_elf_bytes_before(caller->rules->elf, return_address - caller->bias), &distance);
}

uint64_t pl_walk_callee(const struct pl_walk *walk, uint64_t return_address)
{
    const struct pl_code_range *range = pl_code_map_find(walk->input->code, return_address - 1);
    if (!range || !range->rules)
        return 0;
    const struct pl_elf *elf = range->rules->elf;
    int64_t distance;
    if (pl_arch_call_before(pl_elf_bytes_before(elf, return_address - range->bias), &distance) != PL_CALL_DIRECT)
        return 0;
    uint64_t target = return_address + (uint64_t)distance, elf_addr = target - range->bias;
    struct pl_plt_stub stub;
    if (walk->input->memory && pl_elf_stubs_at(elf, elf_addr).bytes.size &&
        pl_arch_plt_next_stub(pl_elf_bytes_from(elf, elf_addr), elf_addr, 0, &stub))
        pl_memory_read(walk->input->memory, stub.slot_addr + range->bias, &target, sizeof(target));
    return target;
}

bool pl_walk_is_interrupted(const struct pl_walk *walk)
{
    return walk->interrupted;
}

void pl_walk_emit(struct pl_walk *walk, struct pl_unwound_frame frame)
{
    PL_VEC_PUSH(&walk->unwinder->frames, frame);
}

void pl_walk_move(struct pl_walk *walk, uint64_t return_address, uint64_t sp, uint64_t fp)
{
    walk->value[PL_REG_PC] = pl_arch_strip_signature(return_address);
    walk->value[PL_REG_SP] = sp;
    walk->value[PL_REG_FP] = fp;
    walk->known = PL_REG_BIT(PL_REG_PC) | PL_REG_BIT(PL_REG_SP) | PL_REG_BIT(PL_REG_FP);
    walk->lacks_sp = false;
    memset(walk->saved_at, 0, sizeof(walk->saved_at));
}
