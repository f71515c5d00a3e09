/* A diff for a terminal, for a pull request, or as JSON. */
#pragma once

#include "analysis/diff.h"
#include "base/buffer.h"

struct pl_diff_style {
    size_t rows;  /* 0 means all. */
    size_t width; /* Names are shortened to fit this many columns. 0 means never. */
    bool colour;
    bool basis_was_chosen; /* By the user. */
};

static inline size_t pl_diff_rows_shown(const struct pl_diff *diff, const struct pl_diff_style *style)
{
    return style->rows ? PL_MIN(style->rows, diff->rows.count) : diff->rows.count;
}

/* "new", "removed", or NULL if both sides have it. */
static inline const char *pl_diff_row_presence(const struct pl_diff_row *row)
{
    return !row->seen[PL_SIDE_BASE] ? "new" : !row->seen[PL_SIDE_NEW] ? "removed" : NULL;
}

void pl_diff_text(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style);
void pl_diff_markdown(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style);
void pl_diff_json(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_diff_style *style);
