/* store_day RECORDING STORE closed|open: writes a simulated day of flushes, and prints figures as JSON. store.py gives
 * the method. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "format/format.h"
#include "store/parts.h"
#include "store/store.h"

enum {
    RATE_HZ = 100,
    FLUSH_SECONDS = 15,
    FLUSHES = 24 * 3600 / FLUSH_SECONDS,
    PPROF_ONE_IN = 32,
};

struct source {
    struct pl_profile *profile;
    pl_ids draws;      /* A row for each sample. */
    uint32_t *seen;    /* By stack: how many samples have it. */
    uint32_t *no_rows; /* By string: zeros. */
    size_t stacks, singles;
    double weight_scale; /* What makes the mean sample's CPU time one period. */
    double growth;       /* Distinct stacks go as this power of the samples. */
    double late_frames;  /* How far a stack that is first seen late goes beyond all earlier ones. */
};

static void check(struct pl_error *err)
{
    if (err) {
        fprintf(stderr, "%s\n", err->message);
        exit(1);
    }
}

static void study(struct source *source)
{
    const struct pl_profile *profile = source->profile;
    const int64_t *counts = pl_profile_find_metric(profile, PL_METRIC_SAMPLES)->values;
    double cpu_ns = 0;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        cpu_ns += counts[i] ? (double)pl_profile_find_metric(profile, PL_METRIC_CPU)->values[i] : 0;
        for (int64_t n = 0; n < counts[i]; n++)
            PL_VEC_PUSH(&source->draws, i);
    }
    source->weight_scale = (double)PL_SECOND / RATE_HZ * (double)source->draws.count / cpu_ns;
    source->seen = pl_alloc(profile->stacks.count, sizeof(uint32_t));
    source->no_rows = pl_alloc(pl_strings_count(&profile->strings), sizeof(uint32_t));
    PL_AUTO_FREE bool *is_reached = pl_alloc(profile->stacks.count, sizeof(bool));
    size_t late_stacks = 0, late_frames = 0;
    for (size_t i = 0; i < source->draws.count; i++) {
        uint32_t stack = profile->samples.stack[source->draws.items[i]];
        bool is_late = i >= source->draws.count / 2, is_new = !source->seen[stack]++;
        source->stacks += is_new;
        late_stacks += is_new && is_late;
        for (; stack && !is_reached[stack]; stack = profile->stacks.items[stack].parent) {
            is_reached[stack] = true;
            late_frames += is_late;
        }
    }
    for (size_t i = 0; i < profile->stacks.count; i++)
        source->singles += source->seen[i] == 1;
    source->growth = log2((double)source->stacks / (double)(source->stacks - late_stacks));
    if (source->growth >= 1)
        check(pl_error_new(PL_ERR_UNSUPPORTED, "the recording's second half is unlike its first"));
    source->late_frames = (double)late_frames / (double)late_stacks;
}

/* A file may hold one stack under several ids. */
static void merge_equal_stacks(struct pl_profile *profile)
{
    PL_AUTO(pl_parts) parts = pl_parts_of(profile);
    PL_TABLE(struct pl_part) distinct = {0};
    PL_AUTO_FREE uint32_t *first = pl_alloc(profile->stacks.count, sizeof(*first));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t at = PL_TABLE_INTERN_KEY(&distinct, ((struct pl_part){parts->stack_hashes[i], i}), sizeof(uint64_t));
        first[i] = distinct.items[at].id;
        profile->stacks.items[i].parent = first[profile->stacks.items[i].parent];
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.stack[i] = first[profile->samples.stack[i]];
    PL_TABLE_FINI(&distinct);
}

static double uniform(struct pl_random *random)
{
    return (double)((pl_random_next(random) >> 11) + 1) / (double)(UINT64_C(1) << 53);
}

/* Sets `frames` to a drawn stack's, the innermost first. In an open tail, a stack that was seen once stands for a
 * family that was never seen, whose members are as rare as keeps up the recording's growth. */
static void draw_stack(const struct source *source, uint32_t stack, bool is_open, struct pl_random *random,
                       pl_ids *frames)
{
    const struct pl_profile *profile = source->profile;
    frames->count = 0;
    for (uint32_t at = stack; at; at = profile->stacks.items[at].parent)
        PL_VEC_PUSH(frames, profile->stacks.items[at].frame);
    if (!is_open || source->seen[stack] != 1)
        return;
    uint64_t member = (uint64_t)fmin(pow(uniform(random), -source->growth / (1 - source->growth)), 1e15);
    struct pl_random own = {member * UINT64_C(0x100000001b3) + stack};
    size_t changed = member > 1 ? (size_t)(source->late_frames + uniform(&own)) : 0;
    for (size_t i = 0; i < PL_MIN(changed, frames->count); i++)
        frames->items[i] = profile->stacks.items[pl_random_between(&own, 1, profile->stacks.count)].frame;
}

