/* Seeded simulations of the statistics, on profiles whose true costs are known. */
#include "analysis/diff.h"

#include <math.h>
#include <stdio.h>

#include "analysis/interval.h"
#include "analysis/metric.h"
#include "analysis/student.h"
#include "base/buffer.h"
#include "base/random.h"
#include "model/builder.h"
#include "unit.h"

enum {
    RUN_LIMIT = 10,
    CALLERS = 8,
    PERIOD_NS = 1000000
};

static double uniform(struct pl_random *random)
{
    return ((double)(pl_random_next(random) >> 11) + 0.5) / 0x1p53;
}

static double normal(struct pl_random *random)
{
    double radius = sqrt(-2 * log(uniform(random)));
    return radius * cos(2 * M_PI * uniform(random));
}

static int64_t poisson(struct pl_random *random, double mean)
{
    int64_t count = 0;
    for (int pieces = (int)(mean / 500) + 1, i = 0; i < pieces; i++) { /* exp() of a larger mean would vanish. */
        double chance = exp(-mean / pieces), left = uniform(random);
        for (int seen = 1; left > chance && chance > 0; seen++, count++) {
            left -= chance;
            chance *= mean / pieces / seen;
        }
    }
    return count;
}

static uint32_t add_call(struct pl_profile *profile, uint32_t parent, const char *kind, size_t number)
{
    char name[32];
    snprintf(name, sizeof(name), "%s%zu", kind, number);
    return pl_profile_add_stack(profile, parent, pl_profile_add_named_frame(profile, pl_bytes_text(name), 0));
}

/* Its metrics are samples and then cpu, and it has a row for each function. */
static struct pl_profile *new_program(size_t functions)
{
    struct pl_profile *profile = pl_profile_new();
    uint32_t index;
    assert_ok(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &index));
    assert_ok(pl_profile_add_metric(profile, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, &index));
    for (size_t i = 0; i < functions; i++) {
        uint32_t caller = add_call(profile, add_call(profile, 0, "main", 0), "caller", i % CALLERS);
        pl_profile_add_sample(profile, (struct pl_sample){.stack = add_call(profile, caller, "f", i)});
    }
    return profile;
}

struct scenario {
    enum pl_basis basis;
    size_t functions;
    double samples[PL_SIDES]; /* In a run. On the absolute basis the work is the same, so the rates differ. */
    size_t runs[PL_SIDES];
    double slowdown;      /* Of f0, which takes 20%. */
    double drift, jitter; /* How much runs vary: as a whole, and function by function. */
    int trials;
};

struct outcome {
    double flagged, found, regressed, tripped; /* Parts of the trials. */
};

/* After f0, costs fall off by Zipf's law, as real programs' roughly do. */
static void run_program(struct pl_profile *profile, const struct scenario *scenario, enum pl_side side,
                        struct pl_random *random)
{
    double harmonic = 0, speed = exp(scenario->drift * normal(random));
    for (size_t i = 1; i < scenario->functions; i++)
        harmonic += 1.0 / (double)i;
    double period_ns = scenario->basis == PL_BASIS_SHARE ? PERIOD_NS : 1e10 / scenario->samples[side];
    for (size_t i = 0; i < scenario->functions; i++) {
        double share = i ? 0.8 / harmonic / (double)i : 0.2 * (1 + (side == PL_SIDE_NEW ? scenario->slowdown : 0));
        int64_t count =
            poisson(random, scenario->samples[side] * share * speed * exp(scenario->jitter * normal(random)));
        profile->metrics.items[0].values[i] = count;
        profile->metrics.items[1].values[i] = llround((double)count * period_ns);
    }
}

