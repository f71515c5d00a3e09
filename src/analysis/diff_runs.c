/* Finding the terms on which runs can be compared. */
#include "analysis/diff.h"

#include <math.h>

#include "analysis/estimate.h"
#include "analysis/metric.h"

/* Time spent blocked, as a part of CPU time: enough to matter in itself, and enough to matter as a change. */
#define MUCH_BLOCKED 0.5
#define BLOCKED_CHANGE 0.05

double pl_diff_run_unit(const struct pl_diff_run *run)
{
    return pow(10, run->metric->decimals) * (run->divisor ? run->divisor : 1);
}

static bool adopt_metric(struct pl_diff_runs *runs, const char *name)
{
    const char *unit = NULL;
    for (size_t i = 0; i < pl_diff_runs_count(runs); i++) {
        const struct pl_profile *profile = runs->items[i].profile;
        const struct pl_metric *metric = pl_profile_find_metric(profile, name);
        if (!metric || (unit && strcmp(unit, pl_profile_text(profile, metric->unit)) != 0))
            return false;
        unit = pl_profile_text(profile, metric->unit);
    }
    for (size_t i = 0; i < pl_diff_runs_count(runs); i++)
        runs->items[i].metric = pl_profile_find_metric(runs->items[i].profile, name);
    return true;
}

static const char *metric_name(const struct pl_diff_run *run)
{
    return pl_profile_text(run->profile, run->metric->name);
}

/* Waiting for a CPU says how busy the machine was, and waiting for a child repeats the child's time. */
static double blocked_part(const struct pl_profile *profile)
{
    const struct pl_metric *wait = pl_profile_find_metric(profile, PL_METRIC_WAIT);
    double blocked_ns = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const char *reason = pl_profile_text(profile, pl_profile_label(profile, i, PL_LABEL_REASON));
        if (strcmp(reason, PL_REASON_RUNNABLE) != 0 && strcmp(reason, PL_REASON_CHILD) != 0)
            blocked_ns += (double)wait->values[i];
    }
    return blocked_ns / fmax((double)pl_metric_total(profile, pl_profile_find_metric(profile, PL_METRIC_CPU)), 1);
}

/* CPU time is the steadier of the two, but would hide waiting that came or went. NULL unless every run has both. */
static const char *choose_time(const struct pl_diff_runs *runs)
{
    double least[PL_SIDES] = {INFINITY, INFINITY}, most[PL_SIDES] = {0};
    for (size_t i = 0; i < pl_diff_runs_count(runs); i++) {
        if (!pl_profile_has_waits(runs->items[i].profile))
            return NULL;
        double part = blocked_part(runs->items[i].profile);
        enum pl_side side = pl_diff_runs_side(runs, i);
        least[side] = fmin(least[side], part);
        most[side] = fmax(most[side], part);
    }
    double gap = fmax(least[PL_SIDE_NEW] - most[PL_SIDE_BASE], least[PL_SIDE_BASE] - most[PL_SIDE_NEW]);
    bool waits = fmax(least[PL_SIDE_BASE], least[PL_SIDE_NEW]) > MUCH_BLOCKED || gap > BLOCKED_CHANGE;
    return waits ? PL_METRIC_WALL : PL_METRIC_CPU;
}

struct pl_error *pl_diff_runs_agree(struct pl_diff_runs *runs, bool chosen)
{
    const struct pl_diff_run *first = runs->items, *odd = NULL;
    const char *time = chosen ? NULL : choose_time(runs);
    if ((time && adopt_metric(runs, time)) || adopt_metric(runs, metric_name(first)))
        return NULL;
    for (const struct pl_diff_run *run = first; run < first + pl_diff_runs_count(runs); run++)
        odd = strcmp(metric_name(run), metric_name(first)) != 0 ? run : odd;
    if (!odd)
        return pl_error_new(PL_ERR_UNSUPPORTED, "the profiles have \"%s\" in different units", metric_name(first));
    if (adopt_metric(runs, metric_name(odd)))
        return NULL;
    for (size_t i = 0; i < first->profile->metrics.count; i++) {
        if (adopt_metric(runs, pl_profile_text(first->profile, first->profile->metrics.items[i].name)))
            return NULL;
    }
    return pl_error_new(PL_ERR_UNSUPPORTED, "the profiles have no metric in common: one has \"%s\", and another \"%s\"",
                        metric_name(first), metric_name(odd));
}

bool pl_diff_runs_differ_in_rate(const struct pl_diff_runs *runs)
{
    uint32_t known_hz = 0;
    for (size_t i = 0; i < pl_diff_runs_count(runs) && !strcmp(metric_name(runs->items), PL_METRIC_SAMPLES); i++) {
        uint32_t rate_hz = runs->items[i].profile->run.rate_hz;
        if (rate_hz && known_hz && rate_hz != known_hz)
            return true;
        known_hz = rate_hz ? rate_hz : known_hz;
    }
    return false;
}

bool pl_diff_runs_know_only_names(const struct pl_diff_runs *runs)
{
    for (size_t i = 0; i < pl_diff_runs_count(runs); i++) {
        const struct pl_profile *profile = runs->items[i].profile;
        bool has_places = false;
        for (size_t j = 1; j < profile->functions.count; j++) {
            const struct pl_function *function = &profile->functions.items[j];
            const struct pl_module *module = &profile->modules.items[function->module];
            has_places |= function->file || (module->path && module->kind != PL_MODULE_KERNEL);
        }
        if (!has_places && profile->functions.count > 1 && !profile->run.engine)
            return true;
    }
    return false;
}

bool pl_diff_runs_are_estimated(const struct pl_diff_runs *runs)
{
    bool estimated = false;
    for (size_t i = 0; i < pl_diff_runs_count(runs); i++)
        estimated |= pl_estimate_was_made(runs->items[i].profile);
    return estimated;
}

/* What wasn't sampled is a remainder, not a count of draws, so only several runs show how much it varies. */
bool pl_diff_runs_can_test(const struct pl_diff_runs *runs, struct pl_bytes name)
{
    return pl_diff_runs_count(runs) > PL_SIDES || !pl_bytes_equal(name, PL_LITERAL(PL_NAME_NOT_SAMPLED));
}

enum pl_basis pl_diff_runs_basis(const struct pl_diff_runs *runs)
{
    for (size_t i = 0; i < pl_diff_runs_count(runs) && runs->scale == PL_SCALE_RUN; i++) {
        if (!runs->items[i].profile->run.whole || runs->items[i].profile->run.cut)
            return PL_BASIS_SHARE;
    }
    return pl_diff_runs_differ_in_rate(runs) ? PL_BASIS_SHARE : PL_BASIS_ABSOLUTE;
}
