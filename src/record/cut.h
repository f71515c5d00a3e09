/* Taking a flush out of a growing profile. */
#pragma once

#include "model/profile.h"

/* Returns a profile of the samples whose frames all have names, with those summed that differ only in their times and
 * their threads' ids. The others stay in `from` for a later cut; past a limit they are counted as lost. */
struct pl_profile *pl_cut_take(struct pl_profile *from);
