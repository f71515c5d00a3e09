#include <inttypes.h>

#include "base/clock.h"
#include "capture/perf/records.h"
#include "format/tally.h"
#include "import/import.h"
#include "import/perf/stack.h"
#include "import/perf/stream.h"
#include "import/perf/tasks.h"

enum {
    RANGE_LIMIT = 1 << 23,
    MISC_DROPPED_BY_FILTER = 1 << 15
};

struct reading {
    uint64_t id, tid; /* An inherited counter counts for each thread apart. */
    uint64_t value;
};

struct reader {
    struct pl_read *read;
    struct pl_perf_header header;
    struct pl_perf_code *code;
    struct pl_perf_tasks tasks;
    struct pl_perf_stacks stacks;
    struct pl_tally tally;
    PL_TABLE(struct reading) last_readings;

    pl_ids metric_of_event; /* PL_NO_ID for one that only carries other records. */
    uint32_t counted_event, count_metric;
    size_t earlier_metrics; /* Those of files read before. */
    bool has_time;
    uint64_t first_ns, damaged;
    uint64_t overflowed, overflowed_by_event, discarded;
};

static bool is_software(const struct pl_perf_event *event, uint64_t config)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

/* A pipe names its events after it has described them, so this waits for the first sample. */
static struct pl_error *add_metrics(struct reader *reader)
{
    struct pl_profile *profile = reader->read->profile;
    while (reader->metric_of_event.count < reader->header.events.count) {
        uint32_t index = (uint32_t)PL_VEC_PUSH(&reader->metric_of_event, PL_NO_ID);
        const struct pl_perf_event *event = &reader->header.events.items[index];
        if (is_software(event, PERF_COUNT_SW_DUMMY))
            continue;
        PL_AUTO_BUFFER name = {0};
        pl_perf_event_add_name(&reader->header, event, &name);
        bool is_time = is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK) ||
                       !strcmp(pl_buffer_text(&name), "offcpu-time");
        PL_TRY(pl_profile_add_metric(profile, pl_buffer_text(&name), is_time ? PL_UNIT_NANOSECONDS : PL_UNIT_COUNT,
                                     true, &reader->metric_of_event.items[index]));
    }
    return pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &reader->count_metric);
}

static struct pl_error *add_weight(struct reader *reader, size_t row, uint32_t event, uint64_t weight)
{
    uint32_t metric = reader->metric_of_event.items[event];
    if (weight > INT64_MAX)
        return pl_error_new(PL_ERR_CORRUPT, "a sample's period passes 2^63, the limit");
    return metric == PL_NO_ID ? NULL : pl_profile_add_value(reader->read->profile, row, metric, (int64_t)weight, 0);
}

/* A group's leader may sample for all its members. Each is then charged what it has counted since the last time. */
static struct pl_error *add_readings(struct reader *reader, size_t row, const struct pl_perf_sample *sample)
{
    for (size_t at = 0; at < sample->readings.size; at += sample->reading_size) {
        uint64_t value = pl_bytes_uint_at(sample->readings, at, 8);
        struct reading key = {pl_bytes_uint_at(sample->readings, at + sample->reading_id_offset, 8)};
        const struct pl_perf_counter *counter = pl_perf_header_counter(&reader->header, key.id);
        if (!counter)
            continue;
        if (reader->header.events.items[counter->event].is_inherited)
            key.tid = (uint32_t)sample->raw.thread.tid;
        uint32_t last = PL_TABLE_INTERN_KEY(&reader->last_readings, key, offsetof(struct reading, value));
        PL_TRY(add_weight(reader, row, counter->event, pl_excess(value, reader->last_readings.items[last].value)));
        reader->last_readings.items[last].value = value;
    }
    return NULL;
}

/* "samples" is of the first event that has any. On a CPU with two kinds of core, the first of all may have none. */
static void count_from_now(struct reader *reader, uint32_t event)
{
    struct pl_profile *profile = reader->read->profile;
    for (size_t i = profile->samples.count - reader->tally.keys.count; i < profile->samples.count; i++)
        profile->metrics.items[reader->count_metric].values[i] = 0;
    reader->counted_event = event;
    const struct pl_perf_event *counted = &reader->header.events.items[event];
    reader->read->run.rate_hz = counted->by_frequency ? (uint32_t)counted->period : 0;
}

static void make_counted_event_default(struct reader *reader)
{
    if (reader->earlier_metrics || reader->counted_event == PL_NO_ID)
        return;
    struct pl_metric *metrics = reader->read->profile->metrics.items, first = metrics[0];
    uint32_t counted = reader->metric_of_event.items[reader->counted_event];
    metrics[0] = metrics[counted];
    metrics[counted] = first;
}

/* perf dates its totals of off-CPU time at the end of time. */
static uint64_t time_since_start(struct reader *reader, uint64_t time_ns)
{
    struct pl_run *run = &reader->read->run;
    if (time_ns > INT64_MAX)
        return run->duration_ns;
    if (!reader->has_time)
        reader->first_ns = time_ns;
    reader->has_time = true;
    time_ns = pl_excess(time_ns, reader->first_ns);
    run->duration_ns = PL_MAX(run->duration_ns, time_ns);
    return time_ns;
}

static struct pl_error *take_sample(struct reader *reader, struct pl_bytes record)
{
    struct pl_perf_sample sample;
    if (!pl_perf_sample_parse(&reader->header, record, &sample)) {
        reader->damaged++;
        return NULL;
    }
    if (reader->metric_of_event.count < reader->header.events.count)
        PL_TRY(add_metrics(reader));
    if (sample.event < reader->counted_event && reader->metric_of_event.items[sample.event] != PL_NO_ID)
        count_from_now(reader, sample.event);

