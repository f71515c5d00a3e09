#include "import/perf/stack.h"

#include <linux/perf_event.h>

#include "model/builder.h"
#include "record/stack_end.h"

void pl_perf_stacks_fini(struct pl_perf_stacks *stacks)
{
    pl_unwinder_fini(&stacks->unwinder);
    free(stacks->path.items);
}

static void add_user_frame(struct pl_perf_stacks *stacks, pl_code_map *map, uint64_t proc_addr)
{
    struct pl_unwound_frame frame = {.module = PL_PERF_NO_MODULE};
    const struct pl_code_range *range = pl_code_map_find(map, proc_addr);
    if (range) {
        pl_perf_code_open(stacks->code, &map->items[range - map->items]);
        frame = (struct pl_unwound_frame){proc_addr - range->bias, range->module};
    }
    PL_VEC_PUSH(&stacks->unwinder.frames, frame);
}

static enum pl_stack_end unwind_copy(struct pl_perf_stacks *stacks, const struct pl_raw_sample *raw, pl_code_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        if (map->items[i].tag)
            pl_perf_code_open(stacks->code, &map->items[i]);
    }
    struct pl_unwind_input input = {.registers = &raw->registers,
                                    .in_syscall = raw->in_syscall,
                                    .code = map,
                                    .stack = raw->stack,
                                    .frame_chain = raw->user_chain};
    return pl_stack_end_of(pl_unwind(&stacks->unwinder, &input));
}

/* The kernel follows frame pointers blindly. Through code that has none, it ends with words that are no addresses. */
static enum pl_stack_end follow_chain(struct pl_perf_stacks *stacks, const struct pl_perf_sample *sample,
                                      pl_code_map *map)
{
    struct pl_bytes chain = sample->raw.user_chain;
    for (size_t at = 0; at < chain.size; at += 8) {
        uint64_t address = pl_bytes_uint_at(chain, at, 8);
        if (at && !address)
            break;
        add_user_frame(stacks, map, address - (at > 0));
    }
    pl_unwound_frames *frames = &stacks->unwinder.frames;
    size_t found = frames->count;
    while (frames->count > 1 && frames->items[frames->count - 1].module == PL_PERF_NO_MODULE)
        frames->count--;
    return frames->count < found ? PL_END_NO_RULE : sample->chain_is_full ? PL_END_TOO_DEEP : PL_END_ROOT;
}

static enum pl_stack_end find_user_frames(struct pl_perf_stacks *stacks, const struct pl_perf_sample *sample,
                                          pl_code_map *map)
{
    const struct pl_raw_sample *raw = &sample->raw;
    bool in_user = sample->mode == PERF_RECORD_MISC_USER || sample->mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    bool has_copy = sample->has_registers && raw->user != PL_USER_ABSENT;
    bool is_native = has_copy && pl_perf_code_is_native(stacks->code);
    enum pl_stack_end end = sample->chain_is_full ? PL_END_TOO_DEEP : PL_END_ROOT;
    if (is_native && raw->user == PL_USER_NATIVE) {
        end = unwind_copy(stacks, raw, map);
    } else if (sample->calls.size) {
        if (in_user || raw->user_chain.size)
            add_user_frame(stacks, map, in_user ? sample->ip : pl_bytes_uint_at(raw->user_chain, 0, 8));
        for (size_t at = 0; at < sample->calls.size; at += PL_PERF_BRANCH_SIZE)
            add_user_frame(stacks, map, pl_bytes_uint_at(sample->calls, at, 8));
    } else if (raw->user_chain.size) {
        end = follow_chain(stacks, sample, map);
    } else if (has_copy) {
        end = PL_END_FOREIGN;
        if (is_native)
            add_user_frame(stacks, map, raw->registers.value[PL_REG_PC]);
    }
    if (in_user && !stacks->unwinder.frames.count)
        add_user_frame(stacks, map, sample->ip);
    return end;
}

static uint32_t extend_path(struct pl_perf_stacks *stacks, size_t depth, uint32_t module, uint64_t elf_addr)
{
    const struct pl_perf_step *path = stacks->path.items;
    if (depth < stacks->path.count && path[depth].elf_addr == elf_addr && path[depth].module == module)
        return path[depth].stack;
    uint32_t stack = pl_profile_add_stack(stacks->profile, depth ? path[depth - 1].stack : 0,
                                          pl_perf_code_frame(stacks->code, module, elf_addr));
    stacks->path.count = depth;
    PL_VEC_PUSH(&stacks->path, (struct pl_perf_step){elf_addr, module, stack});
    return stack;
}

uint32_t pl_perf_stacks_add(struct pl_perf_stacks *stacks, const struct pl_perf_sample *sample, pl_code_map *map,
                            enum pl_stack_end *end)
{
    pl_unwound_frames *frames = &stacks->unwinder.frames;
    frames->count = 0;
    *end = find_user_frames(stacks, sample, map);

    uint32_t stack = 0;
    size_t depth = 0;
    for (size_t i = frames->count; i--;)
        stack = extend_path(stacks, depth++, frames->items[i].module, frames->items[i].elf_addr);
    struct pl_bytes chain = sample->raw.kernel_chain;
    if (!chain.size && sample->mode == PERF_RECORD_MISC_KERNEL)
        chain = pl_bytes_of(&sample->ip, sizeof(sample->ip));
    for (size_t i = chain.size / 8; i--;) /* All but the innermost are return addresses. */
        stack = extend_path(stacks, depth++, PL_PERF_KERNEL, pl_bytes_uint_at(chain, i * 8, 8) - (i > 0));
    return sample->mode >= PERF_RECORD_MISC_HYPERVISOR ? extend_path(stacks, depth, PL_PERF_GUEST, sample->ip) : stack;
}
