/* Whatever a reader accepts, every report must cope with. */
#pragma once

#include "analysis/estimate.h"
#include "analysis/filter.h"
#include "analysis/idle.h"
#include "fuzz.h"
#include "report/diff.h"
#include "report/explain.h"
#include "report/flame_html.h"
#include "report/graphviz.h"
#include "report/info.h"
#include "report/top.h"
#include "report/waits.h"

static inline void diagnose(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric)
{
    PL_AUTO(pl_origins) origins = NULL;
    PL_AUTO(pl_findings) findings = NULL;
    struct pl_verdict verdict = pl_verdict_of(profile, NULL, metric);
    if (pl_origins_find(profile, NULL, &origins) || pl_findings_build(profile, origins, &verdict, 3, &findings))
        abort();
    pl_explain_text(out, &(struct pl_explanation){profile, origins, &verdict, findings, ""});
    pl_explain_json(out, &(struct pl_explanation){profile, origins, &verdict, findings, ""});
    pl_flame_html(out, &(struct pl_flame_page){"", profile, metric, origins,
                                               &(struct pl_explanation){profile, origins, &verdict, findings, ""}});
    PL_AUTO(pl_waits) waits = pl_waits_build(profile, origins, metric);
    pl_waits_text(out, profile, waits, 3);
}

static inline void graph(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric)
{
    struct pl_scale scale = pl_scale_of(profile, metric);
    struct pl_graph_style style = {.rows = 3, .width = 60};
    PL_AUTO(pl_call_graph) calls = pl_call_graph_build(profile, metric);
    pl_graph_text(out, &scale, calls, &style);
    pl_graph_json(out, &scale, calls, &style);
    pl_graphviz_write(out, &scale, calls, &style, 1);
    struct pl_outline_request request = {.bottom_up = profile->functions.count % 2, .depth = 8, .rows = 20};
    PL_AUTO(pl_outline) outline = pl_outline_build(profile, metric, &request);
    pl_outline_text(out, &scale, outline, &style);
    pl_outline_json(out, &scale, outline);
}

/* The new side is the same profile, with its metric's values in the opposite order. */
static inline void compare(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric)
{
    size_t count = profile->samples.count;
    PL_AUTO_FREE int64_t *values = pl_alloc(count, sizeof(*values));
    for (size_t i = 0; i < count; i++)
        values[i] = metric->values[count - 1 - i];
    struct pl_metric turned = *metric;
    turned.values = profile->edges.count ? metric->values : values; /* Edges must keep to their samples. */
    struct pl_diff_runs runs = {(struct pl_diff_run[]){{profile, metric}, {profile, &turned}}, {1, 1}};
    PL_AUTO(pl_diff) diff = pl_diff_build(&runs, profile->sites.count % 2 ? PL_BASIS_SHARE : PL_BASIS_ABSOLUTE);
    pl_diff_apply_gate(diff, 0.05);
    struct pl_diff_style style = {.rows = 3, .width = 60};
    pl_diff_text(out, diff, &style);
    pl_diff_markdown(out, diff, &style);
    pl_diff_json(out, diff, &style);
}

static inline void report_on(struct pl_profile *profile)
{
    PL_AUTO_BUFFER out = {0};
    if (profile->edges.count % 2)
        pl_estimate_stacks(profile);
    pl_error_free(pl_idle_set_apart(profile, false));
    if (profile->samples.count % 4 == 3)
        pl_error_free(pl_filter_apply(&(struct pl_filter){.since_ns = 1000, .fold_recursion = true}, profile));
    pl_info_text(&out, profile);
    pl_info_json(&out, profile);
    if (!profile->metrics.count)
        return;
    const struct pl_metric *metric = &profile->metrics.items[profile->metrics.count - 1];
    if (profile->samples.count % 8 == 1) /* Compiling its rules is slow here. */
        diagnose(&out, profile, metric);
    graph(&out, profile, metric);
    compare(&out, profile, metric);
    PL_AUTO_FREE uint8_t *no_origins = pl_alloc(profile->functions.count, 1);
    pl_flame_html(&out, &(struct pl_flame_page){"title", profile, metric, &(struct pl_origins){no_origins}});
    for (enum pl_rank_by by = PL_BY_FUNCTION; by <= PL_BY_PROCESS; by++) {
        PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, by, PL_SORT_SELF);
        pl_top_text(&out, profile, ranking, &(struct pl_top_style){.rows = 3, .width = 60});
        pl_top_json(&out, profile, ranking, &(struct pl_top_style){.rows = 3});
    }
}
