#include "report/explain.h"

#include <ctype.h>
#include <inttypes.h>

#include "analysis/estimate.h"
#include "analysis/metric.h"
#include "base/text.h"
#include "model/amount.h"
#include "report/cost.h"
#include "report/explain_heap.h"
#include "report/info.h"
#include "report/place.h"
#include "report/short_name.h"

#define FLAT_BELOW 0.05
#define NOTABLE_SHARE 0.1
#define WHOLE_PERCENT 99.5
#define INDENT "   "
enum {
    CALLERS_SHOWN = 5,
    NAME_WIDTH = 60,
    ADVISED_SAMPLES = 1000
};

static const char *const verdict_keys[] = {
    [PL_VERDICT_CPU_BOUND] = "cpu-bound",
    [PL_VERDICT_WAITING] = "waiting",
    [PL_VERDICT_MIXED] = "mixed",
    [PL_VERDICT_TOO_FEW_SAMPLES] = "too-few-samples",
    [PL_VERDICT_CHURN] = "churn",
    [PL_VERDICT_GROWTH] = "growth",
    [PL_VERDICT_CHURN_AND_GROWTH] = "churn-and-growth",
};

static struct pl_scale scale_of(const struct pl_explanation *explanation, const struct pl_finding *finding)
{
    return (struct pl_scale){explanation->profile, finding->metric, finding->total, finding->draws};
}

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void add_function(struct pl_buffer *out, const struct pl_profile *profile, uint32_t function)
{
    pl_short_name_add(out, pl_profile_bytes(profile, profile->functions.items[function].name), NAME_WIDTH);
}

static uint32_t own_function(const struct pl_profile *profile, const struct pl_finding *finding)
{
    return profile->sites.items[finding->own_site].function;
}

static bool is_crowded(const struct pl_verdict *verdict)
{
    return verdict->runnable > NOTABLE_SHARE && verdict->ignores[PL_ROLE_QUEUE];
}

static bool is_time(const struct pl_profile *profile, const struct pl_metric *metric)
{
    return !strcmp(pl_profile_text(profile, metric->unit), PL_UNIT_NANOSECONDS);
}

/* Whether the shares are of time, so that running and waiting bear on them. */
static bool is_about_time(const struct pl_explanation *explanation)
{
    const struct pl_metric *metric = explanation->verdict->metric;
    return is_time(explanation->profile, metric) ||
           metric == pl_profile_find_metric(explanation->profile, PL_METRIC_SAMPLES);
}

/* Of a recording that was made with --event; or NULL. */
static const struct pl_metric *event_of(const struct pl_profile *profile)
{
    const struct pl_metric *metrics = profile->metrics.items;
    return profile->run.engine && profile->metrics.count == 2 &&
                   pl_profile_find_metric(profile, PL_METRIC_SAMPLES) == metrics && !is_time(profile, &metrics[1])
               ? &metrics[1]
               : NULL;
}

static void add_verdict(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    static const char *const openings[] = {
        [PL_VERDICT_CPU_BOUND] = "It is mostly running",
        [PL_VERDICT_WAITING] = "It is mostly waiting",
        [PL_VERDICT_MIXED] = "It both runs and waits",
    };
    const struct pl_verdict *verdict = explanation->verdict;
    if (verdict->is_heap) {
        pl_explain_heap_verdict(out, explanation);
    } else if (verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES) {
        pl_buffer_printf(out, "There are too few samples to trust (%.0f). ", verdict->draws);
        if (event_of(explanation->profile) && !explanation->profile->run.rate_hz) {
            pl_buffer_add_text(out, "Record with a smaller --period instead.");
            return;
        }
        if (!verdict->advised_ns) {
            pl_buffer_add_text(out, "Take about 1,000 instead.");
            return;
        }
        pl_buffer_add_text(out, "Record about ");
        pl_amount_add_duration(out, (int64_t)verdict->advised_ns);
        pl_buffer_add_text(out, " of work instead.");
    } else if (verdict->running < 0 || !is_about_time(explanation)) {
        if (is_about_time(explanation))
            pl_buffer_add_text(out, "The profile doesn't tell running from waiting. ");
        pl_buffer_add_text(out, "Shares are of its ");
        pl_text_add_printable(out, pl_profile_bytes(explanation->profile, verdict->metric->name));
        pl_buffer_add_byte(out, '.');
    } else {
        pl_buffer_printf(out, "%s: %.0f%% of its time is on a CPU%s.", openings[verdict->kind], 100 * verdict->running,
                         is_crowded(verdict) ? ", leaving aside the queue for one" : "");
    }
}

