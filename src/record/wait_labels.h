/* The labels that say why a thread waited. */
#pragma once

#include "capture/sink.h"
#include "model/profile.h"

/* `holder` is one of the profile's threads, or 0. Returns the set. */
uint32_t pl_wait_labels_add(struct pl_profile *profile, const struct pl_raw_wait *wait, uint32_t holder);
