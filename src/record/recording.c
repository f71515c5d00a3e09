#include "record/recording.h"

#include "base/clock.h"
#include "binary/elf.h"
#include "format/native/writer.h"
#include "model/builder.h"
#include "os/books.h"
#include "os/proc.h"
#include "record/cut.h"
#include "record/frames.h"
#include "record/heap_rows.h"
#include "record/labels.h"
#include "record/namer.h"
#include "record/sampler.h"

/* Most stacks in a large program are seen once, so remembering them all would grow without end. Past this many
 * nodes the table starts afresh; readers merge the stacks again. */
enum {
    STACK_NODE_LIMIT = 1 << 15
};
/* Samples are a draw, so they miss the kernel's total a little either way. Less than this isn't reported. */
enum {
    SHORTFALL_ONE_IN = 100
};
#define WRITE_EVERY_NS (350 * PL_MS)

struct pl_recording {
    struct pl_sampler *sampler;
    struct pl_namer *namer;
    struct pl_native_writer *writer; /* Or NULL. */
    const struct pl_supplement *supplement;
    void *supplement_self;
    pthread_mutex_t lock; /* Over the profile, which the namer adds to. Only we change its `run`. */
    struct pl_profile *profile;
    uint32_t count_metric, cpu_metric;
    bool weighs_events;                             /* In `cpu_metric`, in place of time. */
    uint32_t wait_metric, wall_metric, held_metric; /* 0 if waits aren't recorded. */
    uint64_t heap_interval, flush_ns, batch_ns;

    struct pl_frames frames;
    pl_ids stack_of_node, thread_of_row; /* For the batch being added. */

    pid_t pid;         /* 0 for a group. */
    uint64_t books_ns; /* What it had used before the start. */
    uint64_t start_ns, written_ns;
    struct pl_summary summary;
};

static void add_sample(struct pl_recording *recording, struct pl_sample sample, bool counts, uint64_t cpu_ns)
{
    size_t at = pl_profile_add_sample(recording->profile, sample);
    recording->profile->metrics.items[recording->count_metric].values[at] = counts;
    recording->profile->metrics.items[recording->cpu_metric].values[at] = (int64_t)cpu_ns;
    if (recording->wall_metric)
        recording->profile->metrics.items[recording->wall_metric].values[at] = (int64_t)cpu_ns;
    recording->summary.samples += counts;
    recording->summary.truncated += sample.end != PL_END_ROOT;
    recording->summary.cpu_ns += recording->weighs_events ? 0 : (int64_t)cpu_ns;
    recording->summary.not_sampled_ns += counts ? 0 : (int64_t)cpu_ns;
}

static uint32_t not_sampled_stack(struct pl_profile *profile)
{
    return pl_profile_add_stack(profile, 0, pl_profile_add_named_frame(profile, PL_LITERAL(PL_NAME_NOT_SAMPLED), 0));
}

static void add_wait(struct pl_recording *recording, const struct pl_raw_wait *wait)
{
    struct pl_profile *profile = recording->profile;
    const uint32_t *threads = recording->thread_of_row.items;
    bool has_stack = wait->place.node || wait->place.end != PL_END_ROOT;
    uint32_t labels = pl_labels_add_wait(profile, wait, threads[wait->holder.thread]);
    struct pl_sample sample = {pl_excess(wait->time_ns, recording->start_ns), threads[wait->place.thread],
                               has_stack ? recording->stack_of_node.items[wait->place.node]
                                         : not_sampled_stack(profile),
                               pl_labels_add_marks(profile, labels, wait->place.marks), wait->place.end};
    size_t at = pl_profile_add_sample(profile, sample);
    struct pl_metric *metrics = profile->metrics.items;
    if (wait->is_blame) {
        metrics[recording->held_metric].values[at] = (int64_t)wait->length_ns;
        return;
    }
    metrics[recording->wait_metric].values[at] = metrics[recording->wall_metric].values[at] = (int64_t)wait->length_ns;
}

/* Time that no sample stands for must not vanish: every share would come out too large. */
static void add_shortfall(struct pl_recording *recording, uint64_t cpu_ns)
{
    struct pl_profile *profile = recording->profile;
    uint64_t shortfall_ns = pl_excess(cpu_ns, (uint64_t)recording->summary.cpu_ns);
    /* A share of weeks would pile up, and land in one flush. */
    uint64_t scale_ns = recording->flush_ns ? PL_MIN(cpu_ns, recording->flush_ns) : cpu_ns;
    if (recording->weighs_events || recording->heap_interval ||
        shortfall_ns < scale_ns / SHORTFALL_ONE_IN + 4 * PL_SECOND / profile->run.rate_hz)
        return;
    struct pl_sample sample = {.time_ns = profile->run.duration_ns, .stack = not_sampled_stack(profile)};
    add_sample(recording, sample, false, shortfall_ns);
}

