/* A cost with its share and that share's margin, as every report shows them. */
#pragma once

#include "codec/json_writer.h"
#include "model/profile.h"

/* What costs are shares of. */
struct pl_scale {
    const struct pl_profile *profile;
    const struct pl_metric *metric;
    int64_t total;
    double draws; /* 0 if the metric is exact. */
};

struct pl_scale pl_scale_of(const struct pl_profile *profile, const struct pl_metric *metric);
double pl_scale_share(const struct pl_scale *scale, int64_t value);
/* How far the true share may be from this one, at 95%. 0 if it is exact. */
double pl_scale_margin(const struct pl_scale *scale, int64_t value);
/* The share of the profile that the filters left; NaN if there were none. */
double pl_scale_kept(const struct pl_scale *scale);
/* Whether so few samples were taken that the reader should be told. */
bool pl_scale_is_vague(const struct pl_scale *scale);

enum {
    PL_COST_SHARE_WIDTH = 7,
    PL_COST_MARGIN_WIDTH = 6
};

/* "  2.09 s  92.1%  ±1.1", always of one width; the margin is left out where the metric is exact. */
void pl_cost_add(struct pl_buffer *out, const struct pl_scale *scale, int64_t value);
/* A heading over that. */
void pl_cost_add_heading(struct pl_buffer *out, const struct pl_scale *scale, const char *name);
size_t pl_cost_width(const struct pl_scale *scale);
/* Its last two parts. */
void pl_cost_add_share(struct pl_buffer *out, const struct pl_scale *scale, int64_t value);
/* "2.09 s (92.1% ±1.1)", for running text. */
void pl_cost_add_words(struct pl_buffer *out, const struct pl_scale *scale, int64_t value);

/* The keys "metric", "unit" and "total". */
void pl_scale_json_fields(struct pl_json *json, const struct pl_scale *scale);
/* The exact value under `key`, and its share's bounds under "KEY_ci". */
void pl_cost_json(struct pl_json *json, const char *key, const struct pl_scale *scale, int64_t value);

/* A line on what the filters left, if there were any. */
void pl_cost_add_filter_note(struct pl_buffer *out, const struct pl_scale *scale);
/* The lines that begin a report: the run, what threads waited for, and what the filters left. Ends with a blank line.
 */
void pl_cost_add_header(struct pl_buffer *out, const struct pl_scale *scale);
