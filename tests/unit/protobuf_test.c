#include "codec/protobuf.h"

#include "unit.h"

/* Field 1 is 150; field 3 is a message whose field 2 is "testing"; field 2 is -2 as an int64. */
#define EXAMPLE "\x08\x96\x01\x1a\x09\x12\x07testing\x10\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"

TEST(writes_known_bytes)
{
    PL_AUTO_BUFFER out = {0};
    pl_proto_add_uint(&out, 1, 150);
    pl_proto_add_uint(&out, 9, 0);
    size_t start = pl_proto_open(&out, 3);
    pl_proto_add_string(&out, 2, PL_LITERAL("testing"));
    pl_proto_close(&out, start);
    pl_proto_add_uint(&out, 2, (uint64_t)-2);
    assert_true(pl_bytes_equal(pl_buffer_bytes(&out), PL_LITERAL(EXAMPLE)));

    uint64_t numbers[4];
    assert_true(pl_proto_numbers(PL_LITERAL(EXAMPLE), numbers, 3));
    assert_int_equal(numbers[1], 150);
    assert_int_equal(numbers[2], -2);
    assert_false(pl_proto_numbers(PL_LITERAL(EXAMPLE), numbers, 4));
}

TEST(lengths_grow_in_place)
{
    static const size_t lengths[] = {0, 127, 128, 16383, 16384, 1 << 21};
    for (size_t i = 0; i < PL_COUNT(lengths); i++) {
        PL_AUTO_BUFFER nested = {0};
        PL_AUTO_BUFFER direct = {0};
        size_t start = pl_proto_open(&nested, 300);
        for (size_t j = 0; j < lengths[i]; j++)
            pl_buffer_add_byte(&nested, (uint8_t)j);
        pl_proto_add_bytes(&direct, 300, pl_bytes_skip(pl_buffer_bytes(&nested), start));
        pl_proto_close(&nested, start);
        assert_true(pl_bytes_equal(pl_buffer_bytes(&nested), pl_buffer_bytes(&direct)));
    }
}

static enum pl_proto_outcome last_outcome(struct pl_bytes bytes, size_t limit)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("input", bytes);
    for (struct pl_proto_field field;;) {
        enum pl_proto_outcome outcome = pl_proto_read(input, limit, &field);
        if (outcome != PL_PROTO_FIELD)
            return outcome;
    }
}

TEST(streams_tell_a_cut_from_damage)
{
    struct pl_bytes whole = PL_LITERAL(EXAMPLE);
    for (size_t size = 0; size <= whole.size; size++) {
        bool between_fields = size == 0 || size == 3 || size == 14 || size == whole.size;
        assert_int_equal(last_outcome(pl_bytes_take(whole, size), 9), between_fields ? PL_PROTO_END : PL_PROTO_CUT);
    }
    assert_int_equal(last_outcome(whole, 8), PL_PROTO_TOO_LONG);
    assert_int_equal(last_outcome(PL_LITERAL("\x0b\x0c"), 9), PL_PROTO_DAMAGED); /* A group. */
    assert_int_equal(last_outcome(PL_LITERAL("\x00\x01"), 9), PL_PROTO_DAMAGED); /* Field 0. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_known_bytes),
        cmocka_unit_test(lengths_grow_in_place),
        cmocka_unit_test(streams_tell_a_cut_from_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
