/* Writing for speedscope and the Firefox Profiler, which both list samples thread by thread. */
#pragma once

#include "codec/json_writer.h"
#include "format/json/document.h"

PL_MUST_USE struct pl_error *pl_speedscope_write(const struct pl_write *write);
PL_MUST_USE struct pl_error *pl_firefox_write(const struct pl_write *write);

/* One thread's samples, in order of time. A renamed thread has one track, under its last name. */
struct pl_track {
    struct pl_thread thread;
    const uint32_t *rows;
    size_t count;
};

struct pl_tracks {
    PL_VEC(struct pl_track) all;
    pl_ids rows;
};

/* Of the samples that have a value in `metric` or in `other`, which may be NULL. There is always a track, since
 * neither viewer opens a file without one. */
struct pl_tracks pl_tracks_of(const struct pl_profile *profile, const struct pl_metric *metric,
                              const struct pl_metric *other);
void pl_tracks_fini(struct pl_tracks *tracks);
#define PL_AUTO_TRACKS __attribute__((cleanup(pl_tracks_fini))) struct pl_tracks

static inline bool pl_writer_unit_is(const struct pl_write *write, const char *unit)
{
    return !strcmp(pl_profile_text(write->profile, write->metric->unit), unit);
}
