#include "tui/follower.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "unit.h"

#define COST_NS (60 * PL_MS)

static struct pl_error *load_slowly(const void *self, const char *path, struct pl_profile **out,
                                    const struct pl_metric **metric)
{
    (void)self, (void)path, (void)metric;
    while (pl_clock_ns(CLOCK_THREAD_CPUTIME_ID) < COST_NS)
        continue;
    *out = pl_profile_new();
    return NULL;
}

static bool take(struct pl_follower *follower, bool is_last)
{
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    assert_ok(pl_follower_take(follower, is_last, &profile, &metric));
    return profile;
}

static void await_reading(struct pl_follower *follower)
{
    while (!take(follower, false))
        usleep(1000);
    pl_follower_rest(follower);
}

TEST(readings_take_a_tenth_of_the_time)
{
    PL_AUTO_CLOSE int fd = memfd_create("growing", 0);
    PL_AUTO_FREE char *path = pl_sprintf("/proc/self/fd/%d", fd);
    struct pl_follower *follower;
    assert_ok(pl_follower_open(path, load_slowly, NULL, &follower));
    uint64_t began_ns = pl_now_ns();
    for (int i = 0; i < 2; i++) {
        assert_int_equal(write(fd, "x", 1), 1);
        await_reading(follower);
    }
    assert_true(pl_now_ns() - began_ns >= 11 * COST_NS);

    /* The last needn't wait, but a file that hasn't grown isn't read again. */
    take(follower, true);
    assert_false(pl_follower_is_reading(follower));
    assert_int_equal(write(fd, "x", 1), 1);
    take(follower, true);
    assert_true(pl_follower_is_reading(follower));
    pl_follower_close(follower);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(readings_take_a_tenth_of_the_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
