#include "runtime/python/objects.h"

#include "base/text.h"

enum {
    TYPE_LIMIT = 1024,
    TYPE_NAME_SIZE = 40,
    STR_LIMIT = 1024,
    BYTES_LIMIT = 4 << 20,
    GLOBALS_LIMIT = 512,
    ATTRIBUTE_LIMIT = 16,
    /* Bits of a string's state, counted from its `kind`. */
    STR_WIDTH = 7,
    STR_COMPACT = 8,
    STR_ASCII = 16,
};

static const struct {
    const char *name;
    enum pl_py_kind kind;
} kinds[] = {
    {"NoneType", PL_PY_NONE},
    {"code", PL_PY_CODE},
    {"set", PL_PY_SET},
    {"function", PL_PY_FUNCTION},
    {"method", PL_PY_METHOD},
    {"builtin_function_or_method", PL_PY_BUILTIN},
    {"functools.partial", PL_PY_PARTIAL},
    {"coroutine", PL_PY_COROUTINE},
    {"generator", PL_PY_GENERATOR},
    {"async_generator", PL_PY_GENERATOR},
    {"coroutine_wrapper", PL_PY_COROUTINE_WRAPPER},
    {"async_generator_asend", PL_PY_COROUTINE_WRAPPER},
    {"async_generator_athrow", PL_PY_COROUTINE_WRAPPER},
    {"_asyncio.Future", PL_PY_FUTURE},
    {"_GatheringFuture", PL_PY_GATHERING},
    {"_asyncio.Task", PL_PY_TASK},
    {"TaskStepMethWrapper", PL_PY_TASK_WRAPPER},
    {"_asyncio.TaskStepMethWrapper", PL_PY_TASK_WRAPPER},
    {"TaskWakeupMethWrapper", PL_PY_TASK_WRAPPER},
    {"TaskGroup", PL_PY_TASK_GROUP},
};

void pl_py_heap_fini(struct pl_py_heap *heap)
{
    PL_TABLE_FINI(&heap->types);
}

uint64_t pl_py_uint(struct pl_py_heap *heap, uint64_t object, uint32_t offset, size_t width)
{
    uint64_t value = 0;
    return object && offset != PL_PY_ABSENT && pl_py_snapshot_read(heap->snapshot, object + offset, &value, width)
               ? value
               : 0;
}

enum pl_py_kind pl_py_kind_of(struct pl_py_heap *heap, uint64_t object)
{
    struct pl_py_type type = {pl_py_word(heap, object, heap->layout->object_type)};
    uint32_t id = PL_TABLE_FIND(&heap->types, &type.proc_addr, sizeof(type.proc_addr));
    if (id != PL_NO_ID)
        return heap->types.items[id].kind;

    char name[TYPE_NAME_SIZE + 1] = {0};
    uint64_t name_addr = pl_py_word(heap, type.proc_addr, heap->layout->type_name);
    if (!name_addr || !pl_memory_read(heap->snapshot->memory, name_addr, name, TYPE_NAME_SIZE))
        return PL_PY_OTHER;
    for (size_t i = 0; i < PL_COUNT(kinds); i++) {
        if (!strcmp(name, kinds[i].name))
            type.kind = kinds[i].kind;
    }
    if (heap->types.count >= TYPE_LIMIT)
        PL_TABLE_CLEAR(&heap->types);
    PL_TABLE_INTERN_KEY(&heap->types, type, sizeof(type.proc_addr));
    return type.kind;
}

static bool append(struct pl_py_heap *heap, uint64_t proc_addr, size_t size, struct pl_buffer *out)
{
    bool is_read = pl_py_snapshot_read(heap->snapshot, proc_addr, pl_buffer_room(out, size), size);
    out->size += is_read ? size : 0;
    return is_read;
}

