#include "analysis/metric.h"

#include <math.h>

#include "analysis/heap.h"
#include "analysis/verdict.h"
#include "base/buffer.h"
#include "base/clock.h"

enum {
    ASSUMED_RATE_HZ = 100
};

int64_t pl_metric_total(const struct pl_profile *profile, const struct pl_metric *metric)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += metric->values[i];
    return total;
}

static bool are_counted(const struct pl_profile *profile, const struct pl_metric *metric,
                        const struct pl_metric *counts)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (metric->values[i] && counts->values[i])
            return true;
    }
    return false;
}

struct pl_draw_rule pl_draw_rule_of(const struct pl_profile *profile, const struct pl_metric *metric)
{
    struct pl_draw_rule rule = {pl_profile_find_metric(profile, PL_METRIC_SAMPLES)};
    if (pl_profile_has_waits(profile)) /* They are looked for at the sampling rate. */
        rule.wait_period_ns = (double)PL_SECOND / (profile->run.rate_hz ? profile->run.rate_hz : ASSUMED_RATE_HZ);
    else if (rule.counts && !are_counted(profile, metric, rule.counts))
        rule.counts = NULL;
    if (!rule.counts && pl_bytes_ends_with(pl_profile_bytes(profile, metric->name), PL_LITERAL("_samples")))
        rule.counts = metric;
    return rule;
}

/* Kish's effective sample size, where a row may stand for many draws of one weight. */
double pl_metric_draws(const struct pl_profile *profile, const struct pl_metric *metric)
{
    double heap_draws = pl_heap_draws(profile, metric);
    if (heap_draws >= 0)
        return heap_draws;
    struct pl_draw_rule rule = pl_draw_rule_of(profile, metric);
    const struct pl_metric *cpu = pl_profile_find_metric(profile, PL_METRIC_CPU);
    double count_unit = rule.counts ? pow(10, rule.counts->decimals) : 1, sum = 0, squares = 0;
    for (size_t i = 0; metric->sampled && i < profile->samples.count; i++) {
        double value = fabs((double)metric->values[i]);
        double draws = rule.counts ? fabs((double)rule.counts->values[i]) / count_unit : 1;
        if (draws == 0 && rule.wait_period_ns > 0 && !cpu->values[i])
            draws = value / rule.wait_period_ns;
        sum += draws > 0 ? value : 0;
        squares += draws > 0 ? value * value / draws : 0;
    }
    return squares > 0 ? sum * sum / squares : 0;
}

double pl_metric_grain(const struct pl_profile *profile, const struct pl_metric *metric)
{
    if (!metric || !metric->sampled || metric == pl_profile_find_metric(profile, PL_METRIC_SAMPLES))
        return 0;
    double total = fabs((double)pl_metric_total(profile, metric)) / pow(10, metric->decimals);
    return fmax(total, 1) / fmax(pl_metric_draws(profile, metric), 1);
}

static const struct pl_metric *default_metric(const struct pl_profile *profile)
{
    /* Where a file without time was merged in, time would leave that file out. */
    const struct pl_metric *cpu = pl_profile_find_metric(profile, PL_METRIC_CPU);
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    for (size_t i = 0; cpu && counts && i < profile->samples.count; i++) {
        if (counts->values[i] && !cpu->values[i] && !profile->samples.thread[i])
            return counts;
    }
    if (pl_profile_has_waits(profile)) { /* How busy the machine was must not change what a script reads. */
        struct pl_verdict verdict = pl_verdict_of(profile, NULL, cpu);
        return verdict.only_queues ? cpu : verdict.metric;
    }
    for (size_t i = 0; !cpu && i < profile->metrics.count; i++) {
        if (pl_metric_total(profile, &profile->metrics.items[i]))
            return &profile->metrics.items[i];
    }
    return cpu ? cpu : profile->metrics.items;
}

/* perf's events have modifiers, as in "cycles:ppp". NULL unless just one is this event. */
static const struct pl_metric *find_event(const struct pl_profile *profile, const char *name)
{
    const struct pl_metric *found = NULL;
    for (size_t i = 0, size = strlen(name); i < profile->metrics.count; i++) {
        const char *its_name = pl_profile_text(profile, profile->metrics.items[i].name);
        if (strncmp(its_name, name, size) != 0 || its_name[size] != ':')
            continue;
        if (found)
            return NULL;
        found = &profile->metrics.items[i];
    }
    return found;
}

struct pl_error *pl_metric_choose(const struct pl_profile *profile, const char *name, const struct pl_metric **out)
{
    if (!profile->metrics.items)
        return pl_error_new(PL_ERR_CORRUPT, "the profile has no metrics");
    *out = name ? pl_profile_find_metric(profile, name) : default_metric(profile);
    if (name && !*out)
        *out = find_event(profile, name);
    if (*out)
        return NULL;
    PL_AUTO_BUFFER names = {0};
    for (size_t i = 0; i < profile->metrics.count; i++)
        pl_buffer_printf(&names, "%s%s", i ? ", " : "", pl_profile_text(profile, profile->metrics.items[i].name));
    return pl_error_new(PL_ERR_UNSUPPORTED, "the profile has no metric \"%s\"; it has: %s", name,
                        pl_buffer_text(&names));
}
