#include "agent/flusher.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

/* Most names take microseconds. Samples whose names take longer than this go with a later flush. */
#define NAMING_GRACE_NS (500 * PL_MS)
#define DOWNLOADS_AT_END_NS (2 * PL_SECOND)
#define TOLERATED_DRIFT_NS (100 * PL_MS)

static uint64_t new_id(void)
{
    uint64_t id;
    if (getrandom(&id, sizeof(id), GRND_NONBLOCK) == sizeof(id))
        return id;
    return pl_random_next(&(struct pl_random){pl_clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40});
}

/* Each flush starts where the last one ended, unless the clock has been set or the machine has slept meanwhile. */
static uint64_t follow_clock(struct pl_flusher *flusher)
{
    uint64_t before_ns = pl_now_ns(), offset_ns = pl_clock_ns(CLOCK_REALTIME) - before_ns;
    bool is_sure = pl_now_ns() - before_ns < TOLERATED_DRIFT_NS / 4;
    if (is_sure && !flusher->first_offset_ns)
        flusher->first_offset_ns = offset_ns;
    int64_t shift_ns = (int64_t)(offset_ns - flusher->first_offset_ns);
    if (is_sure && llabs(shift_ns - flusher->shift_ns) > (int64_t)TOLERATED_DRIFT_NS)
        flusher->shift_ns = shift_ns;
    return (uint64_t)flusher->shift_ns;
}

static void flush(struct pl_flusher *flusher)
{
    PL_AUTO(pl_profile) profile = pl_recording_cut(flusher->recording);
    struct pl_run *run = &profile->run, whole = *run;
    run->start_unix_ns += flusher->flushed_ns + follow_clock(flusher);
    run->duration_ns -= flusher->flushed_ns;
    run->lost -= flusher->flushed_lost;
    run->whole = false;
    flusher->flushed_ns = whole.duration_ns;
    flusher->flushed_lost = whole.lost;
    if (run->duration_ns || profile->samples.count)
        pl_outbox_post(flusher->outbox, &(struct pl_flush){new_id(), flusher->tags, profile});
}

static void tell_of_losses(struct pl_flusher *flusher)
{
    flusher->told_lost = flusher->flushed_lost;
    pl_log(flusher->log, PL_LOG_WARNING, "samples lost so far, because they came faster than they were read: %" PRIu64,
           flusher->told_lost);
}

void pl_flusher_service(struct pl_flusher *flusher)
{
    struct pl_summary summary;
    struct pl_run run;
    pl_recording_progress(flusher->recording, &summary, &run);
    if (!flusher->first_offset_ns)
        follow_clock(flusher);
    if (run.duration_ns / flusher->every_ns > flusher->flushed_ns / flusher->every_ns) {
        pl_recording_await_names(flusher->recording, PL_MIN(flusher->every_ns / 2, NAMING_GRACE_NS));
        flush(flusher);
    }
    if (flusher->flushed_lost > 2 * flusher->told_lost) /* So a steady loss is told ever less often. */
        tell_of_losses(flusher);
    pl_outbox_service(flusher->outbox);
}

void pl_flusher_finish(struct pl_flusher *flusher)
{
    while (!pl_recording_await_names(flusher->recording, DOWNLOADS_AT_END_NS)) {
        pl_recording_cancel_downloads(flusher->recording);
        pl_outbox_service(flusher->outbox);
    }
    flush(flusher);
    if (flusher->flushed_lost > flusher->told_lost)
        tell_of_losses(flusher);
}