bool pl_py_read_str(struct pl_py_heap *heap, uint64_t str, struct pl_buffer *out)
{
    const struct pl_py_layout *layout = heap->layout;
    uint64_t state = pl_py_uint(heap, str, layout->str_state, 4) >> layout->str_kind_shift;
    uint64_t length = pl_py_word(heap, str, layout->str_length), width = state & STR_WIDTH;
    length = PL_MIN(length, (uint64_t)STR_LIMIT);
    if (state & STR_COMPACT && state & STR_ASCII)
        return width == 1 && append(heap, str + layout->str_ascii_data, length, out);

    uint8_t units[STR_LIMIT * 4];
    uint64_t data = state & STR_COMPACT ? str + layout->str_data : pl_py_word(heap, str, layout->str_data);
    if ((width != 1 && width != 2 && width != 4) || !pl_py_snapshot_read(heap->snapshot, data, units, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = (uint32_t)pl_bytes_uint_at(pl_bytes_of(units, sizeof(units)), i * width, width);
        if (character >= 0xdc80 && character <= 0xdcff) /* A byte of a path that isn't UTF-8: see PEP 383. */
            pl_buffer_add_byte(out, (uint8_t)character);
        else
            pl_text_add_character(out, character <= 0x10ffff ? character : PL_REPLACEMENT_CHARACTER);
    }
    return true;
}

bool pl_py_read_bytes(struct pl_py_heap *heap, uint64_t bytes, struct pl_buffer *out)
{
    uint64_t size = pl_py_member(heap, bytes, 0);
    return bytes && size <= BYTES_LIMIT && append(heap, bytes + heap->layout->bytes_data, size, out);
}

/* See dict-common.h, and from 3.11 on pycore_dict.h: a header, the hash table, then the entries in order. */
uint64_t pl_py_global(struct pl_py_heap *heap, uint64_t dict, const char *key)
{
    uint64_t keys = pl_py_word(heap, dict, heap->layout->dict_keys), count, first_key;
    uint32_t stride = 24;
    if (heap->layout->minor >= 11) {
        bool has_hashes = !pl_py_uint(heap, keys, 10, 1);
        count = pl_py_word(heap, keys, 24);
        first_key = keys + 32 + (UINT64_C(1) << (pl_py_uint(heap, keys, 9, 1) & 31)) + (has_hashes ? 8 : 0);
        stride = has_hashes ? 24 : 16;
    } else {
        uint64_t slots = pl_py_word(heap, keys, 8);
        count = pl_py_word(heap, keys, 32);
        first_key = keys + 40 + slots * (slots <= 0xff ? 1 : 2) + 8;
    }
    PL_AUTO_BUFFER name = {0};
    for (uint32_t i = 0; i < count && i < GLOBALS_LIMIT; i++, name.size = 0) {
        if (pl_py_read_str(heap, pl_py_word(heap, first_key, i * stride), &name) &&
            pl_bytes_equal(pl_buffer_bytes(&name), pl_bytes_text(key)))
            return pl_py_word(heap, first_key, i * stride + 8);
    }
    return 0;
}

/* Instances of a plain class share their keys, and each has an array of values. See Objects/object_layout.md. */
static uint64_t values_of(struct pl_py_heap *heap, uint64_t instance)
{
    switch (heap->layout->minor) {
    case 9:
    case 10:
        return pl_py_word(heap, pl_py_member(heap, instance, 0), heap->layout->dict_values);
    case 11:
        return pl_py_word(heap, instance - 32, 0);
    case 12:
        return pl_py_word(heap, instance - 24, 0) + 1;
    default:
        return instance + heap->layout->object_head + 8;
    }
}

uint64_t pl_py_attribute_of_kind(struct pl_py_heap *heap, uint64_t instance, enum pl_py_kind kind)
{
    uint64_t values = instance ? values_of(heap, instance) : 0;
    for (uint32_t i = 0; i < ATTRIBUTE_LIMIT && !(values % 8); i++) {
        uint64_t value = pl_py_word(heap, values, 8 * i);
        if (pl_py_kind_of(heap, value) == kind)
            return value;
    }
    return 0;
}
