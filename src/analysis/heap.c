#include "analysis/heap.h"

#include <math.h>

#include "analysis/metric.h"
#include "analysis/pattern.h"
#include "analysis/rewrite.h"
#include "base/clock.h"

#define ALLOCATORS \
    "^operator new|^(std|__gnu_cxx)::(__\\w+::)?((__)?new_)?allocator(_traits)?<.*>::allocate(_at_least)?(\\(|$)|" \
    "^std::__\\w+::__libcpp_(allocate|operator_new)|^std::_Vector_base<.*>::_M_(allocate|create_storage)|" \
    "^(__rustc(\\[\\w+\\])?::)?__r(ust|dl|g)_(re)?alloc|^<?(alloc|std::sys(::pal)?(::unix)?)::(alloc|raw_vec)::|" \
    "^[xz]?(m|c|re)alloc$|^g_(try_)?(m|re)alloc0?(_n)?$|^CRYPTO_(m|z|re)alloc$|^os::(m|re)alloc(\\(|$)|" \
    "^<std::alloc::System as|^_?Py(Mem|Object)_(Raw)?([MC]|Re)alloc(\\.|$)"
/* In a shorter run, when a thing happened says more about the machine than about the program. */
#define TELLING_DURATION_NS (5 * PL_SECOND)
enum {
    CHURN_FACTOR = 4,
    LEAST_GROWTH = 256 << 10,
    LEAST_GROWTH_ONE_IN = 10,
    NOISE_SIGMAS = 4,
};

/* For formats that have no labels. A sample stands for the interval or more, so margins can only come out too wide. */
static uint64_t bytes_for_a_sample(const struct pl_profile *profile)
{
    const struct pl_metric *space = pl_profile_find_metric(profile, PL_METRIC_ALLOC_SPACE);
    const struct pl_metric *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES);
    if (!space || !space->sampled || !counts)
        return 0;
    int64_t bytes = pl_metric_total(profile, space), samples = pl_metric_total(profile, counts);
    return bytes > 0 && samples > 0 ? (uint64_t)(bytes / samples) : 0;
}

uint64_t pl_heap_interval(const struct pl_profile *profile)
{
    uint64_t most = 0;
    if (!pl_profile_find_metric(profile, PL_METRIC_NET_SPACE))
        return 0;
    for (size_t i = 1; i < profile->labels.count; i++) {
        const struct pl_label *label = &profile->labels.items[i];
        if (!strcmp(pl_profile_text(profile, label->key), PL_LABEL_HEAP_INTERVAL))
            most = PL_MAX(most, (uint64_t)strtoul(pl_profile_text(profile, label->value), NULL, 10));
    }
    most = most ? most : bytes_for_a_sample(profile);
    return PL_MAX(most, UINT64_C(1));
}

/* What one draw adds to a count. A block of S bytes adds a variance of 1 / (e^(S/interval) - 1) for each object that it
 * stands for, so sizes differ. The mean is weighted by variance, which favours the least certain. */
static double grain_of_objects(const struct pl_profile *profile, const struct pl_metric *objects,
                               const struct pl_metric *space, double interval)
{
    double variance = 0, weighted = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        double count = fabs((double)objects->values[i]);
        if (count == 0)
            continue;
        double grain = 1 / expm1(fmax(fabs((double)space->values[i]) / count, 1) / interval);
        variance += count * grain;
        weighted += count * grain * grain;
    }
    return variance > 0 ? fmax(weighted / variance, 1) : 1;
}

