#include "analysis/diff_tree.h"

#include <math.h>

#include "analysis/diff_match.h"
#include "analysis/metric.h"
#include "model/call_tree.h"

#define RISK 0.05

/* A path while the tree grows. Parents come before their children. */
struct branch {
    uint32_t parent, function;
    uint32_t first_child, next_sibling, depth;
    double widths[PL_SIDES];
};

struct builder {
    const struct pl_diff *diff;
    struct pl_diff_tree *tree;
    struct pl_comparison comparison;
    size_t run_count;
    PL_TABLE(struct branch) branches;
    PL_VEC(double) costs; /* For each branch: its self in each run, then its total in each. */
};

/* A run's functions under the ids that all runs share. */
struct shared_ids {
    const struct pl_profile *profile;
    uint32_t *of_function; /* Then those of the two stand-ins. */
};

static uint32_t *id_of(const struct shared_ids *ids, uint32_t function)
{
    size_t stand_in = ids->profile->functions.count + (function == PL_CALL_TRUNCATED);
    return &ids->of_function[pl_call_tree_is_function(function) ? function : stand_in];
}

static uint32_t id_of_site(void *self, uint32_t site)
{
    const struct shared_ids *ids = self;
    return *id_of(ids, pl_call_tree_is_function(site) ? ids->profile->sites.items[site].function : site);
}

static struct pl_call_tree *matched_tree(struct pl_diff_tree *tree, struct pl_matcher *matcher,
                                         const struct pl_diff_run *run)
{
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(run->profile, run->metric, PL_BY_FUNCTION, PL_SORT_SELF);
    PL_AUTO_FREE uint32_t *of_row = pl_alloc(ranking->rows.count, sizeof(*of_row));
    PL_AUTO_FREE uint32_t *of_function = pl_alloc(run->profile->functions.count + 2, sizeof(*of_function));
    struct shared_ids ids = {run->profile, of_function};
    pl_matcher_add(matcher, ranking, of_row);
    for (size_t i = 0; i < ranking->rows.count; i++) {
        PL_VEC_RESIZE(&tree->functions, PL_MAX(tree->functions.count, (size_t)of_row[i] + 1));
        tree->functions.items[of_row[i]] = ranking->rows.items[i];
        *id_of(&ids, ranking->rows.items[i].function) = of_row[i];
    }
    return pl_call_tree_build(run->profile, run->metric, &(struct pl_call_keys){.of_site = id_of_site, .self = &ids});
}

static double *costs_of(const struct builder *builder, size_t branch)
{
    return builder->costs.items + 2 * branch * builder->run_count;
}

static struct pl_change_run add_run(struct builder *builder, struct pl_matcher *matcher, size_t index)
{
    const struct pl_diff_runs *runs = &builder->diff->runs;
    const struct pl_diff_run *run = &runs->items[index];
    enum pl_side side = pl_diff_runs_side(runs, index);
    PL_AUTO(pl_call_tree) calls = matched_tree(builder->tree, matcher, run);
    double unit = pl_diff_run_unit(run), total = (double)calls->nodes[0].total / unit;
    double divisor = (double)runs->counts[side] * (builder->diff->basis == PL_BASIS_SHARE && total ? fabs(total) : 1);
    PL_AUTO_IDS way = {0}; /* The branch at each depth. */
    for (size_t i = 0; i < calls->count; i++) {
        const struct pl_call_node *node = &calls->nodes[i];
        PL_VEC_RESIZE(&way, node->depth + 1);
        if (i) {
            struct branch branch = {way.items[node->depth - 1], node->key, .depth = node->depth};
            way.items[node->depth] =
                PL_TABLE_INTERN_KEY(&builder->branches, branch, offsetof(struct branch, first_child));
        }
        PL_VEC_RESIZE(&builder->costs, 2 * builder->branches.count * builder->run_count);
        uint32_t id = way.items[node->depth];
        costs_of(builder, id)[index] = (double)node->self / unit;
        costs_of(builder, id)[builder->run_count + index] = (double)node->total / unit;
        builder->branches.items[id].widths[side] += fabs((double)node->self) / unit / divisor;
    }
    return (struct pl_change_run){total, pl_metric_draws(run->profile, run->metric), run->metric->sampled};
}

