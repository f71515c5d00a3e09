/* Telling idle threads from the waits that hold work up. docs/waiting.md gives the rules. */
#pragma once

#include "model/profile.h"

/* Puts idle time in the metric "idle", and unless `keep` takes it out of "wait" and "wall". Does nothing to a profile
 * without waits. */
PL_MUST_USE struct pl_error *pl_idle_set_apart(struct pl_profile *profile, bool keep);
