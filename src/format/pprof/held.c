#include "format/pprof/held.h"

#include "codec/protobuf.h"
#include "format/format.h"

#define RECORD_WORDS_LIMIT ((size_t)1 << 27)
#define TAG_SIZE sizeof(uint64_t)

enum {
    START_BITS = 28,
    BITS_FOR_EACH_WORD = 3,
    RADIX_BITS = 12,
    READ_AHEAD = 8
};
_Static_assert(RECORD_WORDS_LIMIT < 1 << START_BITS, "a record's start must fit");

void pl_held_fini(struct pl_held *held)
{
    free(held->records.items);
    free(held->order.items);
    free(held->index.slots);
    pl_buffer_fini(&held->key);
}

void pl_held_begin(struct pl_held *held)
{
    held->key.size = 0;
    pl_buffer_room(&held->key, TAG_SIZE);
    held->key.size = TAG_SIZE;
}

/* A few bits for each word of the key, from the root's end. */
static uint64_t digest_of(struct pl_bytes key)
{
    uint64_t digest = 0;
    for (int shift = 64 - BITS_FOR_EACH_WORD; shift >= START_BITS && key.size > TAG_SIZE; shift -= BITS_FOR_EACH_WORD) {
        key.size -= sizeof(uint32_t);
        digest |= (uint64_t)(pl_hash_key(key.data + key.size, sizeof(uint32_t)) >> (32 - BITS_FOR_EACH_WORD)) << shift;
    }
    return digest;
}

static struct pl_bytes key_in(const struct pl_held *held, const uint64_t *record)
{
    return pl_bytes_of(record + 1 + held->width, record[0]);
}

static const uint64_t *record_at(const struct pl_held *held, size_t index)
{
    return held->records.items + (held->order.items[index] & ((1 << START_BITS) - 1));
}

/* Enters the newest sample in the index, or adds it to its equal. */
struct pl_error *pl_held_finish(struct pl_held *held)
{
    if (held->index.count == pl_held_count(held))
        return NULL;
    const uint64_t *newest = record_at(held, pl_held_count(held) - 1);
    uint32_t probe = held->newest_hash, start;
    do {
        if ((start = pl_index_next(&held->index, held->newest_hash, &probe)) == PL_NO_ID) {
            pl_index_add(&held->index, held->newest_hash, (uint32_t)(newest - held->records.items));
            return NULL;
        }
    } while (!pl_bytes_equal(key_in(held, held->records.items + start), key_in(held, newest)));
    held->order.count--;
    held->records.count = (size_t)(newest - held->records.items);
    int64_t *sums = (int64_t *)held->records.items + start + 1;
    for (size_t i = 0; i < held->width; i++) {
        if (__builtin_add_overflow(sums[i], (int64_t)newest[1 + i], &sums[i]))
            return pl_error_new(PL_ERR_CORRUPT, "the values of one stack add up to more than 2^63, the limit");
    }
    return NULL;
}

struct pl_error *pl_held_add(struct pl_held *held, uint64_t tag, const int64_t *values)
{
    PL_TRY(pl_held_finish(held));
    memcpy(held->key.data, &tag, TAG_SIZE);
    held->newest_hash = (uint32_t)pl_hash_bytes(pl_buffer_bytes(&held->key));
    pl_index_expect(&held->index, held->newest_hash);

    size_t start = held->records.count, end = start + 1 + held->width + (held->key.size + 7) / 8;
    if (end > RECORD_WORDS_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the distinct samples take more than %zu MiB, the limit",
                            RECORD_WORDS_LIMIT * sizeof(uint64_t) >> 20);
    if (end > held->records.capacity) {
        PL_VEC_RESERVE(&held->records, 2 * end);
        pl_prefer_huge_pages(held->records.items);
    }
    uint64_t *record = held->records.items + start;
    record[0] = held->key.size;
    memcpy(mempcpy(record + 1, values, held->width * sizeof(*values)), held->key.data, held->key.size);
    held->records.count = end;
    PL_VEC_PUSH(&held->order, digest_of(pl_buffer_bytes(&held->key)) | start);
    return NULL;
}

void pl_held_gather(struct pl_held *held)
{
    size_t count = pl_held_count(held), mask = (1 << RADIX_BITS) - 1;
    uint64_t *order = held->order.items;
    /* The index has served, and is large enough. */
    PL_AUTO_FREE uint64_t *spare = (uint64_t *)held->index.slots;
    held->index = (struct pl_index){0};
    for (int shift = START_BITS; shift < 64; shift += RADIX_BITS) {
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
    held->order.items = order;
    held->order.capacity = count;
}

static struct pl_bytes list_in(const struct pl_held *held, const uint64_t *record)
{
    return pl_bytes_skip(key_in(held, record), TAG_SIZE);
}

/* How many bytes of whole varints end both, and in `*count` how many varints those are. */
static size_t shared_ending(struct pl_bytes a, struct pl_bytes b, size_t *count)
{
    const uint64_t last_bytes = 0x8080808080808080;
    size_t size = 0, most = PL_MIN(a.size, b.size), ends = 0;
    for (uint64_t word; size + 8 <= most; size += 8) {
        if ((word = pl_bytes_uint_at(a, a.size - size - 8, 8)) != pl_bytes_uint_at(b, b.size - size - 8, 8))
            break;
        ends += ((~word & last_bytes) >> 7) * 0x0101010101010101 >> 56;
    }
    for (; size < most && a.data[a.size - size - 1] == b.data[b.size - size - 1]; size++)
        ends += a.data[a.size - size - 1] < 0x80;
    bool is_split =
        (size < a.size && a.data[a.size - size - 1] >= 0x80) || (size < b.size && b.data[b.size - size - 1] >= 0x80);
    for (; is_split && size; size--) {
        is_split = a.data[a.size - size] >= 0x80;
        ends -= !is_split;
    }
    *count = ends;
    return size;
}

struct pl_error *pl_held_get(const struct pl_held *held, size_t index, pl_held_stack *stack,
                             struct pl_held_sample *sample, size_t *shared)
{
    const uint64_t *record = record_at(held, index);
    if (index + READ_AHEAD < pl_held_count(held)) {
        for (size_t line = 0; line < 3; line++)
            __builtin_prefetch((const char *)record_at(held, index + READ_AHEAD) + 64 * line);
    }
    *sample = (struct pl_held_sample){record[1 + held->width], (const int64_t *)record + 1};
    struct pl_bytes list = list_in(held, record);
    size_t own_size = list.size, left_out = 0, depth = 0;
    if (shared && index)
        own_size -= shared_ending(list, list_in(held, record_at(held, index - 1)), &left_out);
    if (shared)
        *shared = left_out;

    struct pl_cursor in = pl_cursor_over(list);
    size_t room = PL_MIN(own_size, PL_FORMAT_DEPTH_LIMIT - left_out);
    PL_VEC_RESERVE(stack, room);
    for (uint64_t *items = stack->items; depth < room && in.offset < own_size && !in.failed;)
        items[depth++] = pl_proto_varint(&in);
    stack->count = depth;
    if (in.failed)
        return pl_error_new(PL_ERR_CORRUPT, "a sample's list of locations is damaged");
    if (in.offset < own_size)
        return pl_error_new(PL_ERR_UNSUPPORTED, "a stack is more than %d frames deep, the limit",
                            PL_FORMAT_DEPTH_LIMIT);
    return NULL;
}

struct pl_error *pl_held_check_calls(size_t calls)
{
    if (calls > PL_HELD_CALL_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the stacks hold more than %d distinct calls, the limit",
                            PL_HELD_CALL_LIMIT);
    return NULL;
}