/* The code that has the cost, up to where the user's line is named. */
static void add_culprit(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_finding *finding)
{
    double in_function = percent(finding->function_cost, finding->cost);
    if (finding->cause && !finding->is_scattered && in_function < WHOLE_PERCENT)
        pl_buffer_printf(out, ", %.0f%% of it in ", in_function);
    else if (finding->cause && !finding->is_scattered)
        pl_buffer_add_text(out, ", in ");
    if (!finding->cause || !finding->is_scattered)
        add_function(out, profile, finding->function);

    if (!finding->own_site)
        pl_buffer_add_text(out, ", with none of your code on the stack");
    else if (finding->is_scattered)
        pl_buffer_printf(out, ", under %zu of your functions, the most under ", finding->callers.count);
    else
        pl_buffer_add_text(out, ", called from ");
}

static void add_finding_line(struct pl_buffer *out, const struct pl_explanation *explanation,
                             const struct pl_finding *finding)
{
    const struct pl_profile *profile = explanation->profile;
    struct pl_scale scale = scale_of(explanation, finding);
    pl_buffer_printf(out, "%.0f%%", 100 * pl_scale_share(&scale, finding->cost));
    if (scale.metric->sampled)
        pl_buffer_printf(out, " ±%.0f", PL_MAX(100 * pl_scale_margin(&scale, finding->cost), 1));

    bool is_own = finding->function == own_function(profile, finding) && !finding->is_scattered;
    if (explanation->verdict->is_heap)
        pl_buffer_printf(out, " of %s come from ", pl_explain_heap_words(profile, finding->metric));
    else if (finding->cause)
        pl_buffer_printf(out, " goes to %s%s", finding->cause->doing, is_own ? " in " : "");
    else
        pl_buffer_add_text(out, " is in ");
    if (!is_own)
        add_culprit(out, profile, finding);
    if (finding->own_site)
        pl_place_add_site(out, profile, finding->own_site);
}

static void add_callers(struct pl_buffer *out, const struct pl_explanation *explanation,
                        const struct pl_finding *finding)
{
    const pl_parts *callers = &finding->callers;
    for (size_t i = 0; finding->is_scattered && i < callers->count && i < CALLERS_SHOWN; i++) {
        pl_buffer_printf(out, INDENT "%3.0f%% ", percent(callers->items[i].cost, finding->total));
        pl_place_add_site(out, explanation->profile, callers->items[i].site);
        pl_buffer_add_byte(out, '\n');
    }
    if (finding->is_scattered || !callers->count)
        return;
    pl_buffer_add_text(out, INDENT "That is reached from ");
    for (size_t i = 0;
         i < callers->count && i < 2 && (!i || percent(callers->items[i].cost, finding->cost) >= 100 * NOTABLE_SHARE);
         i++) {
        pl_buffer_add_text(out, i ? " and " : "");
        pl_place_add_site(out, explanation->profile, callers->items[i].site);
        if (percent(callers->items[i].cost, finding->cost) < WHOLE_PERCENT)
            pl_buffer_printf(out, " for %.0f%%", percent(callers->items[i].cost, finding->cost));
    }
    pl_buffer_add_text(out, ".\n");
}

static bool dominates_caller(const struct pl_finding *finding)
{
    return finding->cause && finding->cause->is_set_up && !finding->is_scattered && finding->own_site &&
           finding->cost >= finding->own_total / 2;
}

