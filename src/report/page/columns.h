/* The page's long lists of numbers, packed for web/data.js to unpack.
 *
 * A column is its name, its length in bytes, and its numbers as zigzag varints. All are gzipped together, and go into
 * the page as base64. */
#pragma once

#include "base/buffer.h"

/* A zeroed one is empty. */
struct pl_page_columns {
    struct pl_buffer finished, open;
};

void pl_page_columns_fini(struct pl_page_columns *columns);

static inline void pl_page_columns_add(struct pl_page_columns *columns, int64_t number)
{
    pl_buffer_add_zigzag(&columns->open, number);
}

/* Makes a column of the numbers added since the last one. */
void pl_page_columns_finish(struct pl_page_columns *columns, const char *name);

void pl_page_columns_write(struct pl_buffer *out, const struct pl_page_columns *columns);
