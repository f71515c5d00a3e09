#include "runtime/hotspot/vm.h"

enum {
    COPY_SIZE_LIMIT = 8 << 20
};

uint64_t pl_jvm_uint(const struct pl_jvm *vm, uint64_t proc_addr, size_t width)
{
    uint64_t value = 0;
    return pl_memory_read(&vm->host->memory, proc_addr, &value, width) == width ? value : 0;
}

bool pl_jvm_copy(const struct pl_jvm *vm, uint64_t proc_addr, uint64_t size, struct pl_buffer *into)
{
    into->size = 0;
    if (size > COPY_SIZE_LIMIT ||
        (size && pl_memory_read(&vm->host->memory, proc_addr, pl_buffer_room(into, size), size) != size))
        return false;
    into->size = size;
    return true;
}

struct pl_jvm_label pl_jvm_label_at(const struct pl_jvm *vm, uint64_t proc_addr)
{
    struct pl_jvm_label label = {0};
    struct pl_bytes constant =
        vm->host->elf ? pl_elf_bytes_from(vm->host->elf, proc_addr - vm->host->bias) : (struct pl_bytes){0};
    if (constant.size)
        memcpy(label.text, constant.data, PL_MIN(constant.size, sizeof(label.text) - 1));
    else
        pl_memory_read(&vm->host->memory, proc_addr, label.text, sizeof(label.text) - 1);
    return label;
}

uint32_t pl_jvm_unpack(const struct pl_jvm *vm, struct pl_cursor *in)
{
    enum {
        FIRST_CONTINUED = 192,
        BITS = 6,
        LENGTH_LIMIT = 5
    };
    uint32_t excluded = vm->layout.version >= 20, sum = 0; /* Since then, no byte is zero. */
    for (unsigned i = 0; i < LENGTH_LIMIT; i++) {
        uint32_t byte = (uint32_t)pl_cursor_uint(in, 1);
        sum += (byte - excluded) << BITS * i;
        if (byte < FIRST_CONTINUED)
            break;
    }
    return sum;
}

uint32_t pl_jvm_stub_site(const struct pl_jvm *vm, const char *name)
{
    return pl_runtime_site(vm->host, (struct pl_site_description){PL_LANGUAGE_JAVA, pl_bytes_text(name)});
}
