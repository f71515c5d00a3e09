/* A message's locations as the profile's frames. */
#pragma once

#include "format/pprof/message.h"

/* What the file asks for, with drop_frames and keep_frames or by a name. */
enum pl_pprof_role {
    PL_PPROF_KEPT,
    PL_PPROF_LAST,      /* Some of its inlined calls are gone, and so is whatever they called. */
    PL_PPROF_DROPPED,   /* It goes, with whatever it called. */
    PL_PPROF_TRUNCATED, /* At a root, it stands for frames that weren't captured. */
};

struct pl_pprof_frame {
    uint32_t frame;
    uint32_t calls : 30; /* One, and those inlined into it. */
    uint32_t role : 2;
};

/* An array with a row for each location, in their order. The caller frees it. */
struct pl_pprof_frame *pl_pprof_add_frames(struct pl_pprof_message *message);