    pl_code_map *map;
    struct pl_sample place = {.time_ns = time_since_start(reader, sample.raw.time_ns),
                              .thread = pl_perf_tasks_find(&reader->tasks, sample.raw.thread, &map)};
    place.stack = pl_perf_stacks_add(&reader->stacks, &sample, map, &place.end);
    size_t row;
    PL_TRY(pl_tally_add(&reader->tally, place, &row));
    if (sample.event == reader->counted_event)
        PL_TRY(pl_profile_add_value(reader->read->profile, row, reader->count_metric, 1, 0));
    return sample.readings.size ? add_readings(reader, row, &sample)
                                : add_weight(reader, row, sample.event, sample.period);
}

static void on_kernel_mapped(void *self, struct pl_thread_id thread, const struct pl_mapping *mapping)
{
    (void)thread;
    pl_perf_code_add_kernel(self, mapping);
}

static struct pl_error *take_change(struct reader *reader, uint64_t type, struct pl_bytes record)
{
    uint64_t misc = pl_bytes_uint_at(record, 4, 2), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct pl_sink sink = pl_perf_tasks_sink(&reader->tasks);
    if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
        if (misc & PERF_RECORD_MISC_MMAP_DATA || mode >= PERF_RECORD_MISC_HYPERVISOR)
            return NULL;
        if (mode == PERF_RECORD_MISC_KERNEL)
            sink = (struct pl_sink){.mapped = on_kernel_mapped, .self = reader->code};
    }
    pl_perf_record_report(record, false, &sink);
    if (reader->tasks.ranges > RANGE_LIMIT)
        return pl_error_new(PL_ERR_UNSUPPORTED, "more than %d mappings at once, the limit", RANGE_LIMIT);
    return NULL;
}

static struct pl_error *take_record(void *self, struct pl_bytes record)
{
    struct reader *reader = self;
    uint64_t type = pl_bytes_uint_at(record, 0, 4);
    switch (type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(reader, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return take_change(reader, type, record);
    case PERF_RECORD_LOST:
        reader->overflowed += pl_bytes_uint_at(record, 16, 8);
        return NULL;
    case PERF_RECORD_LOST_SAMPLES:
        /* With a time it is from the CPU's own sampler. Without, perf counts the rings' overflows a second time. */
        if (pl_perf_record_time(&reader->header, record))
            reader->discarded += pl_bytes_uint_at(record, 8, 8);
        else if (!(pl_bytes_uint_at(record, 4, 2) & MISC_DROPPED_BY_FILTER))
            reader->overflowed_by_event += pl_bytes_uint_at(record, 8, 8);
        return NULL;
    default:
        return NULL;
    }
}

static struct pl_error *read_all(struct reader *reader)
{
    struct pl_read *read = reader->read;
    const struct pl_perf_header *header = &reader->header;
    PL_TRY(pl_perf_stream_read(read, &reader->header, (struct pl_perf_receiver){take_record, reader}));
    if (!header->events.count)
        return pl_error_new(PL_ERR_CORRUPT, "it ends before it describes any event; see whether `perf record` failed");
    PL_TRY(add_metrics(reader));
    make_counted_event_default(reader);

    read->run.command = pl_profile_add_bytes(read->profile, pl_strings_get(&header->strings, header->command));
    read->run.lost = PL_MAX(reader->overflowed, reader->overflowed_by_event) + reader->discarded;
    if (header->clock_unix_ns && reader->has_time)
        read->run.start_unix_ns = header->clock_unix_ns + reader->first_ns - header->clock_ns;
    if (reader->damaged)
        pl_log(read->options->log, PL_LOG_WARNING, "%s: skipped %" PRIu64 " damaged sample%s",
               pl_input_name(read->input), reader->damaged, reader->damaged == 1 ? "" : "s");
    return pl_perf_code_name(reader->code);
}

static bool is_big_endian(struct pl_bytes head)
{
    return pl_bytes_starts_with(head, PL_LITERAL("2ELIFREP"));
}

static struct pl_error *perf_data_read(struct pl_read *read)
{
    struct reader reader = {.read = read, .tally.profile = read->profile, .counted_event = PL_NO_ID};
    reader.earlier_metrics = read->profile->metrics.count;
    reader.header.is_swapped = is_big_endian(pl_input_peek(read->input, 8));
    reader.code = pl_perf_code_new(read, &reader.header);
    reader.tasks = (struct pl_perf_tasks){read->profile, reader.code};
    reader.stacks = (struct pl_perf_stacks){read->profile, reader.code};
    struct pl_error *err = read_all(&reader);
    pl_ids_fini(&reader.metric_of_event);
    PL_TABLE_FINI(&reader.last_readings);
    pl_tally_fini(&reader.tally);
    pl_perf_stacks_fini(&reader.stacks);
    pl_perf_tasks_fini(&reader.tasks);
    pl_perf_code_free(reader.code);
    pl_perf_header_fini(&reader.header);
    return err;
}

/* The header's size follows, as a small number of 64 bits: so no text can pass. */
static bool perf_data_matches(struct pl_bytes head)
{
    return (is_big_endian(head) || pl_bytes_starts_with(head, PL_LITERAL("PERFILE2"))) &&
           !pl_bytes_uint_at(head, 10, 4);
}

const struct pl_format pl_format_perf_data = {
    .name = "perf-data",
    .binary = true,
    .matches = perf_data_matches,
    .read = perf_data_read,
};