static void count_outcome(const struct pl_diff *diff, double weight, struct outcome *outcome)
{
    bool flagged = diff->whole.significant;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_diff_row *row = &diff->rows.items[i];
        flagged |= pl_diff_row_is_significant(row);
        outcome->found += pl_bytes_equal(row->name, PL_LITERAL("f0")) && row->self.change.significant ? weight : 0;
    }
    outcome->flagged += flagged ? weight : 0;
    outcome->regressed += diff->verdict == PL_DIFF_REGRESSED ? weight : 0;
}

static struct outcome simulate(struct scenario scenario)
{
    struct pl_random random = {scenario.functions};
    struct pl_profile *profiles[RUN_LIMIT] = {0};
    struct pl_diff_run items[RUN_LIMIT];
    struct pl_diff_runs runs = {items, {scenario.runs[PL_SIDE_BASE], scenario.runs[PL_SIDE_NEW]}};
    size_t count = pl_diff_runs_count(&runs);
    for (size_t i = 0; i < count; i++) {
        profiles[i] = new_program(scenario.functions);
        items[i] = (struct pl_diff_run){profiles[i], &profiles[i]->metrics.items[1]};
    }
    struct outcome outcome = {0};
    for (int trial = 0; trial < scenario.trials; trial++) {
        for (size_t i = 0; i < count; i++)
            run_program(profiles[i], &scenario, i < scenario.runs[PL_SIDE_BASE] ? PL_SIDE_BASE : PL_SIDE_NEW, &random);
        PL_AUTO(pl_diff) diff = pl_diff_build(&runs, scenario.basis);
        count_outcome(diff, 1.0 / scenario.trials, &outcome);
        pl_diff_apply_gate(diff, 0.05);
        outcome.tripped += diff->gate == PL_GATE_TRIPPED ? 1.0 / scenario.trials : 0;
    }
    for (size_t i = 0; i < count; i++)
        pl_profile_free(profiles[i]);
    print_message("%-8s %3zu functions, %zu x %5.0f against %zu x %5.0f: flagged %.3f, found %.3f, regressed %.3f, "
                  "tripped %.3f\n",
                  scenario.basis == PL_BASIS_SHARE ? "share" : "absolute", scenario.functions, scenario.runs[0],
                  scenario.samples[0], scenario.runs[1], scenario.samples[1], outcome.flagged, outcome.found,
                  outcome.regressed, outcome.tripped);
    return outcome;
}

TEST(no_change_is_seldom_flagged)
{
    static const double samples[][PL_SIDES] = {{10000, 10000}, {2000, 200}, {1000, 8000}};
    for (enum pl_basis basis = 0; basis <= PL_BASIS_SHARE; basis++) {
        for (size_t i = 0; i < PL_COUNT(samples); i++) {
            for (size_t functions = 20; functions <= 200; functions *= 10) {
                struct scenario scenario = {
                    basis, functions, {samples[i][0], samples[i][1]}, {1, 1}, .trials = functions > 20 ? 400 : 1000};
                assert_true(simulate(scenario).flagged <= 0.05);
            }
        }
    }
}

TEST(a_fifth_that_gets_a_fifth_slower_is_found)
{
    for (enum pl_basis basis = 0; basis <= PL_BASIS_SHARE; basis++) {
        for (size_t functions = 30; functions <= 300; functions *= 10) {
            struct outcome outcome =
                simulate((struct scenario){basis, functions, {10000, 10000}, {1, 1}, 0.2, .trials = 400});
            assert_true(outcome.found >= 0.9);
            assert_true(outcome.regressed >= 0.9);
        }
    }
}

TEST(runs_that_vary_are_seldom_flagged)
{
    static const size_t runs[][PL_SIDES] = {{5, 5}, {3, 3}, {2, 6}, {5, 1}};
    for (enum pl_basis basis = 0; basis <= PL_BASIS_SHARE; basis++) {
        for (size_t i = 0; i < PL_COUNT(runs); i++) {
            struct outcome outcome =
                simulate((struct scenario){basis, 30, {3000, 3000}, {runs[i][0], runs[i][1]}, 0, 0.08, 0.1, 600});
            assert_true(outcome.flagged <= 0.05);
            assert_true(outcome.tripped <= 0.05);
        }
    }
}

