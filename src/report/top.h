/* A ranking as a table, or as JSON. */
#pragma once

#include "analysis/ranking.h"
#include "base/buffer.h"

struct pl_top_style {
    size_t rows;  /* 0 means all. */
    size_t width; /* Names are shortened to fit this many columns. 0 means never. */
    bool colour;
};

void pl_top_text(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                 const struct pl_top_style *style);
void pl_top_json(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_ranking *ranking,
                 const struct pl_top_style *style);
