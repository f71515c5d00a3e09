/* Taking samples out of a profile, or frames out of every sample's stack. No value changes. */
#pragma once

#include "model/profile.h"

/* `dropped` has an entry for each sample. */
void pl_rewrite_drop_samples(struct pl_profile *profile, const bool *dropped);

/* `hidden` has an entry for each function. */
void pl_rewrite_hide(struct pl_profile *profile, const bool *hidden);

enum {
    PL_CYCLE_LIMIT = 256 /* Frames. A longer cycle is left as it is. */
};

/* Where a function is called again beneath itself, all between the two goes: a;f;g;f;h becomes a;f;h. */
void pl_rewrite_fold_recursion(struct pl_profile *profile);