TEST(the_gate_sees_through_a_machine_that_drifts)
{
    struct scenario scenario = {PL_BASIS_ABSOLUTE, 30, {1000, 1000}, {5, 5}, 1, 0.08, 0.02, 400};
    assert_true(simulate(scenario).tripped >= 0.95);
}

/* Each sample weighs between 1 and `spread` periods, whichever function it falls in. */
static double coverage(double share, size_t samples, double spread)
{
    const int trials = 2000;
    struct pl_random random = {samples};
    PL_AUTO(pl_profile) profile = new_program(samples);
    const struct pl_metric *counts = &profile->metrics.items[0], *cpu = &profile->metrics.items[1];
    double covered = 0;
    for (int trial = 0; trial < trials; trial++) {
        double part = 0;
        for (size_t i = 0; i < samples; i++) {
            counts->values[i] = 1;
            cpu->values[i] = llround(PERIOD_NS * (spread > 1 ? pow(spread, uniform(&random)) : 1));
            part += uniform(&random) < share ? (double)cpu->values[i] : 0;
        }
        struct pl_interval interval =
            pl_interval_of_share(part / (double)pl_metric_total(profile, cpu), pl_metric_draws(profile, cpu));
        covered += interval.low <= share && share <= interval.high;
    }
    print_message("share %.2f of %zu samples, weights 1 to %.0f: covered %.3f\n", share, samples, spread,
                  covered / trials);
    return covered / trials;
}

TEST(margins_cover_the_true_share)
{
    static const struct {
        double share;
        size_t samples;
    } cases[] = {{0.5, 40}, {0.06, 200}, {0.2, 200}, {0.03, 1000}};
    for (size_t i = 0; i < PL_COUNT(cases); i++) {
        assert_in_range(llround(1000 * coverage(cases[i].share, cases[i].samples, 1)), 930, 970);
        assert_in_range(llround(1000 * coverage(cases[i].share, cases[i].samples, 20)), 930, 970);
    }
}

TEST(students_distribution_matches_its_tables)
{
    static const struct {
        double freedom, tails, t;
    } rows[] = {{1, 0.05, 12.706}, {2, 0.01, 9.925},   {4, 0.05, 2.776},   {8, 0.001, 5.041},
                {8, 0.5, 0.706},   {30, 0.001, 3.646}, {1000, 0.05, 1.962}};
    for (size_t i = 0; i < PL_COUNT(rows); i++) {
        assert_true(fabs(pl_student_reach(rows[i].tails, rows[i].freedom) - rows[i].t) < 0.001);
        assert_true(fabs(pl_student_tails(-rows[i].t, rows[i].freedom) / rows[i].tails - 1) < 0.002);
    }
}

struct sighting {
    const char *name, *module, *file;
    uint32_t line;
    int64_t count;
};

/* An exact profile. `sightings` ends with a zeroed one. */
static struct pl_profile *new_build(const struct sighting *sightings)
{
    struct pl_profile *profile = pl_profile_new();
    uint32_t metric;
    assert_ok(pl_profile_add_metric(profile, "Ir", PL_UNIT_COUNT, false, &metric));
    for (const struct sighting *at = sightings; at->name; at++) {
        uint32_t module = pl_profile_add_module(profile, (struct pl_module){pl_profile_add_text(profile, at->module)});
        struct pl_function function = {pl_profile_add_text(profile, at->name), module,
                                       pl_profile_add_text(profile, at->file), at->line};
        uint32_t site = pl_profile_add_site(profile, (struct pl_site){pl_profile_add_function(profile, function)});
        uint32_t stack =
            pl_profile_add_stack(profile, 0, pl_profile_add_frame(profile, (struct pl_frame){0, module, site}));
        size_t sample = pl_profile_add_sample(profile, (struct pl_sample){.stack = stack});
        assert_ok(pl_profile_add_value(profile, sample, metric, at->count, 0));
    }
    return profile;
}

