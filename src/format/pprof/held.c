#include "format/pprof/held.h"

#include "codec/protobuf.h"

#define KEY_BYTES_LIMIT ((size_t)1 << 30)
#define TAG_SIZE sizeof(uint64_t)

void pl_held_fini(struct pl_held *held)
{
    pl_strings_fini(&held->keys);
    free(held->values.items);
    pl_buffer_fini(&held->key);
}

void pl_held_begin(struct pl_held *held)
{
    held->key.size = 0;
    pl_buffer_room(&held->key, TAG_SIZE);
    held->key.size = TAG_SIZE;
}

struct pl_error *pl_held_add(struct pl_held *held, uint64_t tag, const int64_t *values)
{
    memcpy(held->key.data, &tag, TAG_SIZE);
    size_t known = pl_held_count(held), index = pl_strings_intern(&held->keys, pl_buffer_bytes(&held->key)) - 1;
    if (index == known) {
        held->key_bytes += held->key.size + held->width * sizeof(*values);
        if (held->key_bytes > KEY_BYTES_LIMIT)
            return pl_error_new(PL_ERR_UNSUPPORTED, "the distinct samples take more than %zu MiB, the limit",
                                KEY_BYTES_LIMIT >> 20);
        PL_VEC_RESIZE(&held->values, (known + 1) * held->width);
    }
    int64_t *sums = held->values.items + index * held->width;
    for (size_t i = 0; i < held->width; i++) {
        if (__builtin_add_overflow(sums[i], values[i], &sums[i]))
            return pl_error_new(PL_ERR_CORRUPT, "the values of one stack add up to more than 2^63, the limit");
    }
    return NULL;
}

struct pl_error *pl_held_get(const struct pl_held *held, size_t index, pl_held_stack *stack,
                             struct pl_held_sample *sample)
{
    struct pl_cursor in = pl_cursor_over(pl_strings_get(&held->keys, (uint32_t)index + 1));
    *sample = (struct pl_held_sample){pl_cursor_uint(&in, TAG_SIZE), held->values.items + index * held->width};
    size_t room = PL_MIN(pl_cursor_left(&in), (size_t)PL_HELD_DEPTH_LIMIT), depth = 0;
    PL_VEC_RESERVE(stack, room);
    while (depth < room && pl_cursor_left(&in))
        stack->items[depth++] = pl_proto_varint(&in);
    stack->count = depth;
    if (in.failed)
        return pl_error_new(PL_ERR_CORRUPT, "a sample's list of locations is damaged");
    if (pl_cursor_left(&in))
        return pl_error_new(PL_ERR_UNSUPPORTED, "a stack is more than %d frames deep, the limit", PL_HELD_DEPTH_LIMIT);
    return NULL;
}

struct pl_error *pl_held_check_calls(size_t calls)
{
    if (calls > PL_HELD_CALL_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the stacks hold more than %d distinct calls, the limit",
                            PL_HELD_CALL_LIMIT);
    return NULL;
}
