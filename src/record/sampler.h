/* The capturing thread: an engine and a tracker. It does nothing slow, since threads wait for it and rings fill. */
#pragma once

#include "capture/engine.h"
#include "record/batch.h"

struct pl_sampler;

/* Returns once the engine is open. A NULL `type` is the best that works. It sets the last
 * group of `options` itself. */
PL_MUST_USE struct pl_error *pl_sampler_start(const struct pl_engine_type *type, struct pl_engine_options options,
                                              struct pl_sampler **out);
const struct pl_engine_type *pl_sampler_engine(const struct pl_sampler *sampler);

uint64_t pl_sampler_batch_ns(const struct pl_engine_options *options); /* Flushes take whole batches. */

/* The oldest batch not yet taken, which the caller then owns; or NULL. */
struct pl_batch *pl_sampler_take(struct pl_sampler *sampler);

/* Ends the thread, which leaves a last batch and lets go of the target. May be called again. */
void pl_sampler_stop(struct pl_sampler *sampler);
/* The modules in its batches go with it. Accepts NULL. */
void pl_sampler_free(struct pl_sampler *sampler);
PL_DEFINE_AUTO(pl_sampler, pl_sampler_free)
