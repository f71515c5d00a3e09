#include "report/cost.h"

#include <math.h>

#include "analysis/interval.h"
#include "analysis/metric.h"
#include "base/text.h"
#include "model/amount.h"
#include "report/info.h"
#include "report/waits.h"

enum {
    AMOUNT_WIDTH = 9,
    FEW_DRAWS = 100
};

struct pl_scale pl_scale_of(const struct pl_profile *profile, const struct pl_metric *metric)
{
    return (struct pl_scale){profile, metric, pl_metric_total(profile, metric), pl_metric_draws(profile, metric)};
}

double pl_scale_share(const struct pl_scale *scale, int64_t value)
{
    return scale->total ? (double)value / (double)scale->total : 0;
}

double pl_scale_margin(const struct pl_scale *scale, int64_t value)
{
    double share = pl_scale_share(scale, value);
    struct pl_interval interval = pl_interval_of_share(share, scale->draws);
    return scale->metric->sampled ? PL_MAX(interval.high - share, share - interval.low) : 0;
}

double pl_scale_kept(const struct pl_scale *scale)
{
    int64_t whole = scale->profile->run.filtered ? scale->metric->unfiltered_total : 0;
    return whole ? (double)scale->total / (double)whole : NAN;
}

bool pl_scale_is_vague(const struct pl_scale *scale)
{
    return scale->metric->sampled && scale->total && scale->draws < FEW_DRAWS;
}

/* No cost is wider than the total, and a space must be left. */
static int amount_width(const struct pl_scale *scale)
{
    PL_AUTO_BUFFER total = {0};
    pl_amount_add_readable(&total, scale->profile, scale->metric, scale->total);
    return PL_MAX(AMOUNT_WIDTH, (int)total.size + 1 + (int)scale->metric->decimals);
}

void pl_cost_add_share(struct pl_buffer *out, const struct pl_scale *scale, int64_t value)
{
    pl_buffer_printf(out, " %5.1f%%", 100 * pl_scale_share(scale, value));
    double margin = 100 * pl_scale_margin(scale, value);
    if (scale->metric->sampled)
        pl_buffer_printf(out, " ±%-*.*f", PL_COST_MARGIN_WIDTH - 2, margin < 9.95, PL_MAX(margin, 0.1));
}

void pl_cost_add(struct pl_buffer *out, const struct pl_scale *scale, int64_t value)
{
    PL_AUTO_BUFFER amount = {0};
    pl_amount_add_readable(&amount, scale->profile, scale->metric, value);
    pl_buffer_printf(out, "%*s", amount_width(scale), pl_buffer_text(&amount));
    pl_cost_add_share(out, scale, value);
}

void pl_cost_add_heading(struct pl_buffer *out, const struct pl_scale *scale, const char *name)
{
    pl_buffer_printf(out, "%*s%*s%%%*s", amount_width(scale), name, PL_COST_SHARE_WIDTH - 1, name,
                     scale->metric->sampled ? PL_COST_MARGIN_WIDTH : 0, "");
}

size_t pl_cost_width(const struct pl_scale *scale)
{
    return (size_t)amount_width(scale) + PL_COST_SHARE_WIDTH + (scale->metric->sampled ? PL_COST_MARGIN_WIDTH : 0);
}

void pl_cost_add_words(struct pl_buffer *out, const struct pl_scale *scale, int64_t value)
{
    pl_amount_add_readable(out, scale->profile, scale->metric, value);
    pl_buffer_printf(out, " (%.1f%%", 100 * pl_scale_share(scale, value));
    if (scale->metric->sampled)
        pl_buffer_printf(out, " ±%.1f", PL_MAX(100 * pl_scale_margin(scale, value), 0.1));
    pl_buffer_add_byte(out, ')');
}

void pl_scale_json_fields(struct pl_json *json, const struct pl_scale *scale)
{
    pl_json_string(json, "metric", pl_profile_bytes(scale->profile, scale->metric->name));
    pl_json_string(json, "unit", pl_profile_bytes(scale->profile, scale->metric->unit));
    pl_amount_add_exact(pl_json_raw(json, "total"), scale->metric, scale->total);
}

void pl_cost_json(struct pl_json *json, const char *key, const struct pl_scale *scale, int64_t value)
{
    pl_amount_add_exact(pl_json_raw(json, key), scale->metric, value);
    PL_AUTO_FREE char *bounds_key = pl_sprintf("%s_ci", key);
    if (!scale->metric->sampled) {
        pl_json_null(json, bounds_key);
        return;
    }
    struct pl_interval interval = pl_interval_of_share(pl_scale_share(scale, value), scale->draws);
    pl_json_open(json, bounds_key, '[');
    pl_json_double(json, NULL, interval.low);
    pl_json_double(json, NULL, interval.high);
    pl_json_close(json, ']');
}

void pl_cost_add_filter_note(struct pl_buffer *out, const struct pl_scale *scale)
{
    if (!isnan(pl_scale_kept(scale)))
        pl_buffer_printf(out, "The filters keep %.1f%% of the profile, and shares are of that part.\n",
                         100 * pl_scale_kept(scale));
}

void pl_cost_add_header(struct pl_buffer *out, const struct pl_scale *scale)
{
    const struct pl_profile *profile = scale->profile;
    struct pl_summary summary = pl_summary_of(profile);
    pl_info_headline(out, &summary, &profile->run);
    pl_buffer_add_byte(out, '\n');
    size_t headline_size = out->size;
    pl_waits_overview(out, profile);
    bool waits_matter = out->size > headline_size;
    if (waits_matter || (!pl_profile_find_metric(profile, PL_METRIC_CPU) && profile->metrics.count > 1)) {
        pl_buffer_add_text(out, "Below: ");
        pl_text_add_printable(out, pl_profile_bytes(profile, scale->metric->name));
        pl_buffer_add_text(out, waits_matter
                                    ? "; --metric takes cpu, wait or wall, and `plateau waits` gives the reasons.\n"
                                    : "; --metric takes any that `plateau info` lists.\n");
    }
    pl_cost_add_filter_note(out, scale);
    if (pl_scale_is_vague(scale))
        pl_buffer_add_text(out, "These are few samples: shares whose margins (±) overlap may be equal.\n");
    pl_buffer_add_byte(out, '\n');
}
