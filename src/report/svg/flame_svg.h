/* Flame graphs as standalone SVG files. docs/svg.md says what they show, and what they leave out.
 *
 * Before either, call pl_estimate_stacks() on each profile, and pl_waits_add_reason_frames() to show why threads wait.
 */
#pragma once

#include "analysis/diff.h"
#include "analysis/origin.h"
#include "base/buffer.h"

void pl_flame_svg(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                  const struct pl_origins *origins, const char *title);

/* `basis_was_chosen` is whether the user gave --basis. A NULL `title` stands for one that names the command. */
void pl_diff_svg(struct pl_buffer *out, const struct pl_diff *diff, bool basis_was_chosen, const char *title);
