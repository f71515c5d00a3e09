/* The whole cost, or one function's, period by period. */
#include <math.h>

#include "analysis/pattern.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/query.h"
#include "cli/query_time.h"
#include "cli/result.h"
#include "codec/json_writer.h"
#include "model/amount.h"
#include "report/columns.h"
#include "report/short_name.h"
#include "store/function_tally.h"
#include "store/record.h"

enum {
    MOST_ROWS = 36,
    BAR_WIDTH = 24,
    NAME_WIDTH = 70,
    NAMES_IN_ADVICE = 6,
    PERIODS_BESIDE_A_SHIFT = 2,
};

/* A shift is worth a mention if it is this much of the cost, and explains this much of its variance. */
#define NOTABLE_SHIFT 0.05
#define EXPLAINED_BY_SHIFT 0.5

struct chart {
    const struct pl_query *query;
    struct pl_query_extent extent;
    struct pl_selection selection;
    const char *function;       /* NULL for the whole. */
    struct pl_profile *profile; /* It has the metric, and the function's name. */
    const struct pl_metric *metric;
    pl_periods periods;
};

static void chart_fini(struct chart *chart)
{
    pl_profile_free(chart->profile);
    free(chart->periods.items);
}

static const char *metric_of(const struct chart *chart)
{
    return pl_profile_text(chart->profile, chart->metric->name);
}

