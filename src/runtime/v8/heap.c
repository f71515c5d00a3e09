#include "runtime/v8/heap.h"

#include "base/text.h"

enum {
    ALLOWANCE_MOST = 256 << 20,
    NS_PER_ALLOWED_BYTE = 8,
    COST_OF_A_READ = 512,
    BYTES_LIMIT = 16 << 20,

    /* The bits of a string's type. */
    FIRST_OTHER_TYPE = 0x80,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16,
    REPRESENTATION = 7,
    SEQUENTIAL = 0,
    CONCATENATED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,

    STRING_LENGTH = 12,
    STRING_FIRST = 16,
    STRING_SECOND = 24,
    STRING_PARTS_LIMIT = 64,
    STRING_PIECE = 32 << 10,
    TEXT_LIMIT = 1024,
};

void pl_v8_heap_allow(struct pl_v8_heap *heap, uint64_t now_ns)
{
    uint64_t earned = heap->allowed_at_ns ? (now_ns - heap->allowed_at_ns) / NS_PER_ALLOWED_BYTE : ALLOWANCE_MOST;
    heap->allowance = PL_MIN(heap->allowance + earned, (uint64_t)ALLOWANCE_MOST);
    heap->allowed_at_ns = now_ns;
    pl_v8_heap_refresh(heap);
}

void pl_v8_heap_refresh(struct pl_v8_heap *heap)
{
    memset(heap->block_addrs, 0, sizeof(heap->block_addrs));
}

bool pl_v8_read(struct pl_v8_heap *heap, uint64_t proc_addr, void *into, size_t size)
{
    if (heap->allowance < size + COST_OF_A_READ)
        return false;
    heap->allowance -= size + COST_OF_A_READ;
    return pl_memory_read(heap->memory, proc_addr, into, size) == size;
}

uint64_t pl_v8_field(struct pl_v8_heap *heap, uint64_t object, uint64_t offset)
{
    uint64_t proc_addr = pl_v8_address(object) + offset, within = proc_addr % PL_V8_BLOCK_SIZE, word;
    if (!pl_v8_is_pointer(object) || proc_addr < PL_V8_BLOCK_SIZE)
        return 0;
    if (within + sizeof(word) > PL_V8_BLOCK_SIZE)
        return pl_v8_read(heap, proc_addr, &word, sizeof(word)) ? word : 0;
    size_t index = proc_addr / PL_V8_BLOCK_SIZE % PL_V8_BLOCKS;
    if (heap->block_addrs[index] != proc_addr - within) {
        heap->block_addrs[index] = 0;
        if (!pl_v8_read(heap, proc_addr - within, heap->blocks[index], PL_V8_BLOCK_SIZE))
            return 0;
        heap->block_addrs[index] = proc_addr - within;
    }
    memcpy(&word, heap->blocks[index] + within, sizeof(word));
    return word;
}

uint32_t pl_v8_type_by_map(struct pl_v8_heap *heap, uint64_t map)
{
    if (map % PL_V8_WORD != 1)
        return PL_V8_NO_TYPE;
    struct pl_v8_known_map *known = &heap->maps[map / PL_V8_WORD % PL_V8_KNOWN_MAPS];
    if (known->map != map) {
        const struct pl_v8_layout *layout = heap->layout;
        if ((uint16_t)pl_v8_field(heap, pl_v8_field(heap, map, 0), layout->map_type) != layout->type.map)
            return PL_V8_NO_TYPE;
        uint64_t word = pl_v8_field(heap, map, layout->map_type);
        if (!word)
            return PL_V8_NO_TYPE;
        *known = (struct pl_v8_known_map){map, (uint16_t)word};
    }
    return known->type;
}

uint32_t pl_v8_type(struct pl_v8_heap *heap, uint64_t object)
{
    uint64_t map = pl_v8_field(heap, object, 0);
    if (map && !pl_v8_is_pointer(map)) /* The collector has copied it, and left the new address here. */
        map = pl_v8_field(heap, map | 1, 0);
    return pl_v8_type_by_map(heap, map);
}

uint64_t pl_v8_element(struct pl_v8_heap *heap, uint64_t array, uint32_t index)
{
    int64_t length = pl_v8_small_integer(pl_v8_field(heap, array, PL_V8_ARRAY_LENGTH));
    return index < length ? pl_v8_field(heap, array, PL_V8_ARRAY_DATA + (uint64_t)index * PL_V8_WORD) : 0;
}

