/* Counts of CPU time, against this process's real books. */
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/audit.h"
#include "unit.h"

static uint64_t used_ns(void)
{
    return pl_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* Returns a count that is 5% too high. */
static uint64_t work_since(uint64_t began_ns)
{
    while (used_ns() - began_ns < 100 * PL_MS)
        continue;
    return (used_ns() - began_ns) * 105 / 100;
}

static void a_small_surplus_is_dropped(void **state)
{
    (void)state;
    uint64_t before_ns = used_ns();
    struct pl_audit audit = pl_audit_begin(getpid());
    uint64_t cpu_ns = pl_audit_cpu_ns(&audit, work_since(used_ns()), true);
    assert_in_range(cpu_ns, 100 * PL_MS, used_ns() - before_ns);
}

static void time_that_the_books_lack_is_kept(void **state)
{
    (void)state;
    struct pl_audit audit = pl_audit_begin(getpid());
    uint64_t count_ns = work_since(used_ns()), cpu_ns = pl_audit_cpu_ns(&audit, count_ns, true);
    assert_int_equal(pl_audit_cpu_ns(&audit, count_ns + 10 * PL_SECOND, true), cpu_ns + 10 * PL_SECOND);
}

static void a_group_keeps_its_count(void **state)
{
    (void)state;
    struct pl_audit audit = pl_audit_begin(0);
    assert_int_equal(pl_audit_cpu_ns(&audit, PL_SECOND, false), PL_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_surplus_is_dropped),
        cmocka_unit_test(time_that_the_books_lack_is_kept),
        cmocka_unit_test(a_group_keeps_its_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