static struct pl_sample sample_of(struct pl_recording *recording, const struct pl_batch_sample *from)
{
    return (struct pl_sample){pl_excess(from->time_ns, recording->start_ns),
                              recording->thread_of_row.items[from->thread], recording->stack_of_node.items[from->node],
                              pl_labels_add_marks(recording->profile, 0, from->marks), from->end};
}

static void add_batch(struct pl_recording *recording, struct pl_batch *batch)
{
    struct pl_profile *profile = recording->profile;
    pl_frames_begin_batch(&recording->frames, batch);
    if (recording->heap_interval && recording->flush_ns)
        pl_heap_rows_void_levels(profile);

    pl_ids *threads = &recording->thread_of_row, *stacks = &recording->stack_of_node;
    PL_VEC_RESIZE(threads, batch->threads.count + 1);
    for (size_t i = 0; i < batch->threads.count; i++) {
        const struct pl_batch_thread *row = &batch->threads.items[i];
        struct pl_thread thread = {(uint32_t)row->pid, (uint32_t)row->tid, pl_profile_add_text(profile, row->name),
                                   pl_profile_add_text(profile, row->process_name)};
        threads->items[i + 1] = pl_profile_add_thread(profile, thread);
    }
    PL_VEC_RESIZE(stacks, batch->nodes.count + 1);
    for (size_t i = 0; i < batch->nodes.count; i++) {
        const struct pl_batch_node *node = &batch->nodes.items[i];
        stacks->items[i + 1] =
            pl_profile_add_stack(profile, stacks->items[node->parent], pl_frames_find(&recording->frames, node));
    }
    for (size_t i = 0; i < batch->samples.count; i++)
        add_sample(recording, sample_of(recording, &batch->samples.items[i]), true, batch->samples.items[i].cpu_ns);
    for (size_t i = 0; i < batch->heap_rows.count; i++) {
        const struct pl_batch_heap_row *row = &batch->heap_rows.items[i];
        pl_heap_rows_add(profile, sample_of(recording, &row->sample), row, recording->heap_interval,
                         &recording->summary);
    }
    for (size_t i = 0; i < batch->waits.count; i++)
        add_wait(recording, &batch->waits.items[i]);
    pl_frames_end_batch(&recording->frames, batch);
    profile->run.lost += batch->lost;
    profile->run.duration_ns = pl_excess(batch->end_ns, recording->start_ns);
    add_shortfall(recording, batch->cpu_ns);
}

static void take_batches(struct pl_recording *recording)
{
    for (struct pl_batch *batch; (batch = pl_sampler_take(recording->sampler)); pl_batch_free(batch)) {
        pthread_mutex_lock(&recording->lock);
        add_batch(recording, batch);
        pthread_mutex_unlock(&recording->lock);
    }
}

static struct pl_error *write_chunk(struct pl_recording *recording, bool last)
{
    if (!recording->writer)
        return NULL;
    pthread_mutex_lock(&recording->lock);
    recording->written_ns = pl_now_ns();
    struct pl_error *err = pl_native_writer_append(recording->writer, last);
    pl_profile_forget_samples(recording->profile);
    pl_native_writer_forget_samples(recording->writer);
    if (recording->profile->stacks.count > STACK_NODE_LIMIT) {
        pl_profile_forget_stacks(recording->profile);
        pl_native_writer_forget_stacks(recording->writer);
    }
    pthread_mutex_unlock(&recording->lock);
    return err;
}

static struct pl_error *add_metrics(struct pl_recording *recording, const struct pl_recording_options *options)
{
    struct pl_profile *profile = recording->profile;
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &recording->count_metric));
    const char *event = options->capture.event;
    PL_TRY(pl_profile_add_metric(profile, event ? event : PL_METRIC_CPU, event ? PL_UNIT_COUNT : PL_UNIT_NANOSECONDS,
                                 true, &recording->cpu_metric));
    recording->weighs_events = event;
    if (options->capture.with_waits) {
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_WAIT, PL_UNIT_NANOSECONDS, true, &recording->wait_metric));
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_WALL, PL_UNIT_NANOSECONDS, true, &recording->wall_metric));
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_HELD, PL_UNIT_NANOSECONDS, true, &recording->held_metric));
    }
    return NULL;
}

struct pl_error *pl_recording_start(const struct pl_recording_options *options, struct pl_recording **out)
{
    PL_AUTO(pl_recording) recording = PL_NEW(struct pl_recording);
    struct pl_profile *profile = recording->profile = pl_profile_new();
    pthread_mutex_init(&recording->lock, NULL);
    recording->writer = options->output ? pl_native_writer_new(profile, options->output) : NULL;
    recording->heap_interval = options->capture.heap_interval;
    recording->batch_ns = pl_sampler_batch_ns(&options->capture);
    recording->flush_ns = options->capture.flush_ns;
    PL_TRY(recording->heap_interval
               ? pl_heap_rows_begin(profile, recording->heap_interval, recording->flush_ns, &recording->summary)
               : add_metrics(recording, options));

