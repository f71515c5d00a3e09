/* The labels of recorded samples. Each function returns a set of them. */
#pragma once

#include "capture/sink.h"
#include "model/profile.h"

/* `rest`, and one more. */
uint32_t pl_labels_add_number(struct pl_profile *profile, uint32_t rest, const char *key, uint64_t number);

/* `rest`, and one more for each bit of `marks`: what a runtime saw the thread doing. */
uint32_t pl_labels_add_marks(struct pl_profile *profile, uint32_t rest, uint32_t marks);

/* Why a thread waited. `holder` is one of the profile's threads, or 0. */
uint32_t pl_labels_add_wait(struct pl_profile *profile, const struct pl_raw_wait *wait, uint32_t holder);
