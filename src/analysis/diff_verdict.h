/* From the changes that a diff found to one word for them all. */
#pragma once

#include "analysis/diff.h"

/* Fills in `verdict`, `ground`, `rise` and `fall`. The rows must be in their final order. */
void pl_diff_judge(struct pl_diff *diff);
