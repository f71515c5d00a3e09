/* The wire format of protocol buffers, in both directions: https://protobuf.dev/programming-guides/encoding/
 *
 * Nothing here knows a schema. Groups, which proto3 doesn't have, count as damage. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "codec/input.h"

enum pl_proto_wire {
    PL_PROTO_VARINT = 0,
    PL_PROTO_FIXED64 = 1,
    PL_PROTO_BYTES = 2,
    PL_PROTO_FIXED32 = 5,
};

struct pl_proto_field {
    uint32_t number;
    enum pl_proto_wire wire;
    uint64_t value;        /* For PL_PROTO_BYTES, the length. */
    struct pl_bytes bytes; /* What follows the tag and any length. So one varint reads as a packed list of one. */
};

/* pl_cursor_varint(), without a branch on the length for numbers of up to four bytes, which fill packed lists. */
static inline uint64_t pl_proto_varint(struct pl_cursor *in)
{
    uint32_t word = UINT32_MAX;
    if (pl_cursor_left(in) >= sizeof(word))
        memcpy(&word, in->bytes.data + in->offset, sizeof(word));
    uint32_t last_bytes = ~word & 0x80808080;
    if (!last_bytes) {
        if (pl_cursor_left(in) && in->bytes.data[in->offset] < 0x80)
            return in->bytes.data[in->offset++];
        struct pl_cursor copy = *in; /* So that the caller's can stay in registers. */
        uint64_t value = pl_cursor_varint(&copy);
        *in = copy;
        return value;
    }
    in->offset += (unsigned)__builtin_ctz(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    return (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14) | (word >> 3 & 0x7f << 21);
}

/* The next field of a message in memory. False at its end, and at damage, which sets `in->failed`. */
bool pl_proto_next(struct pl_cursor *in, struct pl_proto_field *field);

/* For messages that hold only numbers: stores field N in `numbers[N]` for each N below `count`, and 0 for those that
 * are absent. Later fields are passed over. False if it is damaged, or one of those fields is no varint. */
bool pl_proto_numbers(struct pl_bytes message, uint64_t *numbers, size_t count);

/* The same for any message: stores the last field N in `fields[N]`, or zeros. False if it is damaged. */
bool pl_proto_fields(struct pl_bytes message, struct pl_proto_field *fields, size_t count);

/* pl_proto_next(), for the first bytes of a message: a field that they cut short comes with what there is of it. */
bool pl_proto_next_in_head(struct pl_cursor *in, struct pl_proto_field *field);

enum pl_proto_outcome {
    PL_PROTO_FIELD,
    PL_PROTO_END,
    PL_PROTO_CUT,
    PL_PROTO_DAMAGED,
    PL_PROTO_TOO_LONG,
};

/* Consumes the next field, of at most `limit` bytes, of a message that fills a stream. `*field` is valid until the
 * input is next peeked at. */
enum pl_proto_outcome pl_proto_read(struct pl_input *input, size_t limit, struct pl_proto_field *field);

/* Appends a varint field, unless it is 0: proto3 leaves defaults out. It serves int64 too. */
void pl_proto_add_uint(struct pl_buffer *out, uint32_t number, uint64_t value);
/* Appends a message whose fields are all such numbers: `numbers[N]` is field N, for each N from 1 below `count`. */
void pl_proto_add_numbers(struct pl_buffer *out, uint32_t number, const uint64_t *numbers, uint32_t count);
/* These always append. */
void pl_proto_add_tag(struct pl_buffer *out, uint32_t number, enum pl_proto_wire wire); /* The value must follow. */
void pl_proto_add_bytes(struct pl_buffer *out, uint32_t number, struct pl_bytes bytes);
void pl_proto_add_string(struct pl_buffer *out, uint32_t number, struct pl_bytes text); /* Made valid UTF-8. */
/* The same, with as many whole characters as fit in `limit` bytes. False if some didn't. */
bool pl_proto_add_string_within(struct pl_buffer *out, uint32_t number, struct pl_bytes text, size_t limit);

/* Starts a nested message or a packed list. Append its contents, then pass the result to pl_proto_close(). */
size_t pl_proto_open(struct pl_buffer *out, uint32_t number);
void pl_proto_close(struct pl_buffer *out, size_t start);