/* An estimate of B bytes has a variance of at most B times the interval, whatever the sizes. */
double pl_heap_draws(const struct pl_profile *profile, const struct pl_metric *metric)
{
    static const char *const pairs[][2] = {{PL_METRIC_ALLOC_SPACE, PL_METRIC_ALLOC_OBJECTS},
                                           {PL_METRIC_INUSE_SPACE, PL_METRIC_INUSE_OBJECTS},
                                           {PL_METRIC_PEAK_SPACE, PL_METRIC_PEAK_OBJECTS},
                                           {PL_METRIC_NET_SPACE, PL_METRIC_NET_OBJECTS}};
    double interval = (double)pl_heap_interval(profile), total = 0;
    for (size_t i = 0; interval > 0 && i < PL_COUNT(pairs); i++) {
        const struct pl_metric *space = pl_profile_find_metric(profile, pairs[i][0]);
        if (!space || (metric != space && metric != pl_profile_find_metric(profile, pairs[i][1])))
            continue;
        for (size_t j = 0; metric->sampled && j < profile->samples.count; j++)
            total += (double)metric->values[j];
        return fabs(total) / (metric == space ? interval : grain_of_objects(profile, metric, space, interval));
    }
    return -1;
}

struct pl_error *pl_heap_hide_allocators(struct pl_profile *profile)
{
    if (!pl_heap_interval(profile))
        return NULL;
    PL_AUTO(pl_pattern) pattern = NULL;
    PL_TRY(pl_pattern_compile(profile, ALLOCATORS, &pattern));
    PL_AUTO_FREE bool *hidden = pl_alloc(profile->functions.count, sizeof(bool));
    for (size_t i = 1; i < profile->functions.count; i++)
        hidden[i] = pl_pattern_matches(pattern, pl_profile_bytes(profile, profile->functions.items[i].name));
    pl_rewrite_hide(profile, hidden);
    return NULL;
}

/* A stack whose changes cancel has no part in the result, nor in its margins. */
static void copy_changes(struct pl_profile *profile, const char *name, const char *from_name)
{
    const struct pl_metric *found = pl_profile_find_metric(profile, name),
                           *from = pl_profile_find_metric(profile, from_name);
    if (!found || !from)
        return;
    struct pl_metric *metric = &profile->metrics.items[found - profile->metrics.items];
    metric->unfiltered_total = 0; /* This is no part of that. */
    PL_AUTO_FREE int64_t *sums = pl_alloc(profile->stacks.count, sizeof(*sums));
    for (size_t i = 0; i < profile->samples.count; i++)
        sums[profile->samples.stack[i]] += from->values[i];
    for (size_t i = 0; i < profile->samples.count; i++)
        metric->values[i] = sums[profile->samples.stack[i]] ? from->values[i] : 0;
}

void pl_heap_use_changes(struct pl_profile *profile)
{
    copy_changes(profile, PL_METRIC_INUSE_SPACE, PL_METRIC_NET_SPACE);
    copy_changes(profile, PL_METRIC_INUSE_OBJECTS, PL_METRIC_NET_OBJECTS);
}

bool pl_heap_metrics_find(const struct pl_profile *profile, struct pl_heap_metrics *out)
{
    *out = (struct pl_heap_metrics){pl_profile_find_metric(profile, PL_METRIC_ALLOC_SPACE),
                                    pl_profile_find_metric(profile, PL_METRIC_ALLOC_OBJECTS),
                                    pl_profile_find_metric(profile, PL_METRIC_INUSE_SPACE),
                                    pl_profile_find_metric(profile, PL_METRIC_INUSE_OBJECTS),
                                    pl_profile_find_metric(profile, PL_METRIC_PEAK_SPACE),
                                    pl_profile_find_metric(profile, PL_METRIC_NET_SPACE)};
    return out->alloc_space && out->alloc_objects && out->inuse_space && out->inuse_objects && out->peak_space &&
           out->net_space;
}

void pl_heap_figures_add(struct pl_heap_figures *sum, const struct pl_heap_metrics *metrics, size_t sample)
{
    sum->allocated += metrics->alloc_space->values[sample];
    sum->allocations += metrics->alloc_objects->values[sample];
    sum->at_peak += metrics->peak_space->values[sample];
    sum->left += metrics->inuse_space->values[sample];
    sum->blocks_left += metrics->inuse_objects->values[sample];
}

bool pl_heap_figures_churn(const struct pl_heap_figures *figures)
{
    return figures->allocated > 0 && figures->allocated / CHURN_FACTOR >= PL_MAX(figures->at_peak, figures->left);
}

