/* The profile's frame for each of the batches' nodes. Each is sent to the namer once.
 *
 * Hold the namer's lock for all calls. */
#pragma once

#include "record/batch.h"
#include "record/namer.h"

struct pl_known_module {
    const struct pl_loaded_module *loaded;
    uint32_t module; /* In the profile, once a sample has needed it. */
};

struct pl_known_site {
    const struct pl_runtime_site *site;
    uint32_t frame; /* Likewise. */
};

/* Set the first two, and zero the rest. */
struct pl_frames {
    struct pl_profile *profile;
    struct pl_namer *namer;

    PL_VEC(struct pl_known_module) modules; /* By id. */
    PL_VEC(struct pl_known_site) sites;
    struct pl_index index; /* The profile's frames, by address and module: their sites come later. */
    bool has_renamed;      /* A frame that may have been written has had its site replaced. */

    uint32_t flushes;
    pl_ids used_in; /* For each frame, the last of them that had it. */
    size_t rows_kept;
};

void pl_frames_fini(struct pl_frames *frames);

/* For each batch in turn: the first, the second for its nodes, and the third, which takes what the batch retires. */
void pl_frames_begin_batch(struct pl_frames *frames, const struct pl_batch *batch);
uint32_t pl_frames_find(struct pl_frames *frames, const struct pl_batch_node *node);
void pl_frames_end_batch(struct pl_frames *frames, struct pl_batch *batch);

/* Before and after each flush. Once the profile has doubled, the second builds it anew with only the frames that may be
 * needed again, so no id in it lasts beyond that call. */
void pl_frames_note_use(struct pl_frames *frames);
void pl_frames_age(struct pl_frames *frames);
