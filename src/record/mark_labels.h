/* What a runtime saw a thread doing, as the labels of a sample. */
#pragma once

#include "model/profile.h"

/* `labels`, and one more for each bit of `marks`. */
uint32_t pl_mark_labels_add(struct pl_profile *profile, uint32_t labels, uint32_t marks);
