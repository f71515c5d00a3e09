#include "analysis/line_costs.h"

#include "model/builder.h"
#include "unit.h"

static uint32_t add_site(struct pl_profile *profile, const char *name, uint32_t line)
{
    struct pl_function function = {.name = pl_profile_add_text(profile, name)};
    struct pl_site site = {pl_profile_add_function(profile, function), pl_profile_add_text(profile, "a.c"), line, 0};
    return pl_profile_add_site(profile, site);
}

/* `sites` is root first, and ends with 0. */
static void add_sample(struct pl_profile *profile, const uint32_t *sites, int64_t value)
{
    uint32_t stack = 0;
    for (; *sites; sites++)
        stack = pl_profile_add_stack(profile, stack, pl_profile_add_frame(profile, (struct pl_frame){.site = *sites}));
    size_t sample = pl_profile_add_sample(profile, (struct pl_sample){.stack = stack});
    assert_ok(pl_profile_add_value(profile, sample, 0, value, 0));
}

static void add_edge(struct pl_profile *profile, uint32_t caller, uint32_t callee, int64_t value)
{
    size_t edge = pl_profile_add_edge(profile, (struct pl_edge){caller, callee, 1});
    assert_ok(pl_profile_add_edge_value(profile, edge, 0, value, 0));
}

static struct pl_profile *new_profile(void)
{
    struct pl_profile *profile = pl_profile_new();
    uint32_t metric;
    assert_ok(pl_profile_add_metric(profile, "Ir", PL_UNIT_COUNT, false, &metric));
    return profile;
}

static struct pl_line_costs *costs_of(const struct pl_profile *profile, uint32_t site)
{
    pl_ids functions = {&profile->sites.items[site].function, 1, 1};
    return pl_line_costs_build(profile, profile->metrics.items, &functions);
}

static void assert_line(const struct pl_line_cost *cost, uint32_t line, int64_t self, int64_t total)
{
    assert_int_equal(cost->line, line);
    assert_int_equal(cost->self, self);
    assert_int_equal(cost->total, total);
}

TEST(mutual_recursion_counts_once)
{
    PL_AUTO(pl_profile) profile = new_profile();
    uint32_t work = add_site(profile, "even", 2), call = add_site(profile, "even", 3);
    uint32_t odd = add_site(profile, "odd", 9);
    add_sample(profile, (const uint32_t[]){call, odd, call, odd, work, 0}, 100);
    add_sample(profile, (const uint32_t[]){call, odd, call, 0}, 10);
    add_sample(profile, (const uint32_t[]){work, 0}, 1);

    PL_AUTO(pl_line_costs) costs = costs_of(profile, work);
    const struct pl_function_cost *even = costs->functions.items;
    assert_int_equal(even->total, 111);
    assert_int_equal(even->lines.count, 2);
    assert_line(&even->lines.items[0], 2, 101, 101);
    assert_line(&even->lines.items[1], 3, 10, 110);
    assert_int_equal(even->lines.items[1].calls.items[0].total, 110);
}

TEST(edges_stand_in_for_stacks)
{
    PL_AUTO(pl_profile) profile = new_profile();
    uint32_t work = add_site(profile, "walk", 2), call = add_site(profile, "walk", 3);
    uint32_t visit = add_site(profile, "visit", 9);
    add_sample(profile, (const uint32_t[]){work, 0}, 5);
    add_sample(profile, (const uint32_t[]){visit, 0}, 70);
    add_edge(profile, call, visit, 40);
    add_edge(profile, call, work, 30);

    PL_AUTO(pl_line_costs) costs = costs_of(profile, work);
    const struct pl_function_cost *walk = costs->functions.items;
    assert_int_equal(walk->total, 45);
    assert_line(&walk->lines.items[0], 2, 5, 5);
    assert_line(&walk->lines.items[1], 3, 0, 40);
    assert_false(walk->lines.items[1].calls.items[0].inlined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutual_recursion_counts_once),
        cmocka_unit_test(edges_stand_in_for_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