/* The sums by the end of a slice of time. */
struct step {
    uint64_t time_ns;
    int64_t allocated, in_use;
};

typedef PL_VEC(struct step) steps;

static int by_time(const void *left, const void *right)
{
    return PL_ORDER(((const struct step *)left)->time_ns, ((const struct step *)right)->time_ns);
}

static steps steps_of(const struct pl_profile *profile, const struct pl_heap_metrics *metrics)
{
    steps all = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!all.count || all.items[all.count - 1].time_ns != profile->samples.time_ns[i])
            PL_VEC_PUSH(&all, (struct step){profile->samples.time_ns[i]});
        all.items[all.count - 1].allocated += metrics->alloc_space->values[i];
        all.items[all.count - 1].in_use += metrics->net_space->values[i];
    }
    PL_VEC_SORT(&all, by_time);
    for (size_t i = 1; i < all.count; i++) {
        all.items[i].allocated += all.items[i - 1].allocated;
        all.items[i].in_use += all.items[i - 1].in_use;
    }
    return all;
}

/* How far the run has got, from 0 to 1: by the clock, or by the bytes allocated. */
static double progress_at(const steps *all, size_t index, bool by_clock)
{
    const struct step *first = all->items, *at = first + index, *last = first + all->count - 1;
    return by_clock ? (double)(at->time_ns - first->time_ns) / fmax((double)(last->time_ns - first->time_ns), 1)
                    : (double)at->allocated / fmax((double)last->allocated, 1);
}

/* The least that was in use in part of the run. What comes and goes doesn't show in that. */
static double floor_between(const steps *all, double from, double to, bool by_clock)
{
    double least = 0;
    for (size_t i = 0; i < all->count && progress_at(all, i, by_clock) < to; i++) {
        double in_use = (double)all->items[i].in_use;
        least = progress_at(all, i, by_clock) <= from ? in_use : fmin(least, in_use);
    }
    return least;
}

/* By how much the floor rises, if that is worth telling. The start, which fills caches, and the end are left out. */
static double rise_of(const steps *all, double interval, bool by_clock)
{
    double early = floor_between(all, 0.25, 0.5, by_clock), late = floor_between(all, 0.75, 0.95, by_clock);
    double noise = NOISE_SIGMAS * sqrt(interval * fmax(late, 0));
    return late - early >= fmax(fmax(noise, LEAST_GROWTH), late / LEAST_GROWTH_ONE_IN) ? late : 0;
}

struct pl_heap_shape pl_heap_shape_of(const struct pl_profile *profile, const struct pl_heap_metrics *metrics)
{
    struct pl_heap_shape shape = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        pl_heap_figures_add(&shape.whole, metrics, i);
        shape.peak_ns = metrics->peak_space->values[i] ? profile->samples.time_ns[i] : shape.peak_ns;
    }
    bool has_peak = shape.whole.at_peak;
    steps all = steps_of(profile, metrics);
    for (size_t i = 0; !has_peak && i < all.count; i++) {
        shape.peak_ns = all.items[i].in_use > shape.whole.at_peak ? all.items[i].time_ns : shape.peak_ns;
        shape.whole.at_peak = PL_MAX(shape.whole.at_peak, all.items[i].in_use);
    }
    double interval = (double)pl_heap_interval(profile), risen_to = rise_of(&all, interval, false);
    if (profile->run.duration_ns >= TELLING_DURATION_NS)
        risen_to = fmax(risen_to, rise_of(&all, interval, true));
    free(all.items);

    /* What short-lived processes leave behind was never in use at once. */
    shape.churns =
        pl_heap_figures_churn(&(struct pl_heap_figures){shape.whole.allocated, .at_peak = shape.whole.at_peak});
    shape.grows = risen_to > 0 || !shape.churns;
    shape.keeps = !has_peak || (double)shape.whole.left >= (risen_to > 0 ? risen_to : (double)shape.whole.at_peak) / 2;
    return shape;
}
