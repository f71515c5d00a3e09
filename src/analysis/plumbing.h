/* Folding away the native frames that only carry a language's calls, so that their cost is their caller's. Stacks with
 * no frame of a language runtime stay as they are. */
#pragma once

#include "model/profile.h"

PL_MUST_USE struct pl_error *pl_plumbing_fold(struct pl_profile *profile);
