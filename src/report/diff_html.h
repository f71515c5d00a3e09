/* The viewer of a comparison, as one HTML file that needs nothing else. */
#pragma once

#include "analysis/diff.h"
#include "base/buffer.h"

/* Its arguments are those of pl_diff_svg(). */
void pl_diff_html(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen, const char *title);
