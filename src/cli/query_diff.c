/* Two selections into `diff`. Each is cut into stretches of time, which stand for repeated runs. */
#include "analysis/waits.h"
#include "base/both.h"
#include "base/clock.h"
#include "cli/diff.h"
#include "cli/query.h"
#include "cli/query_time.h"
#include "store/record.h"

/* Neighbouring flushes share their load, so thousands of them are not as many trials. Long runs vary more honestly. */
enum {
    RUNS = 24,
    MOST_RUNS = 1000
};

/* Some periods in a row, as a profile that borrows its side's tables and a range of its samples. */
struct run {
    struct pl_period sums;
    size_t first_sample, sample_count;
    struct pl_profile view;
};

struct side {
    struct pl_selection selection;
    struct pl_query_extent extent;
    struct pl_buffer description;
    struct pl_profile *profile;
    const struct pl_metric *metric;
    PL_VEC(struct run) runs;
};

struct comparison {
    struct side sides[PL_SIDES];
    struct pl_strings base_keys;
    pl_tag_list base_tags;
    struct pl_diff_runs runs;
};

static void comparison_fini(struct comparison *comparison)
{
    for (struct side *side = comparison->sides; side < comparison->sides + PL_SIDES; side++) {
        for (size_t i = 0; i < side->runs.count; i++)
            free(side->runs.items[i].view.metrics.items);
        free(side->runs.items);
        pl_profile_free(side->profile);
        pl_buffer_fini(&side->description);
    }
    pl_strings_fini(&comparison->base_keys);
    free(comparison->base_tags.items);
    for (size_t i = 0; i < pl_diff_runs_count(&comparison->runs); i++)
        pl_ranking_free(comparison->runs.items[i].ranking);
    free(comparison->runs.items);
}

static struct pl_error *choose_base_times(const struct pl_query *query, struct pl_selection *base)
{
    const struct pl_arguments *arguments = query->arguments;
    const struct pl_selection *new = &query->selection;
    bool has_since = pl_arguments_text(arguments, "base-since"), has_until = pl_arguments_text(arguments, "base-until");
    uint64_t shift_ns = 0, end_ns = PL_MIN(new->until_unix_ns, query->now_unix_ns);
    PL_TRY(pl_length_read(arguments, "base-shift", &shift_ns));
    PL_TRY(pl_moment_read(arguments, "base-since", query->now_unix_ns, &base->since_unix_ns));
    PL_TRY(pl_moment_read(arguments, "base-until", query->now_unix_ns, &base->until_unix_ns));
    if (shift_ns && (has_since || has_until))
        return pl_error_new(PL_ERR_USAGE, "--base-shift doesn't go with --base-since or --base-until");
    if (!shift_ns && !has_since && !has_until && pl_arguments_text(arguments, "base-label"))
        return NULL;
    if (!pl_arguments_text(arguments, "since") && !pl_arguments_text(arguments, "base-label"))
        return pl_error_new(PL_ERR_USAGE, "say where the new period starts with --since, or compare two labels, as in "
                                          "--base-label version=1 --label version=2");
    if (shift_ns) {
        base->since_unix_ns = pl_excess(new->since_unix_ns, shift_ns);
        base->until_unix_ns = pl_excess(end_ns, shift_ns);
        return NULL;
    }
    if (!has_until && (!has_since || base->since_unix_ns < new->since_unix_ns))
        base->until_unix_ns = new->since_unix_ns;
    if (!has_since)
        base->since_unix_ns = pl_excess(base->until_unix_ns, PL_MAX(pl_excess(end_ns, new->since_unix_ns), PL_MS));
    if (base->until_unix_ns <= base->since_unix_ns && (has_since || has_until))
        return pl_error_new(PL_ERR_USAGE, "the base must end later than it starts; see --base-since and --base-until");
    return NULL;
}

