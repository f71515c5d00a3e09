#include "format/pprof/held.h"

#include "codec/protobuf.h"

#define KEY_BYTES_LIMIT ((size_t)1 << 30)
#define TAG_SIZE sizeof(uint64_t)

/* An entry of the order is a digest of its stack, above its number. */
enum {
    NUMBER_BITS = 28,
    BITS_FOR_EACH_WORD = 3,
    RADIX_BITS = 12,
    READ_AHEAD = 4
};
_Static_assert(KEY_BYTES_LIMIT / TAG_SIZE < 1 << NUMBER_BITS, "a sample's number must fit");

void pl_held_fini(struct pl_held *held)
{
    pl_strings_fini(&held->keys);
    free(held->values.items);
    free(held->order);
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

/* A few bits for each word of the key, from the root's end. */
static uint64_t digest_of(struct pl_bytes key)
{
    uint64_t digest = 0;
    for (int shift = 64 - BITS_FOR_EACH_WORD; shift >= NUMBER_BITS && key.size > TAG_SIZE;
         shift -= BITS_FOR_EACH_WORD) {
        key.size -= sizeof(uint32_t);
        digest |= (uint64_t)(pl_hash_key(key.data + key.size, sizeof(uint32_t)) >> (32 - BITS_FOR_EACH_WORD)) << shift;
    }
    return digest;
}

void pl_held_gather(struct pl_held *held)
{
    size_t count = pl_held_count(held), mask = (1 << RADIX_BITS) - 1;
    uint64_t *order = pl_alloc(count, sizeof(*order));
    PL_AUTO_FREE uint64_t *spare = pl_alloc(count, sizeof(*spare));
    for (size_t i = 0; i < count; i++)
        order[i] = digest_of(pl_strings_get(&held->keys, (uint32_t)i + 1)) | i;
    for (int shift = NUMBER_BITS; shift < 64; shift += RADIX_BITS) {
        uint32_t starts[(1 << RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(order[i] >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            starts[digit] += starts[digit - 1];
        uint64_t *sorted = spare;
        for (size_t i = 0; i < count; i++)
            sorted[starts[order[i] >> shift & mask]++] = order[i];
        spare = order;
        order = sorted;
    }
    held->order = order;
}

static size_t number_at(const struct pl_held *held, size_t index)
{
    return held->order ? held->order[index] & ((1 << NUMBER_BITS) - 1) : index;
}

/* In two steps, as a key is found through its row. GCC removes a call to a function that only prefetches. */
__attribute__((always_inline)) static inline void read_ahead(const struct pl_held *held, size_t index)
{
    if (index + 2 * (size_t)READ_AHEAD >= pl_held_count(held))
        return;
    size_t later = number_at(held, index + 2 * (size_t)READ_AHEAD);
    __builtin_prefetch(&held->keys.table.items[later]);
    __builtin_prefetch(held->values.items + later * held->width);
    struct pl_bytes key = held->keys.table.items[number_at(held, index + READ_AHEAD)];
    __builtin_prefetch(key.data);
    __builtin_prefetch(key.data + key.size);
}

struct pl_error *pl_held_get(const struct pl_held *held, size_t index, pl_held_stack *stack,
                             struct pl_held_sample *sample)
{
    read_ahead(held, index);
    index = number_at(held, index);
    struct pl_cursor in = pl_cursor_over(pl_strings_get(&held->keys, (uint32_t)index + 1));
    *sample = (struct pl_held_sample){pl_cursor_uint(&in, TAG_SIZE), held->values.items + index * held->width};
    size_t room = PL_MIN(pl_cursor_left(&in), (size_t)PL_HELD_DEPTH_LIMIT), depth = 0;
    PL_VEC_RESERVE(stack, room);
    for (uint64_t *items = stack->items; depth < room && pl_cursor_left(&in);)
        items[depth++] = pl_proto_varint(&in);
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
