#include "analysis/diff.h"

#include <math.h>

#include "analysis/diff_match.h"
#include "analysis/diff_verdict.h"
#include "analysis/metric.h"

/* The chance of marking anything when nothing has changed, and the part of it that goes to the whole. */
#define RISK 0.05
#define RISK_FOR_WHOLE 0.025
enum {
    ENOUGH_RUNS = 3
};

struct builder {
    struct pl_diff *diff;
    struct pl_comparison comparison;
    size_t run_count;
    PL_VEC(double) costs; /* For each row: its self in each run, then its total in each. */
};

static double *self_costs(const struct builder *builder, size_t row)
{
    return builder->costs.items + 2 * row * builder->run_count;
}

static double *total_costs(const struct builder *builder, size_t row)
{
    return self_costs(builder, row) + builder->run_count;
}

struct pl_ranking *pl_diff_run_rank(const struct pl_diff_run *run)
{
    return pl_ranking_build(run->profile, run->metric, PL_BY_FUNCTION, PL_SORT_SELF);
}

static struct pl_change_run add_run(struct builder *builder, struct pl_matcher *matcher, size_t index)
{
    struct pl_diff *diff = builder->diff;
    const struct pl_diff_run *run = &diff->runs.items[index];
    enum pl_side side = pl_diff_runs_side(&diff->runs, index);
    PL_AUTO(pl_ranking) own = run->ranking ? NULL : pl_diff_run_rank(run);
    const struct pl_ranking *ranking = run->ranking ? run->ranking : own;
    PL_AUTO_FREE uint32_t *ids = pl_alloc(ranking->rows.count, sizeof(*ids));
    pl_matcher_add(matcher, ranking, ids);
    double unit = pl_diff_run_unit(run);
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct pl_rank_row *ranked = &ranking->rows.items[i];
        PL_VEC_RESIZE(&diff->rows, PL_MAX(diff->rows.count, (size_t)ids[i] + 1));
        PL_VEC_RESIZE(&builder->costs, 2 * diff->rows.count * builder->run_count);
        struct pl_diff_row *row = &diff->rows.items[ids[i]];
        row->name = ranked->name;
        row->module = ranked->module;
        row->file = ranked->file;
        row->line = ranked->line;
        row->seen[side] |= ranked->self || ranked->total;
        self_costs(builder, ids[i])[index] += (double)ranked->self / unit;
        total_costs(builder, ids[i])[index] += (double)ranked->total / unit;
    }
    double draws = pl_metric_draws(run->profile, run->metric);
    diff->draws[side] += run->metric->sampled ? draws : INFINITY;
    diff->sampled |= run->metric->sampled;
    return (struct pl_change_run){(double)ranking->total / unit, draws, run->metric->sampled};
}

static struct pl_diff_cost cost_of(const struct pl_comparison *comparison, const double *costs)
{
    struct pl_diff_cost cost = {.change = pl_change_of(comparison, costs)};
    for (size_t side = 0; side < PL_SIDES; side++) {
        for (size_t i = 0; i < comparison->counts[side]; i++)
            cost.amounts[side] += *costs++;
        cost.amounts[side] /= (double)comparison->counts[side];
    }
    return cost;
}

static bool is_leaf(const struct builder *builder, size_t row)
{
    return !memcmp(self_costs(builder, row), total_costs(builder, row), builder->run_count * sizeof(double));
}

/* Fills in the rows' costs, and returns whether any has changed. */
static bool compare_rows(struct builder *builder, enum pl_basis basis)
{
    struct pl_diff *diff = builder->diff;
    builder->comparison.basis = basis;
    PL_VEC(struct pl_change *) tests = {0};
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct pl_diff_row *row = &diff->rows.items[i];
        row->self = cost_of(&builder->comparison, self_costs(builder, i));
        if (pl_diff_runs_can_test(&diff->runs, row->name))
            PL_VEC_PUSH(&tests, &row->self.change);
        if (!is_leaf(builder, i)) { /* A leaf's total would be the same test again. */
            row->total = cost_of(&builder->comparison, total_costs(builder, i));
            PL_VEC_PUSH(&tests, &row->total.change);
        }
    }
    pl_changes_mark(tests.items, tests.count, basis == PL_BASIS_SHARE ? RISK : RISK - RISK_FOR_WHOLE);
    free(tests.items);
    bool any = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct pl_diff_row *row = &diff->rows.items[i];
        if (is_leaf(builder, i))
            row->total = row->self;
        any |= pl_diff_row_is_significant(row);
    }
    return any;
}

static void compare_shares(struct builder *builder)
{
    struct pl_diff *diff = builder->diff;
    diff->shares_moved = compare_rows(builder, PL_BASIS_SHARE);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_change *self = &diff->rows.items[i].self.change;
        if (self->significant)
            diff->share_growth = fmax(diff->share_growth, pl_change_growth(self, 0));
    }
}

/* The kernel counts a command's whole CPU time exactly. Its sampling noise only stands in for the variation between
 * runs, where those are too few to show it. */