static void add_evidence(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_finding *finding)
{
    if (dominates_caller(finding)) {
        pl_buffer_printf(out, INDENT "This set-up is %.0f%% of all that ", percent(finding->cost, finding->own_total));
        add_function(out, profile, own_function(profile, finding));
        pl_buffer_add_text(out, " does.\n");
    }
    if (finding->recursion_depth)
        pl_buffer_printf(out,
                         INDENT "It recurses on that line, about %u deep. If arguments repeat, remember the results.\n",
                         finding->recursion_depth);
    if (finding->holder) {
        pl_buffer_add_text(out, INDENT "The lock was mostly held by thread \"");
        pl_text_add_printable(out, pl_profile_bytes(profile, finding->holder));
        pl_buffer_add_text(out, "\".\n");
    }
    if (finding->holding.site) {
        pl_buffer_printf(out, INDENT "For %.0f%% of the time, its holder was in ",
                         percent(finding->holding.cost, finding->held_total));
        pl_place_add_site(out, profile, finding->holding.site);
        pl_buffer_add_text(out, ".\n");
    }
    if (finding->cause && finding->cause->advice)
        pl_buffer_printf(out, INDENT "%s\n", finding->cause->advice);
}

static void add_gain(struct pl_buffer *out, const struct pl_explanation *explanation, const struct pl_finding *finding)
{
    struct pl_scale scale = scale_of(explanation, finding);
    pl_buffer_add_text(out, INDENT "A fix can save at most ");
    pl_amount_add_readable(out, scale.profile, scale.metric, finding->cost);
    pl_buffer_add_text(out, " of ");
    pl_amount_add_readable(out, scale.profile, scale.metric, scale.total);
    double rest = 1 - pl_scale_share(&scale, finding->cost);
    const struct pl_run *run = &scale.profile->run;
    if (is_time(scale.profile, scale.metric) && run->duration_ns &&
        (double)scale.total > (1 + NOTABLE_SHARE) * (double)run->duration_ns)
        pl_buffer_add_text(out, ", summed over threads"); /* How much sooner the program would end doesn't follow. */
    else if (rest > 2 * pl_scale_margin(&scale, finding->cost) && rest > 0.001)
        pl_buffer_printf(out, ", a factor of %.*f", rest > 0.5 ? 2 : rest > 0.1, 1 / rest);
    pl_buffer_add_text(out, ".\n");
}

static bool is_flat(const struct pl_explanation *explanation)
{
    const struct pl_findings *findings = explanation->findings;
    return findings->list.count &&
           (double)findings->list.items[0].cost < FLAT_BELOW * (double)findings->list.items[0].total;
}

static bool lacks_waits(const struct pl_explanation *explanation)
{
    return explanation->verdict->kind == PL_VERDICT_WAITING && !pl_profile_has_waits(explanation->profile);
}

static void add_denser_sampling(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_profile *profile = explanation->profile;
    const struct pl_metric *event = event_of(profile);
    if (explanation->verdict->is_heap) {
        pl_buffer_add_text(out, " --mode heap");
        pl_explain_heap_options(out, explanation);
        return;
    }
    if (event) {
        pl_buffer_add_text(out, " --event ");
        pl_text_add_shell_word(out, pl_profile_bytes(profile, event->name));
    }
    if (event && !profile->run.rate_hz) /* An even period would keep step with more loops. */
        pl_buffer_printf(out, " --period %" PRId64, pl_metric_total(profile, event) / ADVISED_SAMPLES | 1);
    else if (!lacks_waits(explanation) && strcmp(pl_profile_text(profile, profile->run.engine), "signal") != 0)
        pl_buffer_add_text(out, " -F 9973");
}

