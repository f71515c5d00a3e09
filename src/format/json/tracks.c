#include "format/json/writers.h"

struct ordering {
    const struct pl_samples *samples;
    const uint32_t *track_of_thread;
};

static int by_track_and_time(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct pl_samples *samples = ordering->samples;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = PL_ORDER(ordering->track_of_thread[samples->thread[a]], ordering->track_of_thread[samples->thread[b]]);
    order = order ? order : PL_ORDER(samples->time_ns[a], samples->time_ns[b]);
    return order ? order : PL_ORDER(a, b);
}

static uint32_t *number_threads(const struct pl_profile *profile)
{
    uint32_t *numbers = pl_alloc(profile->threads.count, sizeof(*numbers));
    PL_TABLE(struct pl_thread) distinct = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct pl_thread thread = profile->threads.items[i];
        numbers[i] = PL_TABLE_INTERN(&distinct, (thread.tid ? (struct pl_thread){thread.pid, thread.tid} : thread));
    }
    PL_TABLE_FINI(&distinct);
    return numbers;
}

struct pl_tracks pl_tracks_of(const struct pl_profile *profile, const struct pl_metric *metric,
                              const struct pl_metric *other)
{
    const struct pl_samples *samples = &profile->samples;
    struct pl_tracks tracks = {0};
    PL_VEC_RESERVE(&tracks.rows, samples->count);
    for (uint32_t i = 0; i < samples->count; i++) {
        if (metric->values[i] || (other && other->values[i]))
            PL_VEC_PUSH(&tracks.rows, i);
    }
    PL_AUTO_FREE uint32_t *track_of_thread = number_threads(profile);
    uint32_t *rows = tracks.rows.items;
    qsort_r(rows, tracks.rows.count, sizeof(*rows), by_track_and_time, &(struct ordering){samples, track_of_thread});

    size_t track = PL_VEC_PUSH(&tracks.all, (struct pl_track){.rows = rows});
    for (size_t i = 0; i < tracks.rows.count; i++) {
        uint32_t thread = samples->thread[rows[i]];
        if (i && track_of_thread[thread] != track_of_thread[samples->thread[rows[i - 1]]])
            track = PL_VEC_PUSH(&tracks.all, (struct pl_track){.rows = &rows[i]});
        tracks.all.items[track].thread = profile->threads.items[thread];
        tracks.all.items[track].count++;
    }
    return tracks;
}

void pl_tracks_fini(struct pl_tracks *tracks)
{
    free(tracks->all.items);
    pl_ids_fini(&tracks->rows);
}
