#include "report/flame_html.h"

#include "analysis/estimate.h"
#include "analysis/metric.h"
#include "report/info.h"
#include "report/page/samples.h"

static void add_about(struct pl_page *page, const struct pl_flame_page *content)
{
    const struct pl_profile *profile = content->profile;
    PL_AUTO_BUFFER text = {0};
    struct pl_summary summary = pl_summary_of(profile);
    pl_info_headline(&text, &summary, &profile->run);
    pl_json_string(&page->json, "headline", pl_buffer_bytes(&text));

    text.size = 0;
    if (pl_estimate_was_made(profile))
        pl_buffer_add_text(&text, PL_PAGE_ESTIMATED);
    if (profile->run.filtered && content->metric->unfiltered_total)
        pl_buffer_printf(&text, "Filters kept %.1f%% of the profile, and shares are of that part.\n",
                         100.0 * (double)pl_metric_total(profile, content->metric) /
                             (double)content->metric->unfiltered_total);
    pl_page_add_lines(page, "cautions", pl_buffer_bytes(&text));
    pl_json_int(&page->json, "metric", content->metric - profile->metrics.items);
}

static void add_findings(struct pl_page *page, const struct pl_explanation *explanation,
                         const struct pl_page_calls *calls)
{
    const struct pl_profile *profile = explanation->profile;
    struct pl_json *json = &page->json;
    PL_AUTO_BUFFER text = {0};
    pl_json_open(json, "diagnosis", '{');
    pl_explain_opening(&text, explanation);
    pl_page_add_lines(page, "opening", pl_buffer_bytes(&text));
    pl_json_int(json, "metric", explanation->verdict->metric - profile->metrics.items);
    pl_json_open(json, "findings", '[');
    for (size_t i = 0; i < explanation->findings->list.count; i++) {
        const struct pl_finding *finding = &explanation->findings->list.items[i];
        text.size = 0;
        pl_explain_finding(&text, explanation, finding);
        pl_json_open(json, NULL, '{');
        pl_page_add_lines(page, "words", pl_buffer_bytes(&text));
        pl_json_int(json, "func", pl_page_calls_find(calls, finding->function));
        pl_json_int(json, "own", pl_page_calls_find(calls, profile->sites.items[finding->own_site].function));
        pl_json_int(json, "metric", finding->metric - profile->metrics.items);
        pl_json_int(json, "cost", finding->cost);
        pl_json_bool(json, "scattered", finding->is_scattered);
        pl_json_close(json, '}');
    }
    pl_json_close(json, ']');
    pl_json_close(json, '}');
}

void pl_flame_html(struct pl_buffer *out, const struct pl_flame_page *content)
{
    struct pl_page page = pl_page_begin(out, content->title);
    add_about(&page, content);
    pl_page_add_legend(&page, pl_frame_swatches, PL_FRAME_KINDS);
    PL_AUTO(pl_page_calls) calls = pl_page_calls_add(&page, content->profile, content->origins);
    pl_page_add_samples(&page, content->profile, calls);
    if (content->explanation)
        add_findings(&page, content->explanation, calls);
    if (content->excerpts)
        pl_page_add_excerpts(&page, content->excerpts);
    pl_page_end(&page);
}