static void add_next_command(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_profile *profile = explanation->profile;
    const struct pl_finding *first = explanation->findings->list.count ? explanation->findings->list.items : NULL;
    bool is_heap = explanation->verdict->is_heap;
    if (explanation->verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES || lacks_waits(explanation)) {
        pl_buffer_add_text(out, "plateau record");
        add_denser_sampling(out, explanation);
        pl_buffer_add_text(out, " -- ");
        pl_text_add_printable(out, profile->run.command && profile->run.whole
                                       ? pl_profile_bytes(profile, profile->run.command)
                                       : PL_LITERAL("COMMAND"));
        return;
    }
    if (first && first->cause && !first->cause->pattern) {
        pl_buffer_add_text(out, "plateau waits");
    } else if (!first || is_flat(explanation)) {
        pl_buffer_add_text(out, "plateau top --sort total");
    } else {
        bool has_line = !first->is_scattered && profile->sites.items[first->own_site].line;
        pl_buffer_add_text(out, has_line ? "plateau list " : "plateau graph --function ");
        uint32_t function = has_line ? own_function(profile, first) : first->function;
        pl_text_add_shell_word(out, pl_profile_bytes(profile, profile->functions.items[function].name));
    }
    if (is_heap)
        pl_explain_heap_options(out, explanation);
    pl_buffer_add_text(out, explanation->files);
}

static void add_cautions(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_profile *profile = explanation->profile;
    const struct pl_finding *first = explanation->findings->list.count ? explanation->findings->list.items : NULL;
    struct pl_summary summary = pl_summary_of(profile);
    if (explanation->verdict->is_heap)
        pl_explain_heap_totals(out, explanation);
    if (lacks_waits(explanation))
        pl_buffer_add_text(out, "This profile holds only the running part, so what follows is not the main cause.\n");
    if (is_crowded(explanation->verdict) && is_about_time(explanation))
        pl_buffer_printf(out, "For %.0f%% of the time that they wanted a CPU, its threads had to wait for one.\n",
                         100 * explanation->verdict->runnable);
    if (percent(summary.truncated, summary.samples) > 100 * NOTABLE_SHARE)
        pl_buffer_printf(out, "%.0f%% of stacks are truncated, so callers may be missing; `plateau info` says why.\n",
                         percent(summary.truncated, summary.samples));
    if (pl_estimate_was_made(profile))
        pl_buffer_add_text(out, "The profile holds calls but no stacks, so each caller's share is an estimate.\n");
    if (is_flat(explanation))
        pl_buffer_add_text(out, "No one place stands out: the cost is spread thin.\n");
    if (first && first->own_site && !profile->sites.items[first->own_site].line && profile->run.engine)
        pl_buffer_add_text(out, "Build with -g to get lines.\n");
    if (first && !first->own_site)
        pl_buffer_add_text(out, "If some of this code is yours, name it with --own PATTERN.\n");
}

void pl_explain_opening(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    struct pl_summary summary = pl_summary_of(explanation->profile);
    add_verdict(out, explanation);
    pl_buffer_add_byte(out, '\n');
    size_t start = out->size;
    pl_info_headline(out, &summary, &explanation->profile->run);
    out->data[start] = (uint8_t)toupper(out->data[start]);
    pl_buffer_add_text(out, ".\n");
    add_cautions(out, explanation);
}

void pl_explain_finding(struct pl_buffer *out, const struct pl_explanation *explanation,
                        const struct pl_finding *finding)
{
    add_finding_line(out, explanation, finding);
    pl_buffer_add_text(out, ".\n");
    add_callers(out, explanation, finding);
    if (explanation->verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES)
        return;
    if (explanation->verdict->is_heap) {
        pl_explain_heap_evidence(out, explanation, finding);
        return;
    }
    add_evidence(out, explanation->profile, finding);
    add_gain(out, explanation, finding);
}

void pl_explain_text(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    pl_explain_opening(out, explanation);
    for (size_t i = 0; i < explanation->findings->list.count; i++) {
        pl_buffer_printf(out, "\n%zu. ", i + 1);
        pl_explain_finding(out, explanation, &explanation->findings->list.items[i]);
    }
    pl_buffer_add_text(out, "\nNext: ");
    add_next_command(out, explanation);
    pl_buffer_add_byte(out, '\n');
}

