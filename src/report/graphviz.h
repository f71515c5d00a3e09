/* The call graph in Graphviz's DOT language. */
#pragma once

#include "report/graph.h"

/* Draws the style's functions, with their callers and callees if some were chosen. Functions that cost less than
 * `least` are left out, and so are slight calls; the caption counts both. */
void pl_graphviz_write(struct pl_buffer *out, const struct pl_scale *scale, const struct pl_call_graph *graph,
                       const struct pl_graph_style *style, int64_t least);