static void assert_changes(const struct sighting *before, const struct sighting *after, const char *expected)
{
    PL_AUTO(pl_profile) base = new_build(before);
    PL_AUTO(pl_profile) new = new_build(after);
    struct pl_diff_run items[] = {{base, base->metrics.items}, {new, new->metrics.items}};
    PL_AUTO(pl_diff) diff = pl_diff_build(&(struct pl_diff_runs){items, {1, 1}}, PL_BASIS_ABSOLUTE);
    PL_AUTO_BUFFER changes = {0};
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_diff_row *row = &diff->rows.items[i];
        if (pl_diff_row_is_significant(row))
            pl_buffer_printf(&changes, "%s %g>%g;", row->name.data, row->self.amounts[0], row->self.amounts[1]);
    }
    assert_string_equal(pl_buffer_text(&changes), expected);
}

#define BUILD(...) ((const struct sighting[]){__VA_ARGS__, {0}})

TEST(functions_are_matched_across_builds)
{
    assert_changes(BUILD({"work", "/a/old", "/a/v1.c", 5, 100}, {"old+0x40", "/a/old", "", 0, 7},
                         {"sum.isra.0", "/a/old", "", 0, 3}, {"m::f::h0123456789abcdef", "/a/old", "", 0, 4}),
                   BUILD({"work", "/b/new", "/b/v2.c", 9, 101}, {"new+0x40", "/b/new", "", 0, 7},
                         {"sum", "/b/new", "", 0, 3}, {"m::f::hfedcba9876543210", "/b/new", "", 0, 4}),
                   "work 100>101;");
}

TEST(namesakes_stay_apart)
{
    assert_changes(BUILD({"step", "old", "/a/x.c", 5, 10}, {"step", "old", "/a/y.c", 5, 20}),
                   BUILD({"step", "new", "/b/x.c", 8, 35}, {"step", "new", "/b/y.c", 6, 20}), "step 10>35;");
    /* One moves to where the other was. */
    assert_changes(BUILD({"<lambda>", "", "a.py", 10, 1}, {"<lambda>", "", "a.py", 20, 50}),
                   BUILD({"<lambda>", "", "a.py", 20, 1}, {"<lambda>", "", "a.py", 30, 50}), "");
    assert_changes(BUILD({"<lambda>", "", "a.py", 10, 1}, {"<lambda>", "", "a.py", 20, 50}),
                   BUILD({"<lambda>", "", "a.py", 23, 50}), "<lambda> 1>0;");
    assert_changes(BUILD({"step", "app", "x.c", 5, 10}, {"main", "app", "x.c", 9, 1}),
                   BUILD({"step", "app", "y.c", 5, 30}, {"main", "app", "x.c", 9, 1}), "step 0>30;step 10>0;");
}

TEST(namesakes_are_one_beside_a_profile_of_bare_names)
{
    assert_changes(BUILD({"step", "app", "x.c", 5, 10}, {"step", "app", "y.c", 5, 20}), BUILD({"step", "", "", 0, 31}),
                   "step 30>31;");
}

/* An argument picks tests by a pattern. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_change_is_seldom_flagged),
        cmocka_unit_test(a_fifth_that_gets_a_fifth_slower_is_found),
        cmocka_unit_test(runs_that_vary_are_seldom_flagged),
        cmocka_unit_test(the_gate_sees_through_a_machine_that_drifts),
        cmocka_unit_test(margins_cover_the_true_share),
        cmocka_unit_test(students_distribution_matches_its_tables),
        cmocka_unit_test(functions_are_matched_across_builds),
        cmocka_unit_test(namesakes_stay_apart),
        cmocka_unit_test(namesakes_are_one_beside_a_profile_of_bare_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