void pl_explain_brief(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    add_verdict(out, explanation);
    pl_buffer_add_byte(out, '\n');
    if (explanation->verdict->kind == PL_VERDICT_TOO_FEW_SAMPLES || !explanation->findings->list.count)
        return;
    const struct pl_findings *findings = explanation->findings;
    bool is_told[2] = {0}; /* Of growth, and of churn. */
    for (const struct pl_finding *at = findings->list.items; at < findings->list.items + findings->list.count; at++) {
        if (is_told[at->is_churn])
            continue;
        is_told[at->is_churn] = true;
        add_finding_line(out, explanation, at);
        pl_buffer_add_text(out, ".\n");
    }
    pl_buffer_printf(out, "Next: `plateau explain%s`, `plateau top%s` or `plateau flame%s`\n", explanation->files,
                     explanation->files, explanation->files);
}

static const char *cause_key(const struct pl_explanation *explanation, const struct pl_finding *finding)
{
    if (explanation->verdict->is_heap)
        return finding->is_churn ? "churn" : "growth";
    return finding->cause ? finding->cause->key : finding->recursion_depth ? "recursion" : "code";
}

static void finding_json(struct pl_json *json, const struct pl_explanation *explanation,
                         const struct pl_finding *finding)
{
    const struct pl_profile *profile = explanation->profile;
    struct pl_scale scale = scale_of(explanation, finding);
    pl_json_open(json, NULL, '{');
    pl_json_string(json, "function", pl_profile_bytes(profile, profile->functions.items[finding->function].name));
    pl_json_double(json, "share", pl_scale_share(&scale, finding->cost));
    pl_json_double(json, "function_share", pl_scale_share(&scale, finding->function_cost));
    pl_cost_json(json, "cost", &scale, finding->cost);
    pl_place_json_site(json, "own_caller", profile, finding->own_site);
    pl_json_text(json, "cause", cause_key(explanation, finding));
    pl_json_string(json, "metric", pl_profile_bytes(profile, finding->metric->name));
    if (explanation->verdict->is_heap)
        pl_explain_heap_json(json, &finding->heap);
    pl_json_bool(json, "scattered", finding->is_scattered);
    pl_json_bool(json, "dominates_caller", dominates_caller(finding));
    pl_place_json_site(json, "holder", profile, finding->holding.site);
    pl_json_open(json, "callers", '[');
    for (size_t i = 0; i < finding->callers.count; i++) {
        pl_json_open(json, NULL, '{');
        pl_place_json_fields(json, profile, finding->callers.items[i].site);
        pl_json_double(json, "share", pl_scale_share(&scale, finding->callers.items[i].cost));
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

void pl_explain_json(struct pl_buffer *out, const struct pl_explanation *explanation)
{
    const struct pl_verdict *verdict = explanation->verdict;
    struct pl_json json = {.out = out};
    pl_json_open(&json, NULL, '{');
    pl_json_text(&json, "verdict", verdict_keys[verdict->kind]);
    if (verdict->running < 0)
        pl_json_null(&json, "running");
    else
        pl_json_double(&json, "running", verdict->running);
    pl_json_bool(&json, "estimated", pl_estimate_was_made(explanation->profile));
    pl_json_int(&json, "advised_duration_ns", (int64_t)verdict->advised_ns);
    pl_json_string(&json, "metric", pl_profile_bytes(explanation->profile, verdict->metric->name));
    pl_amount_add_exact(pl_json_raw(&json, "total"), verdict->metric, explanation->findings->total);
    if (verdict->is_heap)
        pl_explain_heap_json(&json, &verdict->heap.whole);
    pl_json_open(&json, "findings", '[');
    for (size_t i = 0; i < explanation->findings->list.count; i++)
        finding_json(&json, explanation, &explanation->findings->list.items[i]);
    pl_json_close(&json, ']');
    PL_AUTO_BUFFER next = {0};
    add_next_command(&next, explanation);
    pl_json_string(&json, "next", pl_buffer_bytes(&next));
    pl_json_close(&json, '}');
    pl_buffer_add_byte(out, '\n');
}
