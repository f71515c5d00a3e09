/* Whatever a reader accepts, every report must cope with. */
#pragma once

#include "fuzz.h"
#include "report/flame_html.h"
#include "report/info.h"
#include "report/top.h"

static inline void report_on(const struct pl_profile *profile)
{
    PL_AUTO_BUFFER out = {0};
    pl_info_text(&out, profile);
    pl_info_json(&out, profile);
    if (!profile->metrics.count)
        return;
    const struct pl_metric *metric = &profile->metrics.items[profile->metrics.count - 1];
    pl_flame_html(&out, profile, metric, "title");
    for (enum pl_rank_by by = PL_BY_FUNCTION; by <= PL_BY_PROCESS; by++) {
        PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, metric, by, PL_SORT_SELF);
        pl_top_text(&out, profile, ranking, &(struct pl_top_style){.rows = 3, .width = 60});
        pl_top_json(&out, profile, ranking, &(struct pl_top_style){.rows = 3});
    }
}
