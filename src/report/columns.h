/* Fitting printable UTF-8 into a terminal's columns. */
#pragma once

#include "base/buffer.h"

size_t pl_columns_width(struct pl_bytes text);

/* Appends `text`, with "..." in place of its middle if it is wider than `limit`. Returns the width used. */
size_t pl_columns_add(struct pl_buffer *out, struct pl_bytes text, size_t limit);
