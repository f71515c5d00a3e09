/* The naming thread. Loading debug information can take seconds, or a download, and neither sampling nor writing
 * may wait for that. */
#pragma once

#include <pthread.h>

#include "base/log.h"
#include "model/profile.h"
#include "record/modules.h"
#include "runtime/sites.h"

struct pl_namer;

/* It touches `profile` only while it holds `lock`. `debug_folders` ends with NULL. Borrows all four. */
PL_MUST_USE struct pl_error *pl_namer_start(struct pl_profile *profile, pthread_mutex_t *lock,
                                            const char *const *debug_folders, const struct pl_log *log,
                                            struct pl_namer **out);

/* Before anything is queued. See pl_module_symbols_limit_unpacking(); 0 is no limit. */
void pl_namer_limit_unpacking(struct pl_namer *namer, uint64_t limit);

/* Call with the lock held. Frames get their sites in the order in which they were queued. A runtime's frame
 * comes with its `site`; for others that is NULL. */
void pl_namer_queue(struct pl_namer *namer, uint32_t frame, const struct pl_loaded_module *module,
                    const struct pl_runtime_site *site);

/* For a recording without end; likewise with the lock held, and in order. The first two take what they are given, and
 * free it when the requests that use it are done. */
void pl_namer_forget_module(struct pl_namer *namer, struct pl_loaded_module *module);
void pl_namer_forget_sites(struct pl_namer *namer, struct pl_runtime_sites *sites);
void pl_namer_forget_sources(struct pl_namer *namer); /* Each file's digest is taken again. */
void pl_namer_age(struct pl_namer *namer);            /* Once a flush: it lets go of what it hasn't needed lately. */
bool pl_namer_is_idle(const struct pl_namer *namer);  /* If so, the profile's contents may be replaced. */

/* These two take the lock themselves. The first returns whether the queue emptied in time. */
bool pl_namer_wait(struct pl_namer *namer, uint64_t timeout_ns);
void pl_namer_free(struct pl_namer *namer); /* Frames that are still queued stay unnamed. Accepts NULL. */

/* From now on, uses only what is on this machine. */
void pl_namer_cancel_downloads(struct pl_namer *namer);
