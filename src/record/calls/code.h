/* The files in which calls were counted: from the targets' places to a profile's frames, named as its samples' are. */
#pragma once

#include "base/log.h"
#include "model/profile.h"
#include "record/calls/protocol.h"

struct pl_counted_code;

struct pl_counted_code *pl_counted_code_new(const struct pl_log *log);
void pl_counted_code_free(struct pl_counted_code *code);

/* Opens those that are new. Call often: a file may be deleted or replaced after it has run. */
void pl_counted_code_open_files(struct pl_counted_code *code, const struct pl_counts_area *area);

/* For sampled modules that are built to count, and ran out of the library's reach. Returns whether there are any. */
bool pl_counted_code_warn_of_uncounted(const struct pl_counted_code *code, const struct pl_profile *profile);

/* 0 if the place is unknown. A new frame has no site until pl_counted_code_name_frames(). */
uint32_t pl_counted_code_frame(struct pl_counted_code *code, struct pl_profile *profile, uint64_t place,
                               bool is_return);
PL_MUST_USE struct pl_error *pl_counted_code_name_frames(struct pl_counted_code *code, struct pl_profile *profile,
                                                         const char *const *debug_folders);
