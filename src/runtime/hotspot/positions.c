#include "runtime/hotspot/positions.h"

#include <unistd.h>

#include "os/remote.h"

enum {
    FLAG_COUNT_LIMIT = 8192,
    ORIGIN_MASK = 15, /* Of JVMFlag::_flags. Zero means that it has its default. */
};

static bool is_ours(const struct pl_jvm *vm, uint64_t name_addr)
{
    return !strcmp(pl_jvm_label_at(vm, name_addr).text, "DebugNonSafepoints");
}

/* The memory is opened before the last look, so that an exec after that look leaves the write with nowhere to go. */
static bool change(const struct pl_jvm *vm, struct pl_jvm_flag flag, uint8_t to)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    PL_AUTO_CLOSE int memory = pl_remote_open_memory(vm->host->pid);
    return is_ours(vm, pl_jvm_pointer(vm, flag.entry_addr + layout->flag_name)) &&
           pl_jvm_pointer(vm, flag.entry_addr + layout->flag_value) == flag.value_addr &&
           !(pl_jvm_uint(vm, flag.entry_addr + layout->flag_origin, 4) & ORIGIN_MASK) &&
           pl_jvm_uint(vm, flag.value_addr, 1) == !to && pwrite(memory, &to, 1, (off_t)flag.value_addr) == 1;
}

static struct pl_jvm_flag turn_on(const struct pl_jvm *vm, uint64_t entry_addr)
{
    struct pl_jvm_flag flag = {entry_addr, pl_jvm_pointer(vm, entry_addr + vm->layout.flag_value)};
    bool is_variable = pl_elf_is_writable(vm->host->elf, flag.value_addr - vm->host->bias);
    return is_variable && change(vm, flag, true) ? flag : (struct pl_jvm_flag){0};
}

struct pl_jvm_flag pl_jvm_positions_request(const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint64_t table = pl_jvm_pointer(vm, layout->flags_addr), count = pl_jvm_pointer(vm, layout->flag_count_addr);
    PL_AUTO_BUFFER flags = {0};
    if (count > FLAG_COUNT_LIMIT || !pl_jvm_copy(vm, table, count * layout->flag_size, &flags))
        return (struct pl_jvm_flag){0};
    for (uint64_t at = 0; at < flags.size; at += layout->flag_size) {
        if (is_ours(vm, pl_bytes_uint_at(pl_buffer_bytes(&flags), at + layout->flag_name, 8)))
            return turn_on(vm, table + at);
    }
    return (struct pl_jvm_flag){0};
}

void pl_jvm_positions_withdraw(const struct pl_jvm *vm, struct pl_jvm_flag flag)
{
    if (flag.entry_addr)
        change(vm, flag, false);
}