static bool can_share_flushes(const struct pl_selection *a, const struct pl_selection *b)
{
    for (const struct pl_tag *x = a->tags.items; x < a->tags.items + a->tags.count; x++) {
        for (size_t i = 0; i < b->tags.count; i++) {
            if (!strcmp(x->key, b->tags.items[i].key) && strcmp(x->value, b->tags.items[i].value) != 0)
                return false;
        }
    }
    return a->since_unix_ns < b->until_unix_ns && b->since_unix_ns < a->until_unix_ns;
}

static struct pl_error *choose_sides(const struct pl_query *query, struct comparison *comparison)
{
    struct pl_selection *base = &comparison->sides[PL_SIDE_BASE].selection;
    *base = comparison->sides[PL_SIDE_NEW].selection = query->selection;
    PL_VEC_RESERVE(&comparison->base_tags, 1);
    for (size_t i = 0; i < base->tags.count; i++)
        PL_VEC_PUSH(&comparison->base_tags, base->tags.items[i]);
    PL_TRY(pl_query_read_tags(query->arguments, "base-label", &comparison->base_keys, &comparison->base_tags));
    base->tags = (struct pl_tags){comparison->base_tags.items, comparison->base_tags.count};
    PL_TRY(choose_base_times(query, base));
    if (can_share_flushes(base, &query->selection))
        return pl_error_new(PL_ERR_USAGE, "a flush could be on both sides; give periods that don't overlap, or one "
                                          "label two values, as in --base-label version=1 --label version=2");
    return NULL;
}

/* Where flushes come in bursts, periods must be shorter for enough of them to hold any. */
static struct pl_error *choose_step(const struct pl_query *query, const struct pl_query_extent *extent,
                                    struct pl_selection *selection)
{
    uint64_t span_ns = extent->until_unix_ns - extent->since_unix_ns, flush_ns = extent->recorded_ns / extent->flushes;
    if (selection->step_ns)
        return span_ns / selection->step_ns < MOST_RUNS
                   ? NULL
                   : pl_error_new(PL_ERR_USAGE, "--step makes more than %d runs, the limit", MOST_RUNS);
    PL_AUTO_PERIODS periods = {0};
    for (selection->step_ns = span_ns / RUNS + 1;; selection->step_ns /= 2) {
        PL_TRY(pl_query_periods(query, selection, &periods));
        if (periods.count >= PL_MIN(extent->flushes, (uint64_t)RUNS / 2) ||
            selection->step_ns <= PL_MAX(flush_ns, PL_MS))
            return NULL;
    }
}

/* Runs count alike, so a period with little recorded, such as an agent's last moment, joins its neighbour. */
static void group_periods(struct side *side, const pl_periods *periods, uint32_t *run_of_period)
{
    uint64_t left_ns = 0;
    for (size_t i = 0; i < periods->count; i++)
        left_ns += periods->items[i].recorded_ns;
    uint64_t least_ns = left_ns / PL_MAX(periods->count, (size_t)1) / 2;
    for (size_t i = 0; i < periods->count; i++) {
        if (!i || (side->runs.items[side->runs.count - 1].sums.recorded_ns >= least_ns && left_ns >= least_ns))
            PL_VEC_PUSH(&side->runs, (struct run){0});
        run_of_period[i] = (uint32_t)side->runs.count - 1;
        struct pl_period *sums = &side->runs.items[run_of_period[i]].sums;
        sums->recorded_ns += periods->items[i].recorded_ns;
        sums->level_flushes += periods->items[i].level_flushes;
        left_ns -= periods->items[i].recorded_ns;
    }
}

static void move_rows(void *column, size_t size, const uint32_t *new_places, size_t count)
{
    PL_AUTO_FREE char *old = memcpy(pl_alloc(count, size), column, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)column + new_places[i] * size, old + i * size, size);
}

