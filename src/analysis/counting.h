/* The time that `record --mode calls` spends in the target, counting. */
#pragma once

#include "model/profile.h"

/* Makes one frame, PL_NAME_COUNTING, of our library, the stubs that lead to it and its system calls. */
void pl_counting_fold(struct pl_profile *profile);

/* Counts have no times, so none belongs to a part of the run. */
void pl_counting_forget_counts(struct pl_profile *profile);
