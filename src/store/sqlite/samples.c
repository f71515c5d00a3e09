#include "store/sqlite/samples.h"

#include "base/string_pool.h"
#include "model/profile.h"
#include "store/sqlite/checksum.h"

enum {
    STEP_BITS = 56, /* So many can be read with one load, wherever in a byte they start. */
};

/* A kind of number: sixteen times the running mean of their lengths in bits. */
typedef uint32_t kind;

struct kinds {
    kind count, context, gap, rank, unit;
    struct column {
        uint64_t unit; /* Most values are multiples of it. */
        kind multiple, rest;
    } columns[PL_METRIC_LIMIT];
};

static unsigned length_of(uint64_t number)
{
    return 64 - (unsigned)__builtin_clzll(number | 1) - !number; /* A branch here would often be mispredicted. */
}

static unsigned order_of(kind of)
{
    return PL_MIN(of / 16, 63U);
}

static void adapt(kind *of, uint64_t number)
{
    *of = *of - (*of + 7) / 8 + 2 * length_of(number);
}

static uint64_t low_bits(uint64_t bits, unsigned count)
{
    return bits & ((UINT64_C(1) << count) - 1);
}

void pl_stored_samples_fini(struct pl_stored_samples *samples)
{
    free(samples->rows.items);
    free(samples->tuples.items);
}

struct writer {
    struct pl_buffer bytes;
    unsigned __int128 pending;
    unsigned pending_bits;
    struct kinds kinds;
};

static void put_bits(struct writer *writer, uint64_t bits, unsigned count) /* At most 63. */
{
    writer->pending |= (unsigned __int128)low_bits(bits, count) << writer->pending_bits;
    for (writer->pending_bits += count; writer->pending_bits >= 8; writer->pending_bits -= 8, writer->pending >>= 8)
        pl_buffer_add_byte(&writer->bytes, (uint8_t)writer->pending);
}

/* A zero for each bit that it has beyond the order, a one, and then the bits that this leaves unknown. */
static void put_number(struct writer *writer, kind *of, uint64_t number)
{
    unsigned order = order_of(*of), excess = length_of(number >> order);
    put_bits(writer, 0, excess / 2);
    put_bits(writer, 0, excess - excess / 2);
    put_bits(writer, 1, 1);
    put_bits(writer, number, order + excess - (excess > 0));
    adapt(of, number);
}

/* Many values are 0, and wall time repeats the CPU or waiting time before it. */
static void put_tuple(struct writer *writer, struct pl_bytes tuple)
{
    uint64_t last = 0;
    for (size_t i = 0; i < tuple.size / sizeof(last); i++) {
        uint64_t value = pl_bytes_uint_at(tuple, i * sizeof(value), sizeof(value));
        bool is_new = value && value != last;
        put_bits(writer, is_new, 1);
        struct column *column = &writer->kinds.columns[i];
        if (is_new) {
            put_number(writer, &column->multiple, value / column->unit);
            put_number(writer, &column->rest, value % column->unit);
        } else {
            put_bits(writer, value != 0, 1);
        }
        last = value ? value : last;
    }
}

struct use {
    uint32_t tuple, count;
};

static int by_use(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    return a->count != b->count ? PL_ORDER(b->count, a->count) : PL_ORDER(a->tuple, b->tuple);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* From the tuples that repeat, so that a stray value doesn't spoil it. */
static void put_units(struct writer *writer, const struct pl_strings *distinct, const struct use *uses, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        uint64_t unit = 0;
        for (size_t rank = 0; rank < distinct->table.count && uses[rank].count > 1; rank++)
            unit = common_divisor(
                unit, pl_bytes_uint_at(pl_strings_get(distinct, uses[rank].tuple + 1), i * sizeof(unit), sizeof(unit)));
        writer->kinds.columns[i].unit = unit ? unit : 1;
        put_number(writer, &writer->kinds.unit, writer->kinds.columns[i].unit);
    }
}

