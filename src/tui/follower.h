/* Reading a growing profile again and again, on a thread of its own.
 *
 * Which threads are idle, and how sure a share is, depend on the whole recording, so each reading is of all of it. The
 * pause between two grows with what the last one cost, and so their sum grows only as the recording does. */
#pragma once

#include "model/profile.h"

/* Called on another thread. The caller owns *out. */
typedef struct pl_error *pl_follower_load(const void *self, const char *path, struct pl_profile **out,
                                          const struct pl_metric **metric);

struct pl_follower;

/* It keeps to this file, even if another takes its name. The caller owns *out. */
PL_MUST_USE struct pl_error *pl_follower_open(const char *path, pl_follower_load *load, const void *self,
                                              struct pl_follower **out);
void pl_follower_close(struct pl_follower *follower); /* Accepts NULL. */

/* Starts a reading if the file has grown, and one is due or `is_last`. Yields one that has finished, which the caller
 * owns; otherwise *out is untouched. */
PL_MUST_USE struct pl_error *pl_follower_take(struct pl_follower *follower, bool is_last, struct pl_profile **out,
                                              const struct pl_metric **metric);
/* Call once that has been shown, which is part of its cost. */
void pl_follower_rest(struct pl_follower *follower);
bool pl_follower_is_reading(const struct pl_follower *follower);
