#include "runtime/v8/calls.h"

enum {
    MAGLEV_HEADER_SIZE = 16,
    ENTRIES_LIMIT = 1 << 16,
};

static int by_exit(const void *left, const void *right)
{
    return PL_ORDER(((const struct pl_v8_call *)left)->exit, ((const struct pl_v8_call *)right)->exit);
}

/* The table follows the instructions. Its header says how wide each field of an entry is. */
bool pl_v8_calls_read(struct pl_v8_heap *heap, uint64_t start, uint32_t size, bool is_maglev, pl_v8_calls *out)
{
    struct {
        uint32_t count, form;
    } header;
    uint64_t table_addr = start + size;
    if (!pl_v8_read(heap, table_addr + heap->layout->calls_count, &header, sizeof(header)) ||
        header.count > ENTRIES_LIMIT)
        return false;
    if (!(header.form & 1))
        return true;
    size_t registers_width = header.form >> 1 & 7, offset_width = header.form >> 4 & 7;
    size_t index_width = header.form >> 7 & 7;
    size_t entry_size = 2 * offset_width + index_width + is_maglev + registers_width;
    size_t header_size = is_maglev ? MAGLEV_HEADER_SIZE : heap->layout->calls_count + sizeof(header);
    size_t table_size = header.count * entry_size;
    PL_AUTO_BUFFER table = {0};
    if (!table_size || !pl_v8_read(heap, table_addr + header_size, pl_buffer_room(&table, table_size), table_size))
        return false;
    struct pl_bytes entries = pl_bytes_of(table.data, table_size);
    for (size_t at = 0; at < table_size; at += entry_size) {
        /* The last two are stored plus one, so that 0 stands for none. */
        struct pl_v8_call call = {
            .end = (uint32_t)pl_bytes_uint_at(entries, at, offset_width),
            .exit_index = (uint32_t)pl_bytes_uint_at(entries, at + offset_width, index_width) - 1,
            .exit = (uint32_t)pl_bytes_uint_at(entries, at + offset_width + index_width, offset_width) - 1,
        };
        if (call.exit == UINT32_MAX)
            continue;
        if (!call.end || call.end > call.exit || call.exit >= size) {
            out->count = 0;
            return false;
        }
        PL_VEC_PUSH(out, call);
    }
    PL_VEC_SORT(out, by_exit);
    return true;
}
