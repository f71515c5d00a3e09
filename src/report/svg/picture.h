/* The SVG file around one or two graphs: title, notes, legend, boxes, style and script. */
#pragma once

#include "base/buffer.h"
#include "report/palette.h"
#include "report/svg/layout.h"

struct pl_svg_look {
    size_t swatch;
    bool is_alone; /* The other graph lacks it. */
};

struct pl_svg_graph {
    struct pl_svg_tree tree;
    const char *heading; /* Printable, or NULL. */
    /* Appends the printable lines that follow the name in a tooltip, each after a newline. */
    struct pl_svg_look (*describe)(const void *self, uint32_t call, struct pl_buffer *out);
};

struct pl_svg_picture {
    struct pl_bytes title;
    struct pl_bytes notes; /* Printable lines, of which the first stands out. */
    const struct pl_swatch *swatches;
    size_t swatch_count;
    /* Drawn to one scale. If there are two, their trees differ only in widths, and zooming one zooms both. */
    struct pl_svg_graph graphs[PL_SIDES];
    size_t graph_count;
    bool is_pruned; /* The trees already lack some calls narrower than PL_SVG_LEAST_WIDTH. */
};

void pl_svg_picture_write(struct pl_buffer *out, const struct pl_svg_picture *picture);

/* A line of a tooltip, after a newline: "src/lexer.c:12 in app". Nothing if neither is known. */
void pl_svg_add_place(struct pl_buffer *out, struct pl_bytes file, uint32_t line, struct pl_bytes module);
