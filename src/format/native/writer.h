/* Appends a growing profile to a native file. */
#pragma once

#include "codec/output.h"
#include "model/profile.h"

struct pl_native_writer;

/* Borrows both arguments. */
struct pl_native_writer *pl_native_writer_new(const struct pl_profile *profile, struct pl_output *output);
void pl_native_writer_free(struct pl_native_writer *writer); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_native_writer, pl_native_writer_free)

/* Writes and flushes all that the profile has gained. Frames may wait for their sites, but must get them in
 * order of id. `last` marks the file as complete. */
PL_MUST_USE struct pl_error *pl_native_writer_append(struct pl_native_writer *writer, bool last);

/* Call these right after the model's functions of the same names. */
void pl_native_writer_forget_samples(struct pl_native_writer *writer);
void pl_native_writer_forget_stacks(struct pl_native_writer *writer);

/* Has the next chunk give every frame's site again, since some have changed. */
void pl_native_writer_repeat_sites(struct pl_native_writer *writer);
