/* The viewer of one profile, as one HTML file that needs nothing else. */
#pragma once

#include "report/explain.h"
#include "report/page/excerpts.h"

struct pl_flame_page {
    const char *title;
    const struct pl_profile *profile;
    const struct pl_metric *metric; /* The one that it opens with. */
    const struct pl_origins *origins;
    const struct pl_explanation *explanation; /* Or NULL. */
    const struct pl_excerpts *excerpts;       /* Or NULL. */
};

void pl_flame_html(struct pl_buffer *out, const struct pl_flame_page *content);
