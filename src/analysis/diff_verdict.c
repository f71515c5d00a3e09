#include "analysis/diff_verdict.h"

#include <math.h>

/* "No change" needs this many draws a side, no estimate as large as the second, and a margin within the third. The last
 * two are parts of the whole. */
#define FEW_DRAWS 100
#define NOTABLE_CHANGE 0.05
#define WIDE_MARGIN 0.2
/* An explanation wins if it makes the samples about seven times likelier than its rival does. */
#define DECISIVE_DEVIANCE 4
#define GATE_RISK 0.05

static void consider(struct pl_diff *diff, const struct pl_diff_row *row, const struct pl_change *change)
{
    struct pl_diff_suspect *suspect = pl_change_difference(change) > 0 ? &diff->rise : &diff->fall;
    /* A total carries its callees' changes, so in absolute terms only self says where one is. */
    bool locates = diff->basis == PL_BASIS_SHARE || change == &row->self.change;
    if (locates && change->significant && suspect->row != row &&
        (!suspect->row || change->deviance > suspect->change->deviance))
        *suspect = (struct pl_diff_suspect){row, change};
}

static void decide(struct pl_diff *diff, enum pl_diff_verdict verdict, enum pl_diff_ground ground)
{
    diff->verdict = verdict;
    diff->ground = ground;
}

/* The most that any function's share might have moved, and the most that one seems to have. */
static void find_share_extremes(const struct pl_diff *diff, double *margin, double *difference)
{
    *margin = *difference = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_diff_row *row = &diff->rows.items[i];
        *margin = fmax(*margin, fmax(row->self.change.margin, row->total.change.margin));
        *difference = fmax(*difference, fabs(pl_change_difference(&row->self.change)));
        *difference = fmax(*difference, fabs(pl_change_difference(&row->total.change)));
    }
}

static void judge_calm(struct pl_diff *diff, double difference, enum pl_diff_ground ground)
{
    if (fmin(diff->draws[PL_SIDE_BASE], diff->draws[PL_SIDE_NEW]) < FEW_DRAWS)
        decide(diff, PL_DIFF_INCONCLUSIVE, PL_GROUND_FEW_SAMPLES);
    else if (diff->margin > WIDE_MARGIN || fabs(difference) > fmax(NOTABLE_CHANGE, diff->margin / 2))
        decide(diff, PL_DIFF_INCONCLUSIVE, PL_GROUND_NOISE);
    else
        decide(diff, PL_DIFF_NO_CHANGE, ground);
}

/* When one share rises the others fall, so the direction is that of the one change which best explains all the rest. */
static void judge_shares(struct pl_diff *diff)
{
    double difference;
    find_share_extremes(diff, &diff->margin, &difference);
    double rise = diff->rise.row ? diff->rise.change->deviance : -INFINITY;
    double fall = diff->fall.row ? diff->fall.change->deviance : -INFINITY;
    if (!diff->shares_moved)
        judge_calm(diff, difference, PL_GROUND_NOTHING);
    else if (fabs(rise - fall) < DECISIVE_DEVIANCE)
        decide(diff, PL_DIFF_INCONCLUSIVE, PL_GROUND_AMBIGUOUS);
    else
        decide(diff, rise > fall ? PL_DIFF_REGRESSED : PL_DIFF_IMPROVED, PL_GROUND_FUNCTION);
}

static void judge_amounts(struct pl_diff *diff)
{
    double base = fabs(diff->whole.means[PL_SIDE_BASE]), difference = pl_change_difference(&diff->whole);
    double net = 0, gross = 0;
    bool any = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct pl_change *self = &diff->rows.items[i].self.change;
        net += self->significant ? pl_change_difference(self) : 0;
        gross += self->significant ? fabs(pl_change_difference(self)) : 0;
        any |= pl_diff_row_is_significant(&diff->rows.items[i]);
    }
    diff->margin = base > 0 ? diff->whole.margin / base : 0;
    enum pl_diff_verdict direction = difference > 0 ? PL_DIFF_REGRESSED : PL_DIFF_IMPROVED;
    if (diff->whole.significant)
        decide(diff, direction, PL_GROUND_WHOLE);
    else if (fabs(net) > gross / 2 && net * difference > 0) /* Not cost that only moved, as a renaming moves it. */
        decide(diff, direction, PL_GROUND_FUNCTION);
    else
        judge_calm(diff, base > 0 ? difference / base : 0, any ? PL_GROUND_BALANCE : PL_GROUND_NOTHING);
}

void pl_diff_judge(struct pl_diff *diff)
{
    for (size_t i = 0; i < diff->rows.count; i++)
        consider(diff, &diff->rows.items[i], &diff->rows.items[i].self.change);
    for (size_t i = 0; i < diff->rows.count; i++)
        consider(diff, &diff->rows.items[i], &diff->rows.items[i].total.change);
    (diff->basis == PL_BASIS_SHARE ? judge_shares : judge_amounts)(diff);
}

static enum pl_gate gate_shares(const struct pl_diff *diff, double limit)
{
    bool may_be_worse = diff->verdict == PL_DIFF_REGRESSED || diff->ground == PL_GROUND_AMBIGUOUS;
    if (may_be_worse && pl_change_growth(diff->rise.change, 0) > limit)
        return PL_GATE_TRIPPED;
    if (may_be_worse)
        return pl_change_growth(diff->rise.change, diff->rise.change->margin) > limit ? PL_GATE_UNSURE : PL_GATE_PASSED;
    bool is_vague = diff->verdict == PL_DIFF_INCONCLUSIVE || diff->margin > limit;
    return diff->verdict != PL_DIFF_IMPROVED && is_vague ? PL_GATE_UNSURE : PL_GATE_PASSED;
}

static enum pl_gate gate_amounts(const struct pl_diff *diff, double limit)
{
    double excess = pl_change_difference(&diff->whole) - limit * fabs(diff->whole.means[PL_SIDE_BASE]);
    /* A machine that slows down stretches every function alike. So a share that grew proves a regression however much
     * the runs vary, and without one the whole must be well clear of the limit. */
    bool is_located = diff->share_growth > limit;
    bool is_clear = diff->rise_p <= GATE_RISK && excess > diff->whole.margin / 2;
    if (excess > 0 && (is_located || is_clear))
        return PL_GATE_TRIPPED;
    return excess + diff->whole.margin > 0 ? PL_GATE_UNSURE : PL_GATE_PASSED;
}

void pl_diff_apply_gate(struct pl_diff *diff, double limit)
{
    diff->limit = limit;
    diff->gate = (diff->basis == PL_BASIS_SHARE ? gate_shares : gate_amounts)(diff, limit);
    if (diff->gate == PL_GATE_TRIPPED && diff->basis == PL_BASIS_ABSOLUTE && diff->verdict != PL_DIFF_REGRESSED)
        decide(diff, PL_DIFF_REGRESSED, PL_GROUND_GATE);
}
