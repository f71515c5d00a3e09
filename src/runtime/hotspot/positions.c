#include "runtime/hotspot/positions.h"

#include "os/remote.h"

enum {
    FLAG_COUNT_LIMIT = 8192,
    ORIGIN_MASK = 15, /* Of JVMFlag::_flags. Zero means that it has its default. */
};

static bool is_ours(const struct pl_jvm *vm, uint64_t name_addr)
{
    return !strcmp(pl_jvm_label_at(vm, name_addr).text, "DebugNonSafepoints");
}

/* It looks again first, since the process may have become another program. */
static bool change(const struct pl_jvm *vm, uint64_t flag, uint8_t to)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint64_t value_addr = pl_jvm_pointer(vm, flag + layout->flag_value);
    return is_ours(vm, pl_jvm_pointer(vm, flag + layout->flag_name)) &&
           !(pl_jvm_uint(vm, flag + layout->flag_origin, 4) & ORIGIN_MASK) && pl_jvm_uint(vm, value_addr, 1) == !to &&
           pl_remote_write(vm->host->pid, value_addr, pl_bytes_of(&to, 1));
}

uint64_t pl_jvm_positions_request(const struct pl_jvm *vm)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint64_t table = pl_jvm_pointer(vm, layout->flags_addr), count = pl_jvm_pointer(vm, layout->flag_count_addr);
    PL_AUTO_BUFFER flags = {0};
    if (count > FLAG_COUNT_LIMIT || !pl_jvm_copy(vm, table, count * layout->flag_size, &flags))
        return 0;
    for (uint64_t at = 0; at < flags.size; at += layout->flag_size) {
        if (is_ours(vm, pl_bytes_uint_at(pl_buffer_bytes(&flags), at + layout->flag_name, 8)))
            return change(vm, table + at, true) ? table + at : 0;
    }
    return 0;
}

void pl_jvm_positions_withdraw(const struct pl_jvm *vm, uint64_t flag)
{
    if (flag)
        change(vm, flag, false);
}
