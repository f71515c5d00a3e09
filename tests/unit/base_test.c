#include "base/cursor.h"
#include "base/pid_map.h"
#include "base/random.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "unit.h"

TEST(varints_round_trip)
{
    PL_AUTO_BUFFER out = {0};
    struct pl_random writing = {1}, reading = {1};
    for (unsigned i = 0; i < 2000; i++) {
        pl_buffer_add_varint(&out, pl_random_next(&writing) >> i % 64);
        pl_buffer_add_zigzag(&out, (int64_t)pl_random_next(&writing) >> i % 64);
    }
    struct pl_cursor in = pl_cursor_over(pl_buffer_bytes(&out));
    for (unsigned i = 0; i < 2000; i++) {
        assert_int_equal(pl_cursor_varint(&in), pl_random_next(&reading) >> i % 64);
        assert_int_equal(pl_cursor_zigzag(&in), (int64_t)pl_random_next(&reading) >> i % 64);
    }
    assert_false(in.failed || pl_cursor_left(&in));
}

TEST(a_cursor_stays_failed)
{
    struct pl_cursor in = pl_cursor_over(PL_LITERAL("\1\2\3"));
    assert_int_equal(pl_cursor_uint(&in, 4), 0);
    assert_int_equal(pl_cursor_uint(&in, 1), 0);
    assert_true(in.failed);
}

TEST(strings_keep_their_ids_and_places)
{
    struct pl_strings strings = {0};
    const char *first = pl_strings_text(&strings, pl_strings_intern(&strings, PL_LITERAL("a\0b")));
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < 50000; i++)
            assert_int_equal(pl_strings_intern(&strings, pl_bytes_of(&i, sizeof(i))), i + 2);
    }
    assert_ptr_equal(first, pl_strings_text(&strings, 1));
    assert_true(pl_bytes_equal(pl_strings_get(&strings, 1), PL_LITERAL("a\0b")));
    pl_strings_fini(&strings);
}

TEST(pid_map_agrees_with_an_array)
{
    pl_pid_map map = {0};
    bool present[64] = {0};
    struct pl_random random = {2};
    for (int i = 0; i < 5000; i++) {
        pid_t id = (pid_t)pl_random_between(&random, 0, PL_COUNT(present));
        assert_ptr_equal(pl_pid_map_get(&map, id), present[id] ? &present[id] : NULL);
        if (present[id])
            assert_ptr_equal(pl_pid_map_remove(&map, id), &present[id]);
        else
            pl_pid_map_add(&map, id, &present[id]);
        present[id] = !present[id];
    }
    free(map.items);
}

TEST(printable_text_cannot_drive_a_terminal)
{
    PL_AUTO_BUFFER out = {0};
    pl_text_add_printable(&out, PL_LITERAL("\033[2J\0\xc2\x9b \xff \xc0\xaf \xed\xa0\x80 한"));
    assert_string_equal(pl_buffer_text(&out), "\\x1b[2J\\x00\\x9b � �� ��� 한");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(varints_round_trip),
        cmocka_unit_test(a_cursor_stays_failed),
        cmocka_unit_test(strings_keep_their_ids_and_places),
        cmocka_unit_test(pid_map_agrees_with_an_array),
        cmocka_unit_test(printable_text_cannot_drive_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
