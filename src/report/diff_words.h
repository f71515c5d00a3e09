/* The sentences and figures that a diff's text, Markdown and pictures share. */
#pragma once

#include "report/diff.h"

struct pl_diff_page {
    struct pl_buffer *out;
    const struct pl_diff *diff;
    const struct pl_diff_style *style;
    const char *strong, *plain; /* Around the verdict. */
    const char *item;           /* Before each line that follows it. */
    /* Everything that comes from a profile goes through this, to stay text. */
    void (*quote)(struct pl_buffer *out, struct pl_bytes text);
};

/* The verdict, the gate's outcome, what was compared and how: a line each. */
void pl_diff_add_opening(const struct pl_diff_page *page);
/* The same as plain text, for a picture. */
void pl_diff_add_plain_opening(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen);
/* What the table's marks mean, and what it leaves out. */
void pl_diff_add_legend(const struct pl_diff_page *page);

enum pl_diff_figure {
    PL_FIGURE_BASE,
    PL_FIGURE_NEW,
    PL_FIGURE_CHANGE,
    PL_FIGURE_MARGIN, /* Empty if there is none. */
    PL_FIGURES,
};

/* As an amount or a share, whichever the basis is. */
void pl_diff_add_figure(struct pl_buffer *out, const struct pl_diff *diff, const struct pl_change *change,
                        enum pl_diff_figure figure);

/* A heading for its picture. The caller frees it. */
char *pl_diff_title(const struct pl_diff *diff);

/* "file.c:12", or the module; not yet printable. */
void pl_diff_add_place(struct pl_buffer *out, const struct pl_diff_row *row);
