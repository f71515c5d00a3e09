#include "os/remote_files.h"
#include "symbol/demangle.h"
#include "symbol/kallsyms.h"
#include "unit.h"

TEST(names_are_as_programmers_write_them)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"parse.isra.0.cold", "parse"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi.part.0", "std::vector<int, std::allocator<int> >::push_back"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_Znot_mangled", "_Znot_mangled"},
    };
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        PL_AUTO_BUFFER name = {0};
        pl_demangle(&name, cases[i][0]);
        assert_string_equal(pl_buffer_text(&name), cases[i][1]);
    }
}

TEST(long_names_are_demangled_too)
{
    PL_AUTO_BUFFER symbol = {0};
    PL_AUTO_BUFFER name = {0};
    pl_buffer_add_text(&symbol, "_ZN");
    for (int i = 0; i < 400; i++)
        pl_buffer_add_text(&symbol, "5inner");
    pl_buffer_add_text(&symbol, "1fEv");
    pl_demangle(&name, pl_buffer_text(&symbol));
    assert_int_equal(name.size, 400 * strlen("inner::") + 1);
}

TEST(kernel_functions_end_where_the_next_symbol_starts)
{
    PL_AUTO_CLOSE int fd = pl_file_from_bytes(PL_LITERAL("ffffffffc0001000 t in_module\t[driver]\n"
                                                         "ffffffff81000000 T first\n"
                                                         "ffffffff81000100 t second\n"
                                                         "ffffffff81000200 D some_data\n"));
    struct pl_kallsyms *table = pl_kallsyms_read(fd);
    assert_string_equal(pl_kallsyms_find(table, 0xffffffff810000ff), "first");
    assert_string_equal(pl_kallsyms_find(table, 0xffffffff81000100), "second");
    assert_string_equal(pl_kallsyms_find(table, 0xffffffffc0001010), "in_module");
    assert_null(pl_kallsyms_find(table, 0xffffffff81000210));
    assert_null(pl_kallsyms_find(table, 0xffffffffd0000000));
    pl_kallsyms_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_programmers_write_them),
        cmocka_unit_test(long_names_are_demangled_too),
        cmocka_unit_test(kernel_functions_end_where_the_next_symbol_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
