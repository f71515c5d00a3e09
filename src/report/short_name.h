/* Fitting long C++ and Rust names into a terminal. */
#pragma once

#include "base/buffer.h"

/* Appends a printable form of `name` that is at most `limit` columns wide, giving up first the arguments of templates,
 * then outer namespaces, and then the middle. Returns its width. */
size_t pl_short_name_add(struct pl_buffer *out, struct pl_bytes name, size_t limit);
/* The same without the last step, so it may still be too wide. */
void pl_short_name_add_uncut(struct pl_buffer *out, struct pl_bytes name, size_t limit);