static void sort_into_runs(struct side *side, const pl_periods *periods)
{
    struct pl_samples *samples = &side->profile->samples;
    PL_AUTO_FREE uint32_t *run_of_period = pl_alloc(periods->count, sizeof(*run_of_period));
    PL_AUTO_FREE uint32_t *places = pl_alloc(samples->count, sizeof(*places));
    group_periods(side, periods, run_of_period);
    struct run *runs = side->runs.items;
    for (size_t i = 0; i < samples->count; i++)
        places[i] = (uint32_t)runs[run_of_period[pl_query_period_of(side->profile, periods, i)]].sample_count++;
    for (size_t i = 1; i < side->runs.count; i++)
        runs[i].first_sample = runs[i - 1].first_sample + runs[i - 1].sample_count;
    bool is_sorted = true;
    for (size_t i = 0; i < samples->count; i++) {
        places[i] += (uint32_t)runs[run_of_period[pl_query_period_of(side->profile, periods, i)]].first_sample;
        is_sorted &= places[i] == i;
    }
    if (is_sorted)
        return;
    move_rows(samples->time_ns, sizeof(*samples->time_ns), places, samples->count);
    move_rows(samples->thread, sizeof(*samples->thread), places, samples->count);
    move_rows(samples->stack, sizeof(*samples->stack), places, samples->count);
    move_rows(samples->labels, sizeof(*samples->labels), places, samples->count);
    move_rows(samples->end, sizeof(*samples->end), places, samples->count);
    for (size_t i = 0; i < side->profile->metrics.count; i++)
        move_rows(side->profile->metrics.items[i].values, sizeof(int64_t), places, samples->count);
}

/* Again whenever the side's tables have grown. Its metrics stay where they are. */
static void make_view(const struct pl_profile *whole, struct run *run)
{
    struct pl_metric *metrics = run->view.metrics.items;
    run->view = *whole;
    run->view.metrics.items = metrics ? metrics : pl_alloc(whole->metrics.count, sizeof(*metrics));
    memcpy(run->view.metrics.items, whole->metrics.items, whole->metrics.count * sizeof(*metrics));
    size_t first = run->first_sample, count = run->sample_count;
    const struct pl_samples *all = &whole->samples;
    run->view.samples = (struct pl_samples){0};
    if (!count)
        return;
    run->view.samples = (struct pl_samples){
        count,           count, all->time_ns + first, all->thread + first, all->stack + first, all->labels + first,
        all->end + first};
    for (size_t i = 0; i < whole->metrics.count; i++)
        run->view.metrics.items[i].values += first;
}

static struct pl_error *plan_side(const struct pl_query *query, const char *what, struct side *side)
{
    PL_TRY(pl_query_extent(query, &side->selection, what, &side->extent));
    pl_query_describe(&side->description, side->selection.tags, &side->extent);
    side->selection.since_unix_ns = side->extent.since_unix_ns;
    side->selection.until_unix_ns = side->extent.until_unix_ns;
    return choose_step(query, &side->extent, &side->selection);
}

struct loading {
    struct pl_query query;
    struct side *side;
    struct pl_error *error;
};

static void load_side(void *self)
{
    struct loading *loading = self;
    struct side *side = loading->side;
    PL_AUTO_PERIODS periods = {0};
    loading->error = pl_query_load(&loading->query, &side->selection, &side->profile, &side->metric, &periods);
    if (!loading->error)
        sort_into_runs(side, &periods);
}

/* A server is asked one thing at a time, as it already uses all of its cores for each. */
static struct pl_error *load_sides(const struct pl_query *query, struct side *sides)
{
    struct loading new = {*query, &sides[PL_SIDE_NEW]}, base = {*query, &sides[PL_SIDE_BASE]};
    if (query->store.type->is_embedded) {
        PL_TRY(pl_query_open_store(query->arguments, &base.query.store));
        pl_run_both((struct pl_work){load_side, &new}, (struct pl_work){load_side, &base});
        pl_store_close(&base.query.store);
    } else {
        load_side(&new);
        PL_TRY(new.error);
        load_side(&base);
    }
    if (!new.error)
        return base.error;
    pl_error_free(base.error);
    return new.error;
}

