#include "codec/protobuf.h"

#include "base/text.h"

enum {
    VARINT_SIZE_LIMIT = 10,
    HEADER_SIZE_LIMIT = 2 * VARINT_SIZE_LIMIT
};

/* Nearly all tags, and most lengths, take one byte. */
static inline uint64_t read_small(struct pl_cursor *in)
{
    return pl_cursor_left(in) && in->bytes.data[in->offset] < 0x80 ? in->bytes.data[in->offset++] : pl_proto_varint(in);
}

/* All of a field but the contents of a PL_PROTO_BYTES one. False if the tag is impossible. */
static inline bool read_header(struct pl_cursor *in, struct pl_proto_field *field)
{
    uint64_t tag = read_small(in);
    size_t start = in->offset;
    field->number = (uint32_t)(tag >> 3);
    field->wire = tag & 7;
    if (field->wire == PL_PROTO_BYTES)
        field->value = read_small(in);
    else if (field->wire == PL_PROTO_VARINT)
        field->value = pl_proto_varint(in);
    else if (field->wire == PL_PROTO_FIXED64 || field->wire == PL_PROTO_FIXED32)
        field->value = pl_cursor_uint(in, field->wire == PL_PROTO_FIXED64 ? 8 : 4);
    else
        return false;
    field->bytes = pl_bytes_of(in->bytes.data + start, in->offset - start);
    return tag <= UINT32_MAX && (field->number || in->failed);
}

bool pl_proto_next(struct pl_cursor *in, struct pl_proto_field *field)
{
    if (in->failed || !pl_cursor_left(in))
        return false;
    if (!read_header(in, field))
        in->failed = true;
    else if (field->wire == PL_PROTO_BYTES)
        field->bytes = pl_cursor_bytes(in, field->value);
    return !in->failed;
}

bool pl_proto_numbers(struct pl_bytes message, uint64_t *numbers, size_t count)
{
    memset(numbers, 0, count * sizeof(*numbers));
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number >= count)
            continue;
        if (field.wire != PL_PROTO_VARINT)
            return false;
        numbers[field.number] = field.value;
    }
    return !in.failed;
}

bool pl_proto_fields(struct pl_bytes message, struct pl_proto_field *fields, size_t count)
{
    memset(fields, 0, count * sizeof(*fields));
    struct pl_cursor in = pl_cursor_over(message);
    for (struct pl_proto_field field; pl_proto_next(&in, &field);) {
        if (field.number < count)
            fields[field.number] = field;
    }
    return !in.failed;
}

bool pl_proto_next_in_head(struct pl_cursor *in, struct pl_proto_field *field)
{
    if (in->failed || !pl_cursor_left(in) || !read_header(in, field))
        return false;
    if (field->wire == PL_PROTO_BYTES)
        field->bytes = pl_cursor_bytes(in, PL_MIN(field->value, pl_cursor_left(in)));
    return !in->failed;
}

enum pl_proto_outcome pl_proto_read(struct pl_input *input, size_t limit, struct pl_proto_field *field)
{
    struct pl_cursor in = pl_cursor_over(pl_input_peek(input, HEADER_SIZE_LIMIT));
    if (!in.bytes.size)
        return PL_PROTO_END;
    if (!read_header(&in, field))
        return PL_PROTO_DAMAGED;
    if (in.failed)
        return in.bytes.size < HEADER_SIZE_LIMIT ? PL_PROTO_CUT : PL_PROTO_DAMAGED;
    if (field->wire == PL_PROTO_BYTES) {
        if (field->value > limit)
            return PL_PROTO_TOO_LONG;
        if (field->value > pl_cursor_left(&in))
            in.bytes = pl_input_peek(input, in.offset + field->value);
        field->bytes = pl_cursor_bytes(&in, field->value);
        if (in.failed)
            return PL_PROTO_CUT;
    }
    pl_input_consume(input, in.offset);
    return PL_PROTO_FIELD;
}

void pl_proto_add_tag(struct pl_buffer *out, uint32_t number, enum pl_proto_wire wire)
{
    pl_buffer_add_varint(out, (uint64_t)number << 3 | wire);
}

void pl_proto_add_uint(struct pl_buffer *out, uint32_t number, uint64_t value)
{
    if (!value)
        return;
    pl_proto_add_tag(out, number, PL_PROTO_VARINT);
    pl_buffer_add_varint(out, value);
}

void pl_proto_add_bytes(struct pl_buffer *out, uint32_t number, struct pl_bytes bytes)
{
    pl_proto_add_tag(out, number, PL_PROTO_BYTES);
    pl_buffer_add_varint(out, bytes.size);
    pl_buffer_add(out, bytes);
}

void pl_proto_add_numbers(struct pl_buffer *out, uint32_t number, const uint64_t *numbers, uint32_t count)
{
    size_t start = pl_proto_open(out, number);
    for (uint32_t i = 1; i < count; i++)
        pl_proto_add_uint(out, i, numbers[i]);
    pl_proto_close(out, start);
}

void pl_proto_add_string(struct pl_buffer *out, uint32_t number, struct pl_bytes text)
{
    pl_proto_add_string_within(out, number, text, SIZE_MAX);
}

bool pl_proto_add_string_within(struct pl_buffer *out, uint32_t number, struct pl_bytes text, size_t limit)
{
    size_t start = pl_proto_open(out, number), fitting = start;
    while (text.size && out->size == fitting) {
        pl_text_add_character(out, pl_text_next(&text));
        fitting = out->size - start <= limit ? out->size : fitting;
    }
    bool is_whole = out->size == fitting;
    out->size = fitting;
    pl_proto_close(out, start);
    return is_whole;
}

/* One byte is set aside for the length, which is enough for most messages. */
size_t pl_proto_open(struct pl_buffer *out, uint32_t number)
{
    pl_proto_add_tag(out, number, PL_PROTO_BYTES);
    pl_buffer_add_byte(out, 0);
    return out->size;
}

void pl_proto_close(struct pl_buffer *out, size_t start)
{
    size_t length = out->size - start, extra = 0;
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        pl_buffer_room(out, extra);
        memmove(out->data + start + extra, out->data + start, length);
        out->size += extra;
    }
    for (size_t i = 0; i <= extra; i++, length >>= 7)
        out->data[start - 1 + i] = (uint8_t)((length & 0x7f) | (i < extra ? 0x80 : 0));
}
