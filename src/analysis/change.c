#include "analysis/change.h"

#include <math.h>

#include "analysis/student.h"
#include "base/vec.h"

#define Z_95 1.959964
/* Beside a sampled side, an exact one counts as sampled this much more finely. */
#define EXACT_GRAIN 1e-4
/* Equal shares of different totals may differ by this much of themselves. */
#define ROUNDING 1e-14

struct side {
    double runs, mean, variance; /* The last is between runs. */
    double grain;                /* What one draw adds to the mean; 0 if the mean is exact. */
    bool is_empty;               /* It was sampled, and nothing was found. */
};

static struct side side_of(const struct pl_comparison *comparison, const double *costs, enum pl_side which)
{
    size_t first = which == PL_SIDE_NEW ? comparison->counts[PL_SIDE_BASE] : 0;
    bool by_share = comparison->basis == PL_BASIS_SHARE, sampled = false;
    struct side side = {0};
    double squares = 0, grains = 0, grained_runs = 0;
    for (size_t i = first; i < first + comparison->counts[which]; i++) {
        const struct pl_change_run *run = &comparison->runs[i];
        sampled |= run->sampled;
        if (by_share && run->total == 0)
            continue;
        double value = by_share ? costs[i] / run->total : costs[i], step = value - side.mean;
        side.mean += step / ++side.runs;
        squares += step * (value - side.mean);
        if (run->sampled && run->total != 0) {
            grains += (by_share ? 1 : fabs(run->total)) / fmax(run->draws, 1);
            grained_runs++;
        }
    }
    side.variance = side.runs > 1 ? squares / (side.runs - 1) : 0;
    side.grain = grained_runs > 0 ? grains / grained_runs / side.runs : 0;
    side.is_empty = sampled && grained_runs == 0;
    return side;
}

static double deviance_of(double seen, double expected)
{
    return expected > 0 ? 2 * ((seen > 0 ? seen * log(seen / expected) : 0) - seen + expected) : 0;
}

/* The likelihood-ratio (G) test, of two binomial counts for shares and two Poisson counts otherwise. The usual z test
 * takes two samples in a short run against none in a long one for a certainty. `slack` corrects for continuity. */
static double deviance_between(const struct side *base, const struct side *new, bool by_share, double slack)
{
    double base_room = 1 / base->grain, new_room = 1 / new->grain;
    double pooled = (fabs(base->mean) * base_room + fabs(new->mean) * new_room) / (base_room + new_room);
    double excess = (fabs(new->mean) - pooled) * new_room;
    excess = copysign(fmax(fabs(excess) - slack, 0), excess);
    double in_base = pooled * base_room, in_new = pooled * new_room;
    double sum = deviance_of(in_base - excess, in_base) + deviance_of(in_new + excess, in_new);
    if (by_share)
        sum += deviance_of(base_room - in_base + excess, base_room - in_base) +
               deviance_of(new_room - in_new - excess, new_room - in_new);
    return fmax(sum, 0);
}

/* With one draw more than was seen, so that a cost that was never seen isn't sure to be 0. */
static double sampling_variance(const struct side *side, bool by_share)
{
    return (fabs(side->mean) + side->grain) * side->grain * (by_share ? fmax(1 - side->mean, side->grain) : 1);
}

static void test_sampling(struct pl_change *change, struct side base, struct side new, bool by_share)
{
    double coarser = fmax(base.grain, new.grain);
    if (coarser == 0) {
        change->p = fabs(new.mean - base.mean) <= (by_share ? ROUNDING * fabs(base.mean) : 0);
        base.grain = new.grain = 1e-9;
        change->deviance = deviance_between(&base, &new, by_share, 0);
        return;
    }
    base.grain = base.is_empty ? coarser : base.grain > 0 ? base.grain : coarser * EXACT_GRAIN;
    new.grain = new.is_empty ? coarser : new.grain > 0 ? new.grain : coarser *EXACT_GRAIN;
    change->deviance = deviance_between(&base, &new, by_share, 0);
    change->p = erfc(sqrt(deviance_between(&base, &new, by_share, 0.5) / 2));
    change->margin = Z_95 * sqrt(sampling_variance(&base, by_share) + sampling_variance(&new, by_share));
    /* At best, every draw falls on the side that has fewer. */
    double draws = fabs(base.mean) / base.grain + fabs(new.mean) / new.grain;
    change->least_p = pow(fmin(base.grain, new.grain) / (base.grain + new.grain), draws);
}

/* Welch's test. A few runs can agree by luck, so the side with fewer is taken to vary at least as much as the other. */
static void test_runs(struct pl_change *change, struct side base, struct side new)
{
    const struct side *more = base.runs >= new.runs ? &base : &new, *fewer = more == &base ? &new : &base;
    bool borrows = fewer->runs < more->runs && fewer->variance <= more->variance;
    double of_more = more->variance / more->runs, of_fewer = (borrows ? more : fewer)->variance / fewer->runs;
    double variance = of_more + of_fewer;
    if (variance == 0)
        return;
    double freedom =
        borrows ? more->runs + fewer->runs - 2
                : 1 / (pow(of_more / variance, 2) / (more->runs - 1) + pow(of_fewer / variance, 2) / (fewer->runs - 1));
    change->p = fmax(change->p, pl_student_tails((new.mean - base.mean) / sqrt(variance), freedom));
    change->margin = fmax(change->margin, pl_student_reach(0.05, freedom) * sqrt(variance));
}

struct pl_change pl_change_of(const struct pl_comparison *comparison, const double *costs)
{
    struct side base = side_of(comparison, costs, PL_SIDE_BASE), new = side_of(comparison, costs, PL_SIDE_NEW);
    struct pl_change change = {.means = {base.mean, new.mean}, .p = 1, .sampling_p = 1};
    if (base.runs == 0 || new.runs == 0) { /* Nothing has no shares. */
        change.margin = change.least_p = 1;
        return change;
    }
    test_sampling(&change, base, new, comparison->basis == PL_BASIS_SHARE);
    change.sampling_p = change.p;
    test_runs(&change, base, new);
    return change;
}

double pl_change_growth(const struct pl_change *change, double extra)
{
    double rest = 1 - change->means[PL_SIDE_NEW] - extra, rise = pl_change_difference(change) + extra;
    return rise <= 0 ? 0 : rest > 0 ? rise / rest : INFINITY;
}

static int ascending(const void *left, const void *right)
{
    return PL_ORDER(*(const double *)left, *(const double *)right);
}

/* Bonferroni's correction, as Tarone refined it: a cost with too few samples ever to pass takes no part of the risk.
 * Most functions in a profile are like that. */
void pl_changes_mark(struct pl_change *const *changes, size_t count, double risk)
{
    PL_AUTO_FREE double *least = pl_alloc(count + 1, sizeof(*least));
    for (size_t i = 0; i < count; i++)
        least[i] = changes[i]->least_p;
    qsort(least, count, sizeof(*least), ascending);
    size_t parts = 1;
    while (parts < count && least[parts] <= risk / (double)parts)
        parts++;
    double limit = risk / (double)parts;
    for (size_t i = 0; i < count; i++)
        changes[i]->significant = changes[i]->p <= limit && changes[i]->least_p <= limit;
}