bool pl_v8_bytes(struct pl_v8_heap *heap, uint64_t array, uint32_t data, struct pl_buffer *out)
{
    out->size = 0;
    uint64_t length;
    if (!pl_v8_is_pointer(array) ||
        !pl_v8_read(heap, pl_v8_address(array) + PL_V8_ARRAY_LENGTH, &length, sizeof(length)) || (uint32_t)length)
        return false;
    size_t size = length >> 32;
    if (size > BYTES_LIMIT || !pl_v8_read(heap, pl_v8_address(array) + data, pl_buffer_room(out, size), size))
        return false;
    out->size = size;
    return true;
}

static uint64_t length_of(struct pl_v8_heap *heap, uint64_t string)
{
    return pl_v8_field(heap, string, STRING_LENGTH - sizeof(uint32_t)) >> 32;
}

int64_t pl_v8_string_length(struct pl_v8_heap *heap, uint64_t object)
{
    return pl_v8_type(heap, object) < FIRST_OTHER_TYPE ? (int64_t)length_of(heap, object) : -1;
}

static bool visit_units(struct pl_v8_heap *heap, uint64_t proc_addr, uint64_t count, size_t width,
                        struct pl_v8_string_sink sink)
{
    uint8_t piece[STRING_PIECE];
    for (uint64_t done = 0; done < count * width; done += sizeof(piece)) {
        size_t size = PL_MIN(count * width - done, sizeof(piece));
        if (!pl_v8_read(heap, proc_addr + done, piece, size))
            return false;
        sink.add(sink.self, pl_bytes_of(piece, size), width);
    }
    return true;
}

bool pl_v8_string_visit(struct pl_v8_heap *heap, uint64_t string, uint64_t length, struct pl_v8_string_sink sink)
{
    struct part {
        uint64_t string, from, to;
    } parts[STRING_PARTS_LIMIT + 1] = {{string, 0, length}};
    for (size_t count = 1, steps = 0; count; steps++) {
        struct part part = parts[--count];
        if (part.from >= part.to)
            continue;
        uint32_t type = pl_v8_type(heap, part.string);
        if (steps >= STRING_PARTS_LIMIT || type >= FIRST_OTHER_TYPE || part.to > length_of(heap, part.string))
            return false;
        uint32_t kind = type & REPRESENTATION;
        uint64_t first = kind == SEQUENTIAL ? 0 : pl_v8_field(heap, part.string, STRING_FIRST);
        uint64_t second = kind == SEQUENTIAL || kind == THIN ? 0 : pl_v8_field(heap, part.string, STRING_SECOND);
        if (kind == CONCATENATED) {
            uint64_t split = length_of(heap, first);
            parts[count++] = (struct part){second, PL_MAX(part.from, split) - split, PL_MAX(part.to, split) - split};
            parts[count++] = (struct part){first, part.from, PL_MIN(part.to, split)};
        } else if (kind == SLICED || kind == THIN) {
            parts[count++] = (struct part){first, part.from + (second >> 32), part.to + (second >> 32)};
        } else if (kind == SEQUENTIAL || (kind == EXTERNAL && !(type & IS_UNCACHED))) {
            size_t width = type & IS_ONE_BYTE ? 1 : 2;
            uint64_t units = kind == EXTERNAL ? second : pl_v8_address(part.string) + STRING_FIRST;
            if (!visit_units(heap, units + part.from * width, part.to - part.from, width, sink))
                return false;
        } else {
            return false;
        }
    }
    return true;
}

static void add_utf8(void *self, struct pl_bytes units, size_t width)
{
    for (size_t at = 0; at < units.size; at += width) {
        uint32_t unit = (uint32_t)pl_bytes_uint_at(units, at, width);
        uint32_t next = (uint32_t)pl_bytes_uint_at(units, at + width, width);
        if ((unit & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (next & 0x3ff));
            at += width;
        } else if (!unit || (unit & 0xf800) == 0xd800) {
            unit = PL_REPLACEMENT_CHARACTER;
        }
        pl_text_add_character(self, unit);
    }
}

bool pl_v8_string_text(struct pl_v8_heap *heap, uint64_t object, struct pl_buffer *out)
{
    uint32_t type = pl_v8_type(heap, object);
    if (type >= FIRST_OTHER_TYPE)
        return type != PL_V8_NO_TYPE || !pl_v8_is_pointer(object);
    uint64_t length = length_of(heap, object);
    return pl_v8_string_visit(heap, object, PL_MIN(length, (uint64_t)TEXT_LIMIT),
                              (struct pl_v8_string_sink){add_utf8, out});
}
