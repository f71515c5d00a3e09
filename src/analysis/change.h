/* Whether a cost differs between two sets of runs by more than chance explains. The cost may be anything's: a
 * function's, a call path's, the whole program's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum pl_basis {
    PL_BASIS_ABSOLUTE,
    PL_BASIS_SHARE, /* Of each run's total. */
};

enum pl_side {
    PL_SIDE_BASE,
    PL_SIDE_NEW,
    PL_SIDES,
};

struct pl_change_run {
    double total;
    double draws; /* As pl_metric_draws() has them. */
    bool sampled;
};

/* What all the costs of one comparison have in common. */
struct pl_comparison {
    enum pl_basis basis;
    const struct pl_change_run *runs; /* The base's, then the new ones. */
    size_t counts[PL_SIDES];          /* Each at least 1. */
};

/* Amounts are costs, or shares in 0..1, as the basis says. */
struct pl_change {
    double means[PL_SIDES];
    double margin;     /* How far the true difference may be from that of the means, at 95%. */
    double p;          /* The chance of so large a difference, either way, if nothing had changed. */
    double sampling_p; /* The same, were sampling the only noise. */
    double least_p;    /* The lowest that so many samples could have given. */
    double deviance;   /* Twice the log of how much likelier the samples are if this cost alone changed. */
    bool significant;  /* Set by pl_changes_mark(). */
};

/* `costs` has one for each run. A difference must stand out from sampling noise and, where a side has several runs,
 * from the variation between them too. */
struct pl_change pl_change_of(const struct pl_comparison *comparison, const double *costs);

static inline double pl_change_difference(const struct pl_change *change)
{
    return change->means[PL_SIDE_NEW] - change->means[PL_SIDE_BASE];
}

/* How much of itself the whole grew, if a share rose by this change and `extra` more while the rest cost the same. */
double pl_change_growth(const struct pl_change *change, double extra);

/* Marks the significant ones, so that the chance of marking any that didn't change is at most `risk`. */
void pl_changes_mark(struct pl_change *const *changes, size_t count, double risk);
