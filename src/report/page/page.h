/* Writing the viewer with its data inside: one JSON object, and columns of numbers. web/data.js describes both. */
#pragma once

#include "base/string_pool.h"
#include "codec/json_writer.h"
#include "report/graph.h"
#include "report/page/columns.h"
#include "report/palette.h"

#define PL_PAGE_ESTIMATED PL_NOTE_ESTIMATED " The widths of paths are guesses.\n"

struct pl_page {
    struct pl_json json; /* Inside the object. */
    struct pl_page_columns columns;
    struct pl_strings texts;
};

/* pl_page_end() must follow, and frees what the page holds. */
struct pl_page pl_page_begin(struct pl_buffer *out, const char *title);
void pl_page_end(struct pl_page *page);

/* Text from a profile, with control characters as escapes. */
void pl_page_add_printable(struct pl_page *page, const char *key, struct pl_bytes text);
/* An array of the lines of `text`, without their indentation. */
void pl_page_add_lines(struct pl_page *page, const char *key, struct pl_bytes text);
/* The index of `text` in the page's "texts". */
uint32_t pl_page_text(struct pl_page *page, struct pl_bytes text);

/* The colours of the boxes. The page refers to a swatch by its index. */
void pl_page_add_legend(struct pl_page *page, const struct pl_swatch *swatches, size_t count);

struct pl_page_function {
    struct pl_bytes name, module, file;
    uint32_t line;
    enum pl_frame_kind kind;
};

/* Adds it to the open column. The page's function 0 is the root, so the first one added is 1. */
void pl_page_add_function(struct pl_page *page, struct pl_page_function function);

/* Adds the next node of a depth-first walk to the open column. `rise` is how many levels it is above where a child of
 * the last one would be. */
void pl_page_add_step(struct pl_page *page, uint32_t rise, uint32_t line, bool inlined);
