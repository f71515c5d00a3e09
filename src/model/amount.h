/* A metric's values as text. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* The exact number, as JSON and folded stacks write it. */
void pl_amount_add_exact(struct pl_buffer *out, const struct pl_metric *metric, int64_t value);

/* For people: "1.25 s", "380 ms", "1.50 MiB", "12,345". */
void pl_amount_add_readable(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                            int64_t value);
void pl_amount_add_duration(struct pl_buffer *out, int64_t ns);
void pl_amount_add_bytes(struct pl_buffer *out, int64_t bytes);
void pl_amount_add_count(struct pl_buffer *out, int64_t count);
