/* The report of what threads waited for. */
#pragma once

#include "analysis/waits.h"
#include "base/buffer.h"

/* One line: "10% running, 40% sleep, ...", and what idle time is left out. Nothing if waits don't matter. */
void pl_waits_overview(struct pl_buffer *out, const struct pl_profile *profile);

/* `rows` is how many to show; 0 is all. */
void pl_waits_text(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_waits *waits, size_t rows);
void pl_waits_json(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_waits *waits, size_t rows);
