/* Frames and contexts as runs of bytes that stand alone, for a store to keep once. The layout is stored: never change
 * it.
 *
 * A frame's record has its address, its module, and each of its sites with the function and the source's digest. A
 * context is all that a sample has besides its stack and values: the names of its thread and process, its labels, and
 * why its stack ended. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/builder.h"

/* For a store that keeps each text once, and has records hold its number. Where this is NULL, they hold the text. The
 * empty text is number 0, and isn't asked about. */
struct pl_text_numbers {
    uint64_t (*number_of)(void *self, struct pl_bytes text);
    bool (*text_of)(void *self, uint64_t number, struct pl_bytes *text); /* Valid until the next call. */
    void *self;
};

/* `source_of_file` has, for each of the profile's strings, its row of `sources` or 0. */
void pl_record_add_frame(struct pl_buffer *out, const struct pl_profile *profile, uint32_t frame,
                         const uint32_t *source_of_file, const struct pl_text_numbers *numbers);
void pl_record_add_context(struct pl_buffer *out, const struct pl_profile *profile, size_t sample,
                           const struct pl_text_numbers *numbers);

/* These add to `profile`. The second sets the thread, the labels and the end. */
PL_MUST_USE struct pl_error *pl_record_read_frame(struct pl_bytes record, const struct pl_text_numbers *numbers,
                                                  struct pl_profile *profile, uint32_t *frame);
PL_MUST_USE struct pl_error *pl_record_read_context(struct pl_bytes record, const struct pl_text_numbers *numbers,
                                                    struct pl_profile *profile, struct pl_sample *sample);

/* What flushes of one agent have in common: the engine, the command, the rate, and the metrics in their order. */
void pl_record_add_layout(struct pl_buffer *out, const struct pl_profile *profile);

struct pl_layout {
    uint32_t engine, command, rate_hz; /* As in pl_run. */
    bool has_levels;
    size_t metric_count;
    struct {
        uint32_t index, decimals; /* As pl_profile_add_value() takes them. */
    } metrics[PL_METRIC_LIMIT];
};

/* Adds its metrics to `profile`. */
PL_MUST_USE struct pl_error *pl_record_read_layout(struct pl_bytes record, struct pl_profile *profile,
                                                   struct pl_layout *out);

/* Whether each flush gives how much there is at its end, such as the heap in use, and not how much it added. */
static inline bool pl_metric_is_level(const char *name)
{
    return !strncmp(name, "inuse_", strlen("inuse_"));
}
