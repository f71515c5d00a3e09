/* What a mode gathers beside the engine's samples, and adds to the profile at the end. The recording's own thread makes
 * all the calls. */
#pragma once

#include "model/profile.h"

struct pl_recording_options;

struct pl_supplement {
    /* The engine is open, and the command has yet to be released. Borrows `options`. */
    struct pl_error *(*open)(const struct pl_recording_options *options, void **out);
    void (*service)(void *self); /* As often as the recording's. */
    /* Sampling has stopped and all frames have names. The samples are in the file, and no longer in `profile`. */
    struct pl_error *(*finish)(void *self, struct pl_profile *profile);
    void (*close)(void *self);
};