static struct pl_profile *draw_flush(const struct source *source, bool is_open, struct pl_random *random)
{
    if (!source->draws.items) {
        fputs("the recording has no samples\n", stderr);
        exit(1);
    }
    const struct pl_profile *from = source->profile;
    struct pl_profile *flush = pl_profile_new();
    uint32_t samples, cpu;
    check(pl_profile_add_metric(flush, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &samples));
    check(pl_profile_add_metric(flush, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, &cpu));
    const int64_t *counts = pl_profile_find_metric(from, PL_METRIC_SAMPLES)->values;
    const int64_t *cpu_ns = pl_profile_find_metric(from, PL_METRIC_CPU)->values;
    PL_AUTO_FREE uint32_t *copies = pl_alloc(from->frames.count, sizeof(*copies));
    PL_TABLE(struct pl_sample) rows = {0};
    PL_AUTO_BUFFER record = {0};
    PL_AUTO_IDS frames = {0};
    for (int i = 0; i < RATE_HZ * FLUSH_SECONDS; i++) {
        uint32_t drawn = source->draws.items[pl_random_between(random, 0, source->draws.count)];
        struct pl_sample sample = {0};
        record.size = 0;
        pl_record_add_context(&record, from, drawn, NULL);
        check(pl_record_read_context(pl_buffer_bytes(&record), NULL, flush, &sample));
        for (draw_stack(source, from->samples.stack[drawn], is_open, random, &frames); frames.count;) {
            uint32_t frame = frames.items[--frames.count];
            if (!copies[frame]) {
                record.size = 0;
                pl_record_add_frame(&record, from, frame, source->no_rows, NULL);
                check(pl_record_read_frame(pl_buffer_bytes(&record), NULL, flush, &copies[frame]));
            }
            sample.stack = pl_profile_add_stack(flush, sample.stack, copies[frame]);
        }
        uint32_t row = PL_TABLE_INTERN(&rows, sample);
        if (row == flush->samples.count)
            pl_profile_add_sample(flush, sample);
        flush->metrics.items[samples].values[row]++;
        flush->metrics.items[cpu].values[row] +=
            llround((double)cpu_ns[drawn] / (double)counts[drawn] * source->weight_scale);
    }
    PL_TABLE_FINI(&rows);
    flush->run = (struct pl_run){.rate_hz = RATE_HZ, .duration_ns = FLUSH_SECONDS * PL_SECOND};
    return flush;
}

static uint64_t pprof_size(const struct pl_profile *flush)
{
    PL_AUTO(pl_output) output = NULL;
    check(pl_output_open("/dev/null", &output));
    check(pl_format_pprof.write(&(struct pl_write){flush, pl_profile_find_metric(flush, PL_METRIC_CPU), output}));
    check(pl_output_flush(output));
    return pl_output_size(output);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct source source = {pl_profile_new()};
    PL_AUTO(pl_input) input = NULL;
    check(pl_input_open(argv[1], &input));
    check(pl_profile_read(source.profile, input, NULL));
    merge_equal_stacks(source.profile);
    study(&source);

    const struct pl_store_options options = {.for_writing = true};
    struct pl_store store;
    check(pl_store_open(argv[2], &options, &store));
    const struct pl_tag tags[] = {{PL_TAG_HOST, "web-1"}, {PL_TAG_SERVICE, "shop"}, {PL_TAG_VERSION, "1.0"}};
    struct pl_random random = {1};
    uint64_t pprof_bytes = 0, rows = 0, write_ns = 0, now_ns = pl_clock_ns(CLOCK_REALTIME);
    for (uint64_t i = 0; i < FLUSHES; i++) {
        PL_AUTO(pl_profile) profile = draw_flush(&source, !strcmp(argv[3], "open"), &random);
        profile->run.start_unix_ns = now_ns - (FLUSHES - i) * profile->run.duration_ns;
        pprof_bytes += i % PPROF_ONE_IN ? 0 : pprof_size(profile) * PPROF_ONE_IN;
        rows += profile->samples.count;
        struct pl_flush flush = {pl_random_next(&random), {tags, PL_COUNT(tags)}, profile};
        write_ns -= pl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        check(store.type->write(store.self, &flush, &(struct pl_delivery){0}));
        write_ns += pl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }
    pl_store_close(&store);
    printf("{\"samples\": %zu, \"stacks\": %zu, \"singles\": %zu, \"growth\": %f, \"flushes\": %d, \"rows\": %" PRIu64
           ", \"pprof_bytes\": %" PRIu64 ", \"write_ns\": %" PRIu64 "}\n",
           source.draws.count, source.stacks, source.singles, source.growth, FLUSHES, rows, pprof_bytes, write_ns);
    pl_profile_free(source.profile);
    free(source.draws.items);
    free(source.seen);
    free(source.no_rows);
    return 0;
}
