/* The call graph and the call trees, as text and as JSON. */
#pragma once

#include "analysis/call_graph.h"
#include "analysis/outline.h"
#include "report/cost.h"

#define PL_NOTE_ESTIMATED "An estimate: the profile holds calls, but no stacks."
#define PL_NOTE_AT_MOST "≤ is an upper bound: without stacks, nested calls can't be told apart."
#define PL_NOTE_COUNTING "Totals include " PL_NAME_COUNTING ", which is plateau's own work; costs per call don't."

struct pl_graph_style {
    const bool *chosen; /* For each function, whether it was asked for. NULL means all. */
    size_t rows;        /* How many functions, and how many callers and callees of each in text. 0 means all. */
    size_t width;       /* Names are shortened to fit this many columns. 0 means never. */
    bool colour;
};

bool pl_graph_is_chosen(const struct pl_graph_style *style, const struct pl_graph_node *node);

/* "1,200", or with its calls to itself "1+176". Nothing if they aren't known. */
void pl_graph_add_count(struct pl_buffer *out, int64_t count, int64_t own_count);
/* The cost of one call. Nothing if it is 0. */
void pl_graph_add_each(struct pl_buffer *out, const struct pl_scale *scale, double cost);

void pl_graph_text(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                   const struct pl_graph_style *style);
void pl_graph_json(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                   const struct pl_graph_style *style);

/* An outline has been pruned already, so the style gives only its width and colour. */
void pl_outline_text(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_outline *outline,
                     const struct pl_graph_style *style);
void pl_outline_json(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_outline *outline);
