/* Decoding a chunk's values by their types. */
#include "format/jfr/chunk.h"

#include "base/text.h"

enum {
    NESTING_LIMIT = 16
};

enum string_encoding {
    STRING_NULL,
    STRING_EMPTY,
    STRING_POOLED,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1
};

/* Either big-endian, or like LEB128 but with all eight bits of a ninth byte. */
uint64_t pl_jfr_read_integer(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, size_t width)
{
    if (!chunk->has_varints)
        return __builtin_bswap64(pl_cursor_uint(in, width)) >> (64 - 8 * width);
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint64_t byte = pl_cursor_uint(in, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | pl_cursor_uint(in, 1) << 56;
}

static void read_utf16(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, uint64_t count, struct pl_buffer *out)
{
    for (uint32_t high = 0; count && !in->failed; count--) {
        uint32_t unit = (uint16_t)pl_jfr_read_integer(chunk, in, 2);
        bool is_high = unit >> 10 == 0xd800 >> 10, is_low = unit >> 10 == 0xdc00 >> 10;
        if (out && !is_high)
            pl_text_add_character(out, !is_low ? unit
                                       : high  ? 0x10000 + ((high & 0x3ff) << 10) + (unit & 0x3ff)
                                               : PL_REPLACEMENT_CHARACTER);
        high = is_high ? unit : 0;
    }
}

bool pl_jfr_read_string(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, struct pl_buffer *out, uint64_t *key)
{
    uint64_t encoding = pl_cursor_uint(in, 1);
    if (encoding == STRING_POOLED)
        *key = pl_jfr_read_integer(chunk, in, 8);
    in->failed |= encoding > STRING_LATIN1;
    if (encoding <= STRING_POOLED)
        return encoding == STRING_POOLED;
    uint64_t count = pl_jfr_read_integer(chunk, in, 4);
    if (encoding == STRING_UTF16) {
        read_utf16(chunk, in, count, out);
        return false;
    }
    struct pl_bytes text = pl_cursor_bytes(in, count);
    if (out && encoding == STRING_UTF8)
        pl_buffer_add(out, text);
    for (size_t i = 0; out && encoding == STRING_LATIN1 && i < text.size; i++)
        pl_text_add_character(out, text.data[i]);
    return false;
}

const struct pl_jfr_type *pl_jfr_type(const struct pl_jfr_chunk *chunk, uint64_t id)
{
    uint32_t index = PL_TABLE_FIND(&chunk->types, &id, sizeof(id));
    return index == PL_NO_ID ? NULL : &chunk->types.items[index];
}

static const size_t widths[] = {[PL_JFR_BYTE] = 1, [PL_JFR_SHORT] = 2, [PL_JFR_INT] = 4,
                                [PL_JFR_LONG] = 8, [PL_JFR_FLOAT] = 4, [PL_JFR_DOUBLE] = 8};

static void skip_field(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, const struct pl_jfr_field *field,
                       unsigned depth);

/* Every value takes at least a byte, so the input's size bounds the work. */
static void skip_value(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, const struct pl_jfr_type *type,
                       unsigned depth)
{
    uint64_t key;
    if (!type || depth > NESTING_LIMIT || (type->kind == PL_JFR_STRUCT && !type->field_count))
        in->failed = true;
    else if (type->kind == PL_JFR_STRING)
        pl_jfr_read_string(chunk, in, NULL, &key);
    else if (type->kind == PL_JFR_BYTE || type->kind >= PL_JFR_FLOAT)
        pl_cursor_bytes(in, widths[type->kind]);
    else if (type->kind != PL_JFR_STRUCT)
        pl_jfr_read_integer(chunk, in, widths[type->kind]);
    else
        for (uint32_t i = 0; i < type->field_count && !in->failed; i++)
            skip_field(chunk, in, &chunk->fields.items[type->first_field + i], depth + 1);
}

static void skip_field(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, const struct pl_jfr_field *field,
                       unsigned depth)
{
    const struct pl_jfr_type *type = field->is_pooled ? NULL : pl_jfr_type(chunk, field->type_id);
    for (uint64_t left = field->is_array ? pl_jfr_read_integer(chunk, in, 4) : 1; left && !in->failed; left--) {
        if (field->is_pooled)
            pl_jfr_read_integer(chunk, in, 8);
        else
            skip_value(chunk, in, type, depth);
    }
}

void pl_jfr_skip(const struct pl_jfr_chunk *chunk, struct pl_cursor *in, const struct pl_jfr_type *type)
{
    skip_value(chunk, in, type, 0);
}

static struct pl_cursor cursor_at(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value)
{
    return (struct pl_cursor){chunk->bytes, value.offset, .failed = !value.type};
}

static struct pl_jfr_value constant(const struct pl_jfr_chunk *chunk, const struct pl_jfr_type *type, uint64_t key)
{
    struct pl_jfr_constant wanted = {type ? type->id : 0, key};
    uint32_t index = PL_TABLE_FIND(&chunk->constants, &wanted, offsetof(struct pl_jfr_constant, offset));
    return index == PL_NO_ID ? (struct pl_jfr_value){0}
                             : (struct pl_jfr_value){type, chunk->constants.items[index].offset};
}

/* The single value that starts at the cursor, which moves past it if it is a reference. */
static struct pl_jfr_value value_at(const struct pl_jfr_chunk *chunk, struct pl_cursor *in,
                                    const struct pl_jfr_field *field)
{
    const struct pl_jfr_type *type = pl_jfr_type(chunk, field->type_id);
    return field->is_pooled ? constant(chunk, type, pl_jfr_read_integer(chunk, in, 8))
                            : (struct pl_jfr_value){type, in->offset};
}

struct pl_jfr_value pl_jfr_get(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value, const char *field)
{
    struct pl_cursor in = cursor_at(chunk, value);
    for (uint32_t i = 0; !in.failed && value.type && i < value.type->field_count; i++) {
        const struct pl_jfr_field *candidate = &chunk->fields.items[value.type->first_field + i];
        if (strcmp(pl_strings_text(&chunk->names, candidate->name), field) != 0) {
            skip_field(chunk, &in, candidate, 0);
            continue;
        }
        value = candidate->is_array ? (struct pl_jfr_value){pl_jfr_type(chunk, candidate->type_id), in.offset}
                                    : value_at(chunk, &in, candidate);
        value.field = candidate;
        return value;
    }
    return (struct pl_jfr_value){0};
}

int64_t pl_jfr_integer(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value)
{
    struct pl_cursor in = cursor_at(chunk, value);
    if (!value.type || value.type->kind < PL_JFR_BYTE || value.type->kind > PL_JFR_LONG)
        return 0;
    size_t width = widths[value.type->kind];
    uint64_t bits = width == 1 ? pl_cursor_uint(&in, 1) : pl_jfr_read_integer(chunk, &in, width);
    return (int64_t)(bits << (64 - 8 * width)) >> (64 - 8 * width);
}

int64_t pl_jfr_duration_ns(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"NANOSECONDS", 1}, {"MICROSECONDS", 1e3}, {"MILLISECONDS", 1e6}, {"SECONDS", 1e9}};
    double unit_ns = 1e9 / (double)chunk->ticks_per_second;
    for (size_t i = 0; value.field && i < PL_COUNT(units); i++) {
        if (!strcmp(pl_strings_text(&chunk->names, value.field->unit), units[i].name))
            unit_ns = units[i].ns;
    }
    double ns = (double)pl_jfr_integer(chunk, value) * unit_ns + 0.5;
    return ns > 0 && ns < 1e18 ? (int64_t)ns : 0;
}

