/* Whatever a reader accepts, every report must cope with. */
#pragma once

#include "analysis/estimate.h"
#include "analysis/filter.h"
#include "analysis/idle.h"
#include "fuzz.h"
#include "report/explain.h"
#include "report/flame_html.h"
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
    PL_AUTO(pl_waits) waits = pl_waits_build(profile, origins, metric);
    pl_waits_text(out, profile, waits, 3);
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
    pl_flame_html(&out, profile, metric, "title");
    for (enum pl_rank_by by = PL_BY_FUNCTION; by <= PL_BY_PROCESS; by++) {
        PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, by, PL_SORT_SELF);
        pl_top_text(&out, profile, ranking, &(struct pl_top_style){.rows = 3, .width = 60});
        pl_top_json(&out, profile, ranking, &(struct pl_top_style){.rows = 3});
    }
}