/* Writes the distinct tuples, the commonest first, and gives each row the rank of its own. */
static void put_tuples(struct writer *writer, const struct pl_stored_samples *samples, uint32_t *ranks)
{
    struct pl_strings distinct = {0};
    PL_VEC(struct use) uses = {0};
    for (size_t i = 0; i < samples->rows.count; i++) {
        const int64_t *values = pl_stored_values(samples, &samples->rows.items[i]);
        ranks[i] = pl_strings_intern(&distinct, pl_bytes_of(values, samples->width * sizeof(*values))) - 1;
        PL_VEC_RESIZE(&uses, distinct.table.count);
        uses.items[ranks[i]] = (struct use){ranks[i], uses.items[ranks[i]].count + 1};
    }
    PL_VEC_SORT(&uses, by_use);
    PL_AUTO_FREE uint32_t *rank_of_tuple = pl_alloc(uses.count, sizeof(*rank_of_tuple));
    put_number(writer, &writer->kinds.count, uses.count);
    put_units(writer, &distinct, uses.items, samples->width);
    for (uint32_t rank = 0; rank < uses.count; rank++) {
        rank_of_tuple[uses.items[rank].tuple] = rank;
        put_tuple(writer, pl_strings_get(&distinct, uses.items[rank].tuple + 1));
    }
    for (size_t i = 0; i < samples->rows.count; i++)
        ranks[i] = rank_of_tuple[ranks[i]];
    free(uses.items);
    pl_strings_fini(&distinct);
}

static int by_place(const void *left, const void *right)
{
    const struct pl_stored_row *a = left, *b = right;
    return a->context != b->context ? PL_ORDER(a->context, b->context) : PL_ORDER(a->stack, b->stack);
}

void pl_stored_samples_pack(struct pl_stored_samples *samples, struct pl_buffer *out)
{
    PL_VEC_SORT(&samples->rows, by_place);
    const struct pl_stored_row *rows = samples->rows.items;
    struct writer writer = {0};
    struct kinds *kinds = &writer.kinds;
    put_number(&writer, &kinds->count, samples->width);
    put_number(&writer, &kinds->count, samples->rows.count);
    PL_AUTO_FREE uint32_t *ranks = pl_alloc(samples->rows.count, sizeof(*ranks));
    put_tuples(&writer, samples, ranks);
    for (size_t first = 0, end = 0; first < samples->rows.count; first = end) {
        while (end < samples->rows.count && rows[end].context == rows[first].context)
            end++;
        put_number(&writer, &kinds->context, rows[first].context - (first ? rows[first - 1].context : 0));
        put_number(&writer, &kinds->count, end - first - 1);
        for (size_t i = first; i < end; i++) {
            put_number(&writer, &kinds->gap, rows[i].stack - (i > first ? rows[i - 1].stack : 0));
            put_number(&writer, &kinds->rank, ranks[i]);
        }
    }
    put_bits(&writer, 0, 7);
    pl_add_checked(out, pl_buffer_bytes(&writer.bytes));
    pl_buffer_fini(&writer.bytes);
}

/* Past the end there are only zeros. */
struct reader {
    struct pl_bytes bytes;
    uint64_t at; /* In bits. */
    bool failed;
};

static inline uint64_t peek(const struct reader *reader)
{
    size_t byte = reader->at / 8;
    uint64_t word = 0;
    if (byte + sizeof(word) <= reader->bytes.size)
        memcpy(&word, reader->bytes.data + byte, sizeof(word));
    else if (byte < reader->bytes.size)
        word = pl_bytes_uint_at(reader->bytes, byte, reader->bytes.size - byte);
    return word >> reader->at % 8;
}

static inline uint64_t get_bits(struct reader *reader, unsigned count) /* At most 63. */
{
    uint64_t bits = low_bits(peek(reader), PL_MIN(count, (unsigned)STEP_BITS));
    reader->at += PL_MIN(count, (unsigned)STEP_BITS);
    if (count > STEP_BITS) {
        bits |= low_bits(peek(reader), count - STEP_BITS) << STEP_BITS;
        reader->at += count - STEP_BITS;
    }
    return bits;
}