void pl_jfr_text(const struct pl_jfr_chunk *chunk, struct pl_jfr_value value, struct pl_buffer *out)
{
    out->size = 0;
    for (unsigned depth = 0; value.type && depth < NESTING_LIMIT; depth++) {
        struct pl_cursor in = cursor_at(chunk, value);
        uint64_t key;
        if (value.type->kind == PL_JFR_STRING)
            value =
                pl_jfr_read_string(chunk, &in, out, &key) ? constant(chunk, value.type, key) : (struct pl_jfr_value){0};
        else if (value.type->field_count == 1)
            value = value_at(chunk, &in, &chunk->fields.items[value.type->first_field]);
        else
            value = pl_jfr_get(chunk, value, "name");
    }
}

void pl_jfr_elements(const struct pl_jfr_chunk *chunk, struct pl_jfr_value array, pl_jfr_values *out)
{
    out->count = 0;
    if (!array.field || !array.field->is_array)
        return;
    struct pl_cursor in = cursor_at(chunk, array);
    for (uint64_t left = pl_jfr_read_integer(chunk, &in, 4); left && !in.failed; left--) {
        struct pl_jfr_value element = value_at(chunk, &in, array.field);
        if (!array.field->is_pooled)
            pl_jfr_skip(chunk, &in, array.type);
        if (!in.failed)
            PL_VEC_PUSH(out, element);
    }
}