    pl_elf_survive_truncation();
    PL_TRY(pl_sampler_start(options->engine, options->capture, &recording->sampler));
    recording->start_ns = pl_now_ns();
    recording->pid = options->capture.pid;
    recording->books_ns = recording->pid && !options->capture.launched ? pl_books_at_most_ns(recording->pid) : 0;
    const struct pl_engine_type *engine = pl_sampler_engine(recording->sampler);
    uint32_t limit_hz = engine->rate_limit_hz ? engine->rate_limit_hz() : UINT32_MAX;
    profile->run =
        (struct pl_run){.engine = pl_profile_add_text(profile, pl_recording_engine_name(recording)),
                        .command = pl_profile_add_text(profile, options->command),
                        .rate_hz = options->capture.event_period ? 0 : PL_MIN(options->capture.rate_hz, limit_hz),
                        .start_unix_ns = pl_clock_ns(CLOCK_REALTIME)};
    PL_TRY(pl_namer_start(profile, &recording->lock, options->debug_folders, options->capture.log, &recording->namer));
    pl_namer_limit_unpacking(recording->namer, options->unpack_limit);
    recording->frames = (struct pl_frames){profile, recording->namer};
    if (options->supplement)
        PL_TRY(options->supplement->open(options, &recording->supplement_self));
    recording->supplement = options->supplement;
    PL_TRY(write_chunk(recording, false));
    *out = PL_MOVE(recording);
    return NULL;
}

void pl_recording_free(struct pl_recording *recording)
{
    if (!recording)
        return;
    if (recording->supplement)
        recording->supplement->close(recording->supplement_self);
    pl_namer_free(recording->namer);
    pl_sampler_free(recording->sampler);
    pl_native_writer_free(recording->writer);
    pl_profile_free(recording->profile);
    pl_frames_fini(&recording->frames);
    pl_ids_fini(&recording->stack_of_node);
    pl_ids_fini(&recording->thread_of_row);
    pthread_mutex_destroy(&recording->lock);
    free(recording);
}

struct pl_error *pl_recording_service(struct pl_recording *recording)
{
    /* Writing first gives the namer until the next call to name what is taken now. */
    if (pl_now_ns() - recording->written_ns >= WRITE_EVERY_NS)
        PL_TRY(write_chunk(recording, false));
    take_batches(recording);
    if (recording->supplement)
        recording->supplement->service(recording->supplement_self);
    return NULL;
}

struct pl_profile *pl_recording_cut(struct pl_recording *recording)
{
    pthread_mutex_lock(&recording->lock);
    pl_frames_note_use(&recording->frames);
    struct pl_profile *cut = pl_cut_take(recording->profile);
    pl_frames_age(&recording->frames);
    pthread_mutex_unlock(&recording->lock);
    return cut;
}

uint64_t pl_recording_service_ns(const struct pl_recording *recording)
{
    return recording->batch_ns / 2;
}

void pl_recording_stop(struct pl_recording *recording)
{
    /* An engine knows nothing of a thread that it missed, or had to let go. */
    uint64_t books_ns = recording->pid && pl_proc_is_alive(recording->pid) ? pl_books_at_least_ns(recording->pid) : 0;
    pl_sampler_stop(recording->sampler);
    take_batches(recording);
    pthread_mutex_lock(&recording->lock);
    add_shortfall(recording, pl_excess(books_ns, recording->books_ns));
    pthread_mutex_unlock(&recording->lock);
}

void pl_recording_set_cpu(struct pl_recording *recording, uint64_t cpu_ns)
{
    pthread_mutex_lock(&recording->lock);
    add_shortfall(recording, cpu_ns);
    recording->profile->run.whole = true;
    pthread_mutex_unlock(&recording->lock);
}

bool pl_recording_await_names(struct pl_recording *recording, uint64_t timeout_ns)
{
    return pl_namer_wait(recording->namer, timeout_ns);
}

void pl_recording_cancel_downloads(struct pl_recording *recording)
{
    pl_namer_cancel_downloads(recording->namer);
}

struct pl_error *pl_recording_finish(struct pl_recording *recording)
{
    if (recording->supplement) {
        PL_TRY(write_chunk(recording, false));
        pthread_mutex_lock(&recording->lock);
        struct pl_error *err = recording->supplement->finish(recording->supplement_self, recording->profile);
        pthread_mutex_unlock(&recording->lock);
        PL_TRY(err);
    }
    if (recording->frames.has_renamed && recording->writer)
        pl_native_writer_repeat_sites(recording->writer);
    return write_chunk(recording, true);
}

void pl_recording_progress(const struct pl_recording *recording, struct pl_summary *summary, struct pl_run *run)
{
    *summary = recording->summary;
    *run = recording->profile->run;
}

const char *pl_recording_engine_name(const struct pl_recording *recording)
{
    return pl_sampler_engine(recording->sampler)->name;
}
