/* The flame graph, as one HTML file that needs nothing else. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

void pl_flame_html(struct pl_buffer *out, const struct pl_profile *profile, const struct pl_metric *metric,
                   const char *title);