static struct pl_error *gather_runs(const struct pl_query *query, struct comparison *comparison)
{
    struct side *sides = comparison->sides;
    struct pl_diff_run wholes[] = {{sides[0].profile, sides[0].metric}, {sides[1].profile, sides[1].metric}};
    PL_TRY(pl_diff_runs_agree(&(struct pl_diff_runs){wholes, {1, 1}}, pl_arguments_text(query->arguments, "metric")));
    const char *metric = pl_profile_text(wholes->profile, wholes->metric->name);
    struct pl_diff_runs *runs = &comparison->runs;
    struct pl_diff_run *next = runs->items = pl_alloc(sides[0].runs.count + sides[1].runs.count, sizeof(*next));
    runs->scale = pl_metric_is_level(metric) ? PL_SCALE_FLUSH : PL_SCALE_SECOND;
    for (size_t side = 0; side < PL_SIDES; side++) {
        runs->descriptions[side] = pl_buffer_text(&sides[side].description);
        for (size_t i = 0; i < sides[side].runs.count; i++) {
            struct run *run = &sides[side].runs.items[i];
            if (runs->scale == PL_SCALE_FLUSH && !run->sums.level_flushes)
                continue;
            make_view(sides[side].profile, run);
            *next++ = (struct pl_diff_run){&run->view, pl_profile_find_metric(&run->view, metric),
                                           pl_query_divisor(&run->sums, metric)};
            runs->counts[side]++;
        }
        if (!runs->counts[side])
            return pl_error_new(PL_ERR_UNSUPPORTED, "the store doesn't say how many flushes have \"%s\"", metric);
    }
    return NULL;
}

struct run_range {
    struct pl_diff_run *first, *end;
};

static void rank_runs(void *self)
{
    const struct run_range *range = self;
    for (struct pl_diff_run *run = range->first; run < range->end; run++)
        run->ranking = pl_diff_run_rank(run);
}

static void rank_sides(const struct pl_diff_runs *runs)
{
    struct run_range base = {runs->items, runs->items + runs->counts[PL_SIDE_BASE]};
    struct run_range new = {base.end, base.end + runs->counts[PL_SIDE_NEW]};
    pl_run_both((struct pl_work){rank_runs, &base}, (struct pl_work){rank_runs, &new});
}

static void add_reason_frames(void *self)
{
    struct comparison *comparison = self;
    for (struct side *side = comparison->sides; side < comparison->sides + PL_SIDES; side++) {
        pl_waits_add_reason_frames(side->profile);
        for (size_t i = 0; i < side->runs.count; i++)
            make_view(side->profile, &side->runs.items[i]);
    }
}

/* Of the flushes that have `metric`, or of all if it is NULL. */
static struct pl_error *gather(const struct pl_query *query, const char *metric, struct comparison *comparison)
{
    struct side *sides = comparison->sides;
    PL_TRY(choose_sides(query, comparison));
    sides[PL_SIDE_BASE].selection.metric = sides[PL_SIDE_NEW].selection.metric = metric;
    PL_TRY(plan_side(query, "flushes", &sides[PL_SIDE_NEW]));
    PL_TRY(plan_side(query, "flushes for the base", &sides[PL_SIDE_BASE]));
    PL_TRY(load_sides(query, sides));
    return gather_runs(query, comparison);
}

struct pl_error *pl_query_diff(const struct pl_query *query, int *status)
{
    struct pl_diff_request request;
    PL_TRY(pl_diff_request_read(query->arguments, &request));
    __attribute__((cleanup(comparison_fini))) struct comparison comparison = {0};
    PL_TRY(gather(query, NULL, &comparison));
    const struct pl_diff_run *first = comparison.runs.items;
    PL_AUTO_FREE char *metric = pl_strdup(pl_profile_text(first->profile, first->metric->name));
    bool is_partial = false;
    for (const struct side *side = comparison.sides; side < comparison.sides + PL_SIDES; side++)
        PL_TRY(pl_query_check_metric(query, side->selection.tags, &side->extent, metric, &is_partial));
    if (is_partial) {
        comparison_fini(&comparison);
        comparison = (struct comparison){0};
        PL_TRY(gather(query, metric, &comparison));
    }
    rank_sides(&comparison.runs);
    return pl_diff_request_answer(&request, &comparison.runs, add_reason_frames, &comparison, status);
}
