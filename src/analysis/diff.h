/* What changed between two sets of runs, function by function, and the verdict. docs/diff.md gives the reasoning. */
#pragma once

#include "analysis/change.h"
#include "analysis/ranking.h"

struct pl_diff_run {
    const struct pl_profile *profile;
    const struct pl_metric *metric;
    double divisor;             /* What makes its costs those of one of the runs' `scale`; or 0. */
    struct pl_ranking *ranking; /* Optional: what pl_diff_run_rank() gave, for a caller that ranks on several cores. */
};

/* Most of a large diff's work. The caller owns the result. */
struct pl_ranking *pl_diff_run_rank(const struct pl_diff_run *run);

/* What a run's values are divided by, to give the figures that are compared. */
double pl_diff_run_unit(const struct pl_diff_run *run);

/* What a figure is the cost of. All but the first are for runs that are stretches of a store's flushes. */
enum pl_diff_scale {
    PL_SCALE_RUN,
    PL_SCALE_SECOND,
    PL_SCALE_FLUSH,
};

struct pl_diff_runs {
    struct pl_diff_run *items; /* The base's, then the new ones. */
    size_t counts[PL_SIDES];   /* Each at least 1. */
    enum pl_diff_scale scale;
    const char *descriptions[PL_SIDES]; /* Of the flushes; or NULL. */
};

static inline size_t pl_diff_runs_count(const struct pl_diff_runs *runs)
{
    return runs->counts[PL_SIDE_BASE] + runs->counts[PL_SIDE_NEW];
}

static inline enum pl_side pl_diff_runs_side(const struct pl_diff_runs *runs, size_t index)
{
    return index < runs->counts[PL_SIDE_BASE] ? PL_SIDE_BASE : PL_SIDE_NEW;
}

/* Gives all the runs one metric: the one that they have, if the user chose it, or else the best that all can give. */
PL_MUST_USE struct pl_error *pl_diff_runs_agree(struct pl_diff_runs *runs, bool chosen);

/* Whether the metric counts samples that were taken at different rates, so that only shares compare. */
bool pl_diff_runs_differ_in_rate(const struct pl_diff_runs *runs);
/* Whether some run knows its functions only by name. */
bool pl_diff_runs_know_only_names(const struct pl_diff_runs *runs);
/* Whether some run's stacks are estimates. */
bool pl_diff_runs_are_estimated(const struct pl_diff_runs *runs);
/* Whether the self cost of the function with this name can be tested. */
bool pl_diff_runs_can_test(const struct pl_diff_runs *runs, struct pl_bytes name);
/* Absolute where each run is of a command from start to end, or is scaled to a like amount. */
enum pl_basis pl_diff_runs_basis(const struct pl_diff_runs *runs);

enum pl_diff_verdict {
    PL_DIFF_REGRESSED,
    PL_DIFF_IMPROVED,
    PL_DIFF_NO_CHANGE,
    PL_DIFF_INCONCLUSIVE,
};

/* What the verdict rests on. */
enum pl_diff_ground {
    PL_GROUND_WHOLE,     /* The whole changed. */
    PL_GROUND_FUNCTION,  /* `rise` or `fall` did. */
    PL_GROUND_AMBIGUOUS, /* Shares moved, and `rise` explains that as well as `fall` does. */
    PL_GROUND_GATE,      /* Only the gate found the whole to be worse. */
    PL_GROUND_FEW_SAMPLES,
    PL_GROUND_NOISE,   /* A change that would matter can't be told from chance. */
    PL_GROUND_BALANCE, /* Functions changed, and made up for each other. */
    PL_GROUND_NOTHING,
};

enum pl_gate {
    PL_GATE_NONE,
    PL_GATE_PASSED,
    PL_GATE_UNSURE, /* It passes, but a regression above the limit hasn't been ruled out. */
    PL_GATE_TRIPPED,
};

struct pl_diff_cost {
    double amounts[PL_SIDES]; /* The mean of a run, in the metric's unit, on either basis. */
    struct pl_change change;
};

struct pl_diff_row {
    struct pl_bytes name, module, file; /* As the last run that has it knows it. */
    uint32_t line;
    bool seen[PL_SIDES];
    struct pl_diff_cost self, total;
};

static inline bool pl_diff_row_is_significant(const struct pl_diff_row *row)
{
    return row->self.change.significant || row->total.change.significant;
}

struct pl_diff_suspect {
    const struct pl_diff_row *row; /* Or NULL. */
    const struct pl_change *change;
};

struct pl_diff {
    struct pl_diff_runs runs;
    enum pl_basis basis;
    bool sampled;
    double draws[PL_SIDES];          /* In all of a side's runs. */
    struct pl_change whole;          /* Always absolute, so on shares only its means are of use. */
    PL_VEC(struct pl_diff_row) rows; /* The significant ones first, then by how much they changed. */

    enum pl_diff_verdict verdict;
    enum pl_diff_ground ground;
    struct pl_diff_suspect rise, fall; /* The significant changes with the most evidence, each way. */
    double margin; /* As a part of the whole: its own margin, or on shares the widest of any function. */

    /* These are known on either basis. */
    bool shares_moved;   /* Some function's did, significantly. */
    double share_growth; /* The most that such a rise implies, as pl_change_growth() has it. */
    double rise_p;       /* The chance of the whole rising so far, if nothing had changed. */

    enum pl_gate gate;
    double limit;
};

/* The runs must agree in their metric. Borrows from them. */
struct pl_diff *pl_diff_build(const struct pl_diff_runs *runs, enum pl_basis basis);
void pl_diff_free(struct pl_diff *diff); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_diff, pl_diff_free)

/* Sets `gate`, which trips if the new runs are worse, beyond chance, by more than `limit` of the base's whole: 0.05 is
 * 5%. That is a narrower question than whether anything changed, so it may settle the verdict too. */
void pl_diff_apply_gate(struct pl_diff *diff, double limit);