static uint64_t round_step(const struct pl_query_extent *extent)
{
    static const uint64_t seconds[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                       600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    uint64_t least_ns = PL_MAX((extent->until_unix_ns - extent->since_unix_ns) / MOST_ROWS,
                               extent->recorded_ns / PL_MAX(extent->flushes, UINT64_C(1)) / 10 * 9);
    for (size_t i = 0; i < PL_COUNT(seconds); i++) {
        if (seconds[i] * PL_SECOND >= least_ns)
            return seconds[i] * PL_SECOND;
    }
    const uint64_t day_ns = 86400 * PL_SECOND;
    return (least_ns / day_ns + 1) * day_ns;
}

static bool has_function(const struct pl_profile *profile, const char *name)
{
    for (size_t i = 1; i < profile->functions.count; i++) {
        if (!strcmp(pl_profile_text(profile, profile->functions.items[i].name), name))
            return true;
    }
    return false;
}

static bool has_runtime_frames(const struct pl_profile *profile)
{
    static const char *const runtimes[] = {PL_MODULE_PYTHON, PL_MODULE_JAVA, PL_MODULE_JAVASCRIPT, PL_MODULE_JIT};
    for (size_t i = 1; i < profile->modules.count; i++) {
        for (size_t j = 0; j < PL_COUNT(runtimes); j++) {
            if (!strcmp(pl_profile_text(profile, profile->modules.items[i].path), runtimes[j]))
                return true;
        }
    }
    return false;
}

static bool has_filters(const struct pl_arguments *arguments)
{
    return pl_arguments_text(arguments, "focus") || pl_arguments_text(arguments, "ignore") ||
           pl_arguments_text(arguments, "hide") || pl_arguments_text(arguments, "thread");
}

/* Loads the end of the selection, and tells whether it needs what a store can't do: to set idle time apart, or to give
 * an interpreter's frames to their callers. */
static bool end_needs_samples(struct chart *chart, uint64_t length_ns)
{
    struct pl_selection end = chart->selection;
    end.since_unix_ns = PL_MAX(end.since_unix_ns, pl_excess(end.until_unix_ns, length_ns));
    pl_profile_free(PL_MOVE(chart->profile));
    PL_AUTO(pl_error) doubt = pl_query_load(chart->query, &end, &chart->profile, &chart->metric, &chart->periods);
    return doubt || chart->metric->decimals || pl_profile_has_waits(chart->profile) ||
           (chart->function && has_runtime_frames(chart->profile));
}

/* The store sums by itself, where a look at the last period shows that this gives what `top` would. The last flush
 * alone usually shows if it doesn't. */
static struct pl_error *ask_store(struct chart *chart, bool *is_done)
{
    const struct pl_query *query = chart->query;
    *is_done = !end_needs_samples(chart, PL_MS) && !end_needs_samples(chart, chart->selection.step_ns) &&
               (!chart->function || has_function(chart->profile, chart->function));
    if (!*is_done)
        return NULL;
    chart->periods.count = 0;
    struct pl_selection measured = chart->selection;
    measured.metric = metric_of(chart);
    return query->store.type->costs(query->store.self, &measured, chart->function ? chart->function : "",
                                    measured.metric, &chart->periods);
}

static struct pl_error *find_name(const struct pl_profile *profile, const char *text, uint32_t *name)
{
    PL_AUTO_IDS functions = {0};
    PL_TRY(pl_pattern_find_functions(profile, text, &functions));
    PL_TABLE(uint32_t) names = {0};
    PL_AUTO_BUFFER some = {0};
    for (size_t i = 0; i < functions.count; i++) {
        *name = profile->functions.items[functions.items[i]].name;
        size_t known = names.count;
        if (PL_TABLE_INTERN(&names, *name) == known && known < NAMES_IN_ADVICE)
            pl_buffer_printf(&some, "%s%.200s", known ? ", " : "", pl_profile_text(profile, *name));
    }
    size_t count = names.count;
    PL_TABLE_FINI(&names);
    if (count == 1)
        return NULL;
    return pl_error_new(PL_ERR_UNSUPPORTED,
                        "\"%s\" matches %zu functions: %s%s; name one, or sum them with --chart --focus PATTERN", text,
                        count, pl_buffer_text(&some), count > NAMES_IN_ADVICE ? ", ..." : "");
}

static struct pl_error *sum_samples(struct chart *chart)
{
    pl_profile_free(PL_MOVE(chart->profile));
    struct pl_selection selection = chart->selection;
    PL_TRY(pl_query_load(chart->query, &selection, &chart->profile, &chart->metric, &chart->periods));
    const struct pl_profile *profile = chart->profile;
    struct pl_function_tally tally = {profile};
    if (chart->function) {
        PL_TRY(find_name(profile, chart->function, &tally.name));
        chart->function = pl_profile_text(profile, tally.name);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        pl_function_tally_add(&tally, profile->samples.stack[i], chart->metric->values[i],
                              &chart->periods.items[pl_query_period_of(profile, &chart->periods, i)]);
    free(tally.places.items);
    return NULL;
}

static int64_t shown_cost(const struct chart *chart, const struct pl_period *period)
{
    return chart->function ? period->inclusive : period->total;
}

static double rate_of(const struct chart *chart, const struct pl_period *period, int64_t cost)
{
    return (double)cost / pl_query_divisor(period, metric_of(chart));
}

struct shift {
    size_t at; /* The first period after it; 0 if there is none. */
    double before, after;
};

/* The one step that best fits the rates, each weighed by the time that it rests on. */
static struct shift find_shift(const struct chart *chart)
{
    const pl_periods *periods = &chart->periods;
    double weight = 0, sum = 0, squares = 0, weight_before = 0, sum_before = 0;
    for (const struct pl_period *period = periods->items; period < periods->items + periods->count; period++) {
        double cost = (double)shown_cost(chart, period), divisor = pl_query_divisor(period, metric_of(chart));
        weight += divisor;
        sum += cost;
        squares += cost * cost / divisor;
    }
    struct shift best = {0};
    double most = EXPLAINED_BY_SHIFT * (squares - sum * sum / weight);
    for (size_t at = 1; at + PERIODS_BESIDE_A_SHIFT <= periods->count; at++) {
        weight_before += pl_query_divisor(&periods->items[at - 1], metric_of(chart));
        sum_before += (double)shown_cost(chart, &periods->items[at - 1]);
        struct shift shift = {at, sum_before / weight_before, (sum - sum_before) / (weight - weight_before)};
        double explained = pow(shift.after - shift.before, 2) * weight_before * (weight - weight_before) / weight;
        if (at >= PERIODS_BESIDE_A_SHIFT && explained > most &&
            fabs(shift.after - shift.before) > NOTABLE_SHIFT * fabs(shift.before)) {
            most = explained;
            best = shift;
        }
    }
    return best;
}

static void add_rate(struct pl_buffer *out, const struct chart *chart, double rate, int width)
{
    PL_AUTO_BUFFER text = {0};
    double scaled = rate / pow(10, chart->metric->decimals);
    if (fabs(rate) >= 1e18 ||
        (fabs(scaled) < 100 && !strcmp(pl_profile_text(chart->profile, chart->metric->unit), PL_UNIT_COUNT)))
        pl_buffer_printf(&text, "%.3g", scaled);
    else
        pl_amount_add_readable(&text, chart->profile, chart->metric, llround(rate));
    size_t columns = pl_columns_width(pl_buffer_bytes(&text));
    pl_buffer_printf(out, "%*s%s", PL_MAX(width - (int)columns, 0), "", pl_buffer_text(&text));
}

static void add_bar(struct pl_buffer *out, double part)
{
    static const char *const ends[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    size_t eighths = part > 0 ? (size_t)PL_MAX(lround(8 * BAR_WIDTH * fmin(part, 1)), 1L) : 0;
    pl_buffer_add_text(out, eighths ? "  " : "");
    for (size_t i = 0; i < eighths / 8; i++)
        pl_buffer_add_text(out, "█");
    pl_buffer_printf(out, "%s\n", ends[eighths % 8]);
}

static void add_heading(struct pl_buffer *out, const struct chart *chart)
{
    const char *metric = metric_of(chart);
    pl_text_add_printable(out, pl_bytes_text(strcmp(metric, PL_METRIC_CPU) ? metric : "CPU time"));
    if (chart->function) {
        pl_buffer_add_text(out, " of ");
        pl_short_name_add(out, pl_bytes_text(chart->function), NAME_WIDTH);
    }
    pl_buffer_add_text(out, pl_metric_is_level(metric) ? ", the mean of a flush" : " for each second recorded");
    PL_AUTO_BUFFER rest = {0};
    pl_length_add(&rest, chart->selection.step_ns);
    pl_buffer_printf(out, ", in periods of %s.\n", pl_buffer_text(&rest));
    rest.size = 0;
    pl_query_describe(&rest, chart->selection.tags, &chart->extent);
    pl_text_add_printable(out, pl_buffer_bytes(&rest));
    pl_buffer_add_text(out, ".\n\n");
}

static void add_shift(struct pl_buffer *out, const struct chart *chart, const char *time_format)
{
    struct shift shift = find_shift(chart);
    if (!shift.at)
        return;
    uint64_t at_ns = chart->periods.items[shift.at].start_unix_ns;
    pl_buffer_printf(out, "\nThe clearest %s is near ", shift.after > shift.before ? "rise" : "fall");
    pl_moment_add(out, time_format, at_ns);
    pl_buffer_add_text(out, ", from ");
    add_rate(out, chart, shift.before, 0);
    pl_buffer_add_text(out, " to ");
    add_rate(out, chart, shift.after, 0);
    pl_buffer_add_text(out, ". To test it, and see which functions changed:\n  plateau query");
    const struct pl_arguments *arguments = chart->query->arguments;
    for (const struct pl_word *word = arguments->words.items; word < arguments->words.items + arguments->words.count;
         word++) {
        const char *name = word->option->name;
        if (!strcmp(name, "since") || !strcmp(name, "step") || !strcmp(name, "chart") || !strcmp(name, "function"))
            continue;
        pl_buffer_printf(out, " --%s%s", name, word->option->argument ? " " : "");
        if (word->option->argument)
            pl_text_add_shell_word(out, pl_bytes_text(word->text));
    }
    pl_buffer_add_text(out, " --base-since ");
    pl_moment_add_iso(out, chart->selection.since_unix_ns);
    pl_buffer_add_text(out, " --since ");
    pl_moment_add_iso(out, at_ns);
    pl_buffer_add_byte(out, '\n');
}

static void add_text(struct pl_buffer *out, const struct chart *chart)
{
    enum {
        COLUMN = 11
    };
    const pl_periods *periods = &chart->periods;
    bool has_seconds =
        (chart->selection.step_ns % (60 * PL_SECOND) || chart->selection.since_unix_ns % (60 * PL_SECOND));
    const char *time_format = has_seconds ? "%a %F %T" : "%a %F %R";
    double highest = 0;
    for (size_t i = 0; i < periods->count; i++)
        highest = fmax(highest, rate_of(chart, &periods->items[i], shown_cost(chart, &periods->items[i])));
    add_heading(out, chart);
    pl_buffer_printf(out, "%-*s", (int)strlen("Tue 2025-03-14 09:30") + 3 * has_seconds, "from");
    if (chart->function)
        pl_buffer_printf(out, "%*s%*s%8s\n", COLUMN, "self", COLUMN, "total", "share");
    else
        pl_buffer_printf(out, "%*s\n", COLUMN, "total");
    /* Periods that are barely longer than a flush may hold none by chance. */
    uint64_t usual_gap_ns = chart->selection.step_ns + chart->extent.recorded_ns / chart->extent.flushes;
    for (const struct pl_period *period = periods->items; period < periods->items + periods->count; period++) {
        if (period > periods->items && period->start_unix_ns - period[-1].start_unix_ns > usual_gap_ns)
            pl_buffer_add_text(out, "(no flushes)\n");
        pl_moment_add(out, time_format, period->start_unix_ns);
        if (chart->function)
            add_rate(out, chart, rate_of(chart, period, period->self), COLUMN);
        double rate = rate_of(chart, period, shown_cost(chart, period));
        add_rate(out, chart, rate, COLUMN);
        if (chart->function)
            pl_buffer_printf(out, "%7.1f%%",
                             period->total ? 100 * (double)period->inclusive / (double)period->total : 0);
        add_bar(out, highest > 0 ? rate / highest : 0);
    }
    add_shift(out, chart, time_format);
}

static void add_json(struct pl_buffer *out, const struct chart *chart)
{
    struct pl_json json = {out};
    pl_json_open(&json, NULL, '{');
    if (chart->function)
        pl_json_text(&json, "function", chart->function);
    else
        pl_json_null(&json, "function");
    pl_json_text(&json, "metric", metric_of(chart));
    pl_json_string(&json, "unit", pl_profile_bytes(chart->profile, chart->metric->unit));
    pl_json_text(&json, "per", pl_metric_is_level(metric_of(chart)) ? "flush" : "second");
    pl_json_int(&json, "step_ns", (int64_t)chart->selection.step_ns);
    pl_json_open(&json, "periods", '[');
    for (size_t i = 0; i < chart->periods.count; i++) {
        const struct pl_period *period = &chart->periods.items[i];
        PL_AUTO_BUFFER start = {0};
        pl_moment_add_iso(&start, period->start_unix_ns);
        pl_json_open(&json, NULL, '{');
        pl_json_string(&json, "start", pl_buffer_bytes(&start));
        pl_json_int(&json, "start_unix_ns", (int64_t)period->start_unix_ns);
        pl_json_int(&json, "flushes", (int64_t)period->flushes);
        pl_json_int(&json, "recorded_ns", (int64_t)period->recorded_ns);
        pl_amount_add_exact(pl_json_raw(&json, "whole"), chart->metric, period->total);
        if (chart->function) {
            pl_amount_add_exact(pl_json_raw(&json, "self"), chart->metric, period->self);
            pl_amount_add_exact(pl_json_raw(&json, "total"), chart->metric, period->inclusive);
        }
        pl_json_double(&json, "rate",
                       rate_of(chart, period, shown_cost(chart, period)) / pow(10, chart->metric->decimals));
        pl_json_close(&json, '}');
    }
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}

/* Of the flushes that have `metric`, or of all if it is NULL. */
static struct pl_error *gather(struct chart *chart, const char *metric)
{
    const struct pl_query *query = chart->query;
    struct pl_selection *selection = &chart->selection;
    *selection = query->selection;
    selection->metric = metric;
    chart->function = pl_arguments_text(query->arguments, "function");
    pl_profile_free(PL_MOVE(chart->profile));
    PL_TRY(pl_query_extent(query, selection, "flushes", &chart->extent));
    selection->step_ns = selection->step_ns ? selection->step_ns : round_step(&chart->extent);
    selection->since_unix_ns =
        PL_MAX(selection->since_unix_ns, pl_moment_align(chart->extent.since_unix_ns, selection->step_ns));
    selection->until_unix_ns = chart->extent.until_unix_ns;
    bool is_done = false;
    if (!has_filters(query->arguments))
        PL_TRY(ask_store(chart, &is_done));
    return is_done ? NULL : sum_samples(chart);
}

struct pl_error *pl_query_chart(const struct pl_query *query)
{
    __attribute__((cleanup(chart_fini))) struct chart chart = {query};
    PL_TRY(gather(&chart, NULL));
    PL_AUTO_FREE char *metric = pl_strdup(metric_of(&chart));
    bool is_partial = false;
    PL_TRY(pl_query_check_metric(query, query->selection.tags, &chart.extent, metric, &is_partial));
    if (is_partial)
        PL_TRY(gather(&chart, metric));
    PL_AUTO_BUFFER text = {0};
    (pl_arguments_text(query->arguments, "json") ? add_json : add_text)(&text, &chart);
    return pl_result_print(&text);
}