static uint64_t get_long_number(struct reader *reader, unsigned order)
{
    unsigned excess = 0;
    uint64_t word = peek(reader);
    if (!word) {
        reader->at += excess = STEP_BITS;
        word = peek(reader);
    }
    unsigned zeros = word ? (unsigned)__builtin_ctzll(word) : 64;
    excess += zeros;
    if (order + excess > 64) {
        reader->failed = true;
        return 0;
    }
    reader->at += zeros + 1;
    unsigned unknown = order + excess - (excess > 0);
    return get_bits(reader, unknown) | (uint64_t)(excess > 0) << unknown;
}

/* Nearly every number lies within one load. */
static inline __attribute__((always_inline)) uint64_t get_number(struct reader *reader, kind *of)
{
    uint64_t word = peek(reader), number;
    unsigned order = order_of(*of), excess = (unsigned)__builtin_ctzll(word | UINT64_C(1) << STEP_BITS);
    unsigned unknown = order + excess - (excess > 0), size = excess + 1 + unknown;
    if (__builtin_expect(size <= STEP_BITS, true)) {
        number = low_bits(word >> (excess + 1), unknown) | (uint64_t)(excess > 0) << unknown;
        reader->at += size;
    } else {
        number = get_long_number(reader, order);
    }
    adapt(of, number);
    return number;
}

/* How many things of at least `bits_each` follow. */
static size_t get_count(struct reader *reader, kind *of, size_t bits_each)
{
    uint64_t count = get_number(reader, of);
    reader->failed |= count > reader->bytes.size * 8 / PL_MAX(bits_each, (size_t)1);
    return reader->failed ? 0 : count;
}

static void get_tuple(struct reader *reader, struct kinds *kinds, int64_t *values, size_t width)
{
    int64_t last = 0;
    for (size_t i = 0; i < width; i++) {
        struct column *column = &kinds->columns[i];
        if (get_bits(reader, 1)) {
            uint64_t whole = get_number(reader, &column->multiple) * column->unit;
            values[i] = (int64_t)(whole + get_number(reader, &column->rest));
        } else {
            values[i] = get_bits(reader, 1) ? last : 0;
        }
        last = values[i] ? values[i] : last;
    }
}

static void get_rows(struct reader *reader, struct kinds *kinds, size_t tuple_count, struct pl_stored_samples *samples)
{
    uint64_t context = 0;
    for (size_t at = 0; at < samples->rows.count && !reader->failed;) {
        context += get_number(reader, &kinds->context);
        uint64_t more = get_number(reader, &kinds->count), stack = 0;
        reader->failed |= more >= samples->rows.count - at;
        for (size_t last = at + more; at <= last && !reader->failed; at++) {
            stack += get_number(reader, &kinds->gap);
            uint64_t rank = get_number(reader, &kinds->rank);
            reader->failed |= rank >= tuple_count;
            samples->rows.items[at] = (struct pl_stored_row){context, stack, (uint32_t)rank};
        }
    }
}

static bool get_samples(struct pl_bytes body, struct pl_stored_samples *samples)
{
    struct reader reader = {body};
    struct kinds kinds = {0};
    samples->width = get_number(&reader, &kinds.count);
    reader.failed |= samples->width > PL_METRIC_LIMIT;
    size_t row_count = get_count(&reader, &kinds.count, 2);
    size_t tuple_count = get_count(&reader, &kinds.count, 2 * samples->width);
    for (size_t i = 0; i < samples->width && !reader.failed; i++)
        kinds.columns[i].unit = get_number(&reader, &kinds.unit);
    PL_VEC_RESIZE(&samples->tuples, tuple_count * samples->width);
    for (size_t i = 0; i < tuple_count; i++)
        get_tuple(&reader, &kinds, samples->tuples.items + i * samples->width, samples->width);
    PL_VEC_RESIZE(&samples->rows, row_count);
    get_rows(&reader, &kinds, tuple_count, samples);
    return !reader.failed && (reader.at + 7) / 8 == reader.bytes.size;
}

struct pl_error *pl_stored_samples_unpack(struct pl_bytes blob, struct pl_stored_samples *samples)
{
    struct pl_bytes body;
    if (pl_take_checked(blob, &body) && get_samples(body, samples))
        return NULL;
    samples->rows.count = 0;
    return pl_error_new(PL_ERR_CORRUPT, "its samples can't be read");
}
