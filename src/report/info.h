/* The report of what a profile holds, and what it lost. */
#pragma once

#include "analysis/summary.h"
#include "base/buffer.h"

void pl_info_text(struct pl_buffer *out, const struct pl_profile *profile);
void pl_info_json(struct pl_buffer *out, const struct pl_profile *profile);

/* The gist in one line, without its end: "1.99 s of CPU in 2.01 s, 1,984 samples, 2 truncated". */
void pl_info_headline(struct pl_buffer *out, const struct pl_summary *summary, const struct pl_run *run);