static bool is_whole_exact(const struct pl_diff_runs *runs, const struct pl_diff_run *run)
{
    return PL_MIN(runs->counts[PL_SIDE_BASE], runs->counts[PL_SIDE_NEW]) >= ENOUGH_RUNS && run->profile->run.whole &&
           !run->profile->run.filtered && run->metric == pl_profile_find_metric(run->profile, PL_METRIC_CPU);
}

/* On logarithms, where a run that a neighbour slowed down weighs less. */
static double chance_of_rise(const struct builder *builder)
{
    const struct pl_change *whole = &builder->diff->whole;
    PL_AUTO_FREE struct pl_change_run *runs = pl_alloc(builder->run_count, sizeof(*runs));
    PL_AUTO_FREE double *logs = pl_alloc(builder->run_count, sizeof(*logs));
    bool are_positive = true;
    for (size_t i = 0; i < builder->run_count; i++) {
        are_positive &= builder->comparison.runs[i].total > 0;
        logs[i] = are_positive ? log(builder->comparison.runs[i].total) : 0;
    }
    struct pl_comparison comparison = builder->comparison;
    comparison.basis = PL_BASIS_ABSOLUTE;
    comparison.runs = runs;
    struct pl_change change = are_positive ? pl_change_of(&comparison, logs) : *whole;
    return pl_change_difference(&change) > 0 ? fmax(change.p, whole->sampling_p) / 2 : 1;
}

static void compare_whole(struct builder *builder)
{
    struct pl_diff *diff = builder->diff;
    PL_AUTO_FREE struct pl_change_run *runs = pl_alloc(builder->run_count, sizeof(*runs));
    PL_AUTO_FREE double *totals = pl_alloc(builder->run_count, sizeof(*totals));
    for (size_t i = 0; i < builder->run_count; i++) {
        runs[i] = builder->comparison.runs[i];
        runs[i].sampled &= !is_whole_exact(&diff->runs, &diff->runs.items[i]);
        totals[i] = runs[i].total;
    }
    struct pl_comparison comparison = builder->comparison;
    comparison.basis = PL_BASIS_ABSOLUTE;
    comparison.runs = runs;
    diff->whole = pl_change_of(&comparison, totals);
    diff->whole.significant = diff->basis == PL_BASIS_ABSOLUTE && diff->whole.p <= RISK_FOR_WHOLE;
    diff->rise_p = chance_of_rise(builder);
}

static int by_size(const struct pl_diff_cost *a, const struct pl_diff_cost *b)
{
    return PL_ORDER(fabs(pl_change_difference(&b->change)), fabs(pl_change_difference(&a->change)));
}

static int by_interest(const void *left, const void *right)
{
    const struct pl_diff_row *a = left, *b = right;
    int order = PL_ORDER(b->self.change.significant, a->self.change.significant);
    order = order ? order : PL_ORDER(pl_diff_row_is_significant(b), pl_diff_row_is_significant(a));
    bool total_matters = a->total.change.significant && !a->self.change.significant;
    order = order || total_matters ? order : by_size(&a->self, &b->self);
    order = order ? order : by_size(&a->total, &b->total);
    order = order ? order : strcmp((const char *)a->name.data, (const char *)b->name.data);
    return order ? order : PL_ORDER(a->line, b->line);
}

static void drop_unseen_rows(struct pl_diff *diff)
{
    size_t kept = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        if (diff->rows.items[i].seen[PL_SIDE_BASE] || diff->rows.items[i].seen[PL_SIDE_NEW])
            diff->rows.items[kept++] = diff->rows.items[i];
    }
    diff->rows.count = kept;
}

struct pl_diff *pl_diff_build(const struct pl_diff_runs *runs, enum pl_basis basis)
{
    struct pl_diff *diff = PL_NEW(struct pl_diff);
    *diff = (struct pl_diff){.runs = *runs, .basis = basis};
    PL_AUTO_FREE struct pl_change_run *sizes = pl_alloc(pl_diff_runs_count(runs), sizeof(*sizes));
    struct builder builder = {
        diff, {basis, sizes, {runs->counts[PL_SIDE_BASE], runs->counts[PL_SIDE_NEW]}}, pl_diff_runs_count(runs)};
    PL_AUTO(pl_matcher) matcher = pl_matcher_new(pl_diff_runs_know_only_names(runs));
    for (size_t i = 0; i < builder.run_count; i++)
        sizes[i] = add_run(&builder, matcher, i);

    compare_whole(&builder);
    compare_shares(&builder);
    if (basis == PL_BASIS_ABSOLUTE)
        compare_rows(&builder, basis);
    free(builder.costs.items);
    drop_unseen_rows(diff);
    PL_VEC_SORT(&diff->rows, by_interest);
    pl_diff_judge(diff);
    return diff;
}

void pl_diff_free(struct pl_diff *diff)
{
    if (diff)
        free(diff->rows.items);
    free(diff);
}
