#include "agent/flusher.h"

#include <sys/random.h>

#include "base/clock.h"
#include "model/copy.h"

struct row {
    uint32_t thread, stack, labels, end;
};

/* Sums the samples that differ only in their times and their threads' ids. */
static void condense(void *self, const struct pl_profile *from)
{
    struct pl_profile *to = self;
    PL_AUTO_COPIER copier;
    pl_copier_init(&copier, from, to);
    PL_TABLE(struct row) rows = {0};
    for (size_t i = 0; i < from->samples.count; i++) {
        const struct pl_thread *thread = &from->threads.items[from->samples.thread[i]];
        struct pl_thread names = {.name = pl_copy_string(&copier, thread->name)};
        names.process_name = pl_copy_string(&copier, thread->process_name);
        struct row row = {from->samples.thread[i] ? pl_profile_add_thread(to, names) : 0, .end = from->samples.end[i]};
        row.stack = pl_copy_stack(&copier, from->samples.stack[i]);
        row.labels = pl_copy_labels(&copier, from->samples.labels[i], PL_LABEL_HOLDER_TID);
        uint32_t at = PL_TABLE_INTERN(&rows, row);
        if (at == to->samples.count)
            pl_profile_add_sample(to, (struct pl_sample){0, row.thread, row.stack, row.labels, row.end});
        for (size_t metric = 0; metric < from->metrics.count; metric++)
            to->metrics.items[metric].values[at] += from->metrics.items[metric].values[i];
    }
    PL_TABLE_FINI(&rows);
    pl_copy_sources(&copier);
}

static void flush(struct pl_flusher *flusher)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    pl_recording_lend(flusher->recording, condense, profile);
    struct pl_run *run = &profile->run, whole = *run;
    run->start_unix_ns += flusher->flushed_ns;
    run->duration_ns -= flusher->flushed_ns;
    run->lost -= flusher->flushed_lost;
    run->whole = false;
    flusher->flushed_ns = whole.duration_ns;
    flusher->flushed_lost = whole.lost;
    flusher->due_ns = (whole.duration_ns / flusher->every_ns + 1) * flusher->every_ns;

    struct pl_flush flush = {.tags = flusher->tags, .profile = profile};
    if (getrandom(&flush.id, sizeof(flush.id), GRND_NONBLOCK) != sizeof(flush.id))
        flush.id = pl_clock_ns(CLOCK_REALTIME);
    if (run->duration_ns || profile->samples.count)
        pl_outbox_post(flusher->outbox, &flush);
}

void pl_flusher_service(struct pl_flusher *flusher)
{
    struct pl_summary summary;
    struct pl_run run;
    pl_recording_progress(flusher->recording, &summary, &run);
    if (run.duration_ns >= PL_MAX(flusher->due_ns, flusher->every_ns) &&
        pl_recording_await_names(flusher->recording, 20 * PL_MS))
        flush(flusher);
    pl_outbox_service(flusher->outbox);
}

void pl_flusher_finish(struct pl_flusher *flusher)
{
    while (!pl_recording_await_names(flusher->recording, PL_SECOND))
        pl_recording_cancel_downloads(flusher->recording);
    flush(flusher);
}
