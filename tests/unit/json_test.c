#include <inttypes.h>

#include "codec/json_reader.h"
#include "codec/json_writer.h"
#include "unit.h"

/* Enough of them that some straddle the input's blocks. */
TEST(numbers_equal_strtod_to_the_bit)
{
    PL_AUTO_BUFFER text = {0};
    pl_buffer_add_text(&text,
                       "[0,-0,1e400,1e-400,9007199254740993,0.0000000000000000000000001,1E+2,18446744073709551617");
    for (uint64_t i = 1, bits = 1; i < 60000; i++) {
        bits = bits * UINT64_C(6364136223846793005) + 1;
        pl_buffer_printf(&text, ",%s%" PRIu64, i % 2 ? "-" : "", bits >> i % 64);
        if (i % 3)
            pl_buffer_printf(&text, ".%0*u", (int)(i % 7), (unsigned)(bits >> 54));
        if (i % 5 == 0)
            pl_buffer_printf(&text, "e%d", (int)(bits >> 58) - 32);
    }
    pl_buffer_add_byte(&text, ']');
    char *at = pl_buffer_text(&text);
    PL_AUTO(pl_input) input = pl_input_from_memory("", pl_buffer_bytes(&text));
    PL_AUTO_JSON_READER json = pl_json_reader_of(input);
    for (pl_json_enter(&json, '['); pl_json_next_item(&json);) {
        double ours = pl_json_read_number(&json), theirs = strtod(at + 1, &at);
        assert_memory_equal(&ours, &theirs, sizeof(ours));
    }
    assert_false(json.stopped);
    assert_string_equal(at, "]");
}

TEST(every_prefix_is_cut_and_not_damaged)
{
    struct pl_bytes whole = PL_LITERAL("{\"a\\n\": [true, null, -12.5e+3, \"\\ud83d\\ude00\", {}], \"b\": 10}");
    for (size_t size = 0; size <= whole.size; size++) {
        PL_AUTO(pl_input) input = pl_input_from_memory("", pl_bytes_take(whole, size));
        PL_AUTO_JSON_READER json = pl_json_reader_of(input);
        pl_json_skip(&json);
        assert_ok(json.error);
        assert_int_equal(json.stopped, size < whole.size);
    }
}

TEST(integers_are_written_in_full)
{
    PL_AUTO_BUFFER out = {0};
    struct pl_json json = {&out};
    pl_json_int(&json, NULL, INT64_MIN);
    pl_json_int(&json, NULL, 0);
    pl_json_int(&json, NULL, INT64_MAX);
    assert_string_equal(pl_buffer_text(&out), "-9223372036854775808,0,9223372036854775807");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_equal_strtod_to_the_bit),
        cmocka_unit_test(every_prefix_is_cut_and_not_damaged),
        cmocka_unit_test(integers_are_written_in_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
