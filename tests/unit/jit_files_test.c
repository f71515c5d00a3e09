#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/remote_files.h"
#include "runtime/jit/jit_files.h"
#include "unit.h"

TEST(a_dump_that_is_given_up_is_closed_once)
{
    /* A header of 40 bytes, and the head of a record that is too long to wait for. */
    const uint32_t start[14] = {0x4a695444, 1, 40, [11] = UINT32_MAX};
    PL_AUTO_CLOSE int dump = pl_file_from_bytes(pl_bytes_of(start, sizeof(start)));
    assert_int_equal(ftruncate(dump, 65 << 20), 0);

    struct pl_jit_files *files = pl_jit_files_new(getpid(), getpid());
    pl_jit_files_add_dump(files, dump);
    pl_jit_files_catch_up(files, PL_NEVER);
    PL_AUTO_CLOSE int successor = dup(dump); /* It gets the number that has just come free. */
    pl_jit_files_free(files);
    assert_int_not_equal(fcntl(successor, F_GETFD), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_that_is_given_up_is_closed_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