/* Choosing by the sum of the sides, and not by either one, says nothing of their difference, so the tests stay fair. */
static void link_wide_branches(struct builder *builder, double least)
{
    struct branch *branches = builder->branches.items;
    for (size_t i = builder->branches.count; --i;) {
        for (size_t side = 0; side < PL_SIDES; side++)
            branches[branches[i].parent].widths[side] += branches[i].widths[side];
    }
    least *= fmax(branches[0].widths[PL_SIDE_BASE], branches[0].widths[PL_SIDE_NEW]);
    for (size_t i = builder->branches.count; --i;) {
        if (branches[i].widths[PL_SIDE_BASE] + branches[i].widths[PL_SIDE_NEW] < least) {
            builder->tree->pruned = true;
            continue;
        }
        branches[i].next_sibling = branches[branches[i].parent].first_child;
        branches[branches[i].parent].first_child = (uint32_t)i;
    }
}

static bool are_equal(const struct builder *builder, const double *a, const double *b)
{
    return !memcmp(a, b, builder->run_count * sizeof(*a));
}

/* A run of calls with one total, down to a leaf's self, is a single test: counting each would blunt them all. */
static void compare_paths(struct builder *builder)
{
    struct pl_diff_tree *tree = builder->tree;
    const struct branch *branches = builder->branches.items;
    PL_AUTO_IDS order = {0};
    uint32_t at = 0;
    do {
        PL_VEC_PUSH(&order, at);
        uint32_t next = branches[at].first_child;
        for (; !next && at; at = branches[at].parent)
            next = branches[at].next_sibling;
        at = next;
    } while (at);

    PL_VEC_RESIZE(&tree->paths, order.count);
    PL_VEC(struct pl_change *) tests = {0};
    PL_AUTO_FREE const struct pl_change **twins = pl_alloc(order.count, sizeof(*twins));
    for (size_t i = order.count; i--;) {
        const struct branch *branch = &branches[order.items[i]];
        const double *self = costs_of(builder, order.items[i]), *total = self + builder->run_count;
        struct pl_diff_path *path = &tree->paths.items[i];
        *path = (struct pl_diff_path){branch->function,
                                      branch->depth,
                                      {branch->widths[0], branch->widths[1]},
                                      pl_change_of(&builder->comparison, self)};
        if (!i || pl_diff_runs_can_test(&builder->diff->runs, tree->functions.items[path->function].name))
            PL_VEC_PUSH(&tests, &path->self);
        if (are_equal(builder, self, total)) {
            twins[i] = &path->self;
        } else if (branch->first_child &&
                   are_equal(builder, total, costs_of(builder, branch->first_child) + builder->run_count)) {
            twins[i] = twins[i + 1];
        } else {
            path->total = pl_change_of(&builder->comparison, total);
            twins[i] = &path->total;
            PL_VEC_PUSH(&tests, &path->total);
        }
    }
    pl_changes_mark(tests.items, tests.count, RISK);
    free(tests.items);
    for (size_t i = 0; i < order.count; i++)
        tree->paths.items[i].total = *twins[i];
    if (builder->diff->basis == PL_BASIS_ABSOLUTE) /* The verdict knows more of the whole, and must agree. */
        tree->paths.items[0].total = builder->diff->whole;
}

struct pl_diff_tree *pl_diff_tree_build(const struct pl_diff *diff, double least)
{
    const struct pl_diff_runs *runs = &diff->runs;
    PL_AUTO_FREE struct pl_change_run *sizes = pl_alloc(pl_diff_runs_count(runs), sizeof(*sizes));
    struct builder builder = {
        .diff = diff,
        .tree = PL_NEW(struct pl_diff_tree),
        .comparison = {diff->basis, sizes, {runs->counts[PL_SIDE_BASE], runs->counts[PL_SIDE_NEW]}},
        .run_count = pl_diff_runs_count(runs),
    };
    PL_VEC_RESIZE(&builder.branches, 1);
    PL_AUTO(pl_matcher) matcher = pl_matcher_new(pl_diff_runs_know_only_names(runs));
    for (size_t i = 0; i < builder.run_count; i++)
        sizes[i] = add_run(&builder, matcher, i);
    link_wide_branches(&builder, least);
    compare_paths(&builder);
    PL_TABLE_FINI(&builder.branches);
    free(builder.costs.items);
    return builder.tree;
}

void pl_diff_tree_free(struct pl_diff_tree *tree)
{
    if (!tree)
        return;
    free(tree->functions.items);
    free(tree->paths.items);
    free(tree);
}
