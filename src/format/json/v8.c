/* V8's .cpuprofile and .heapprofile: Profiler.Profile and HeapProfiler.SamplingHeapProfile in the Chrome DevTools
 * Protocol. Both may have "head" and "samples", so only the nodes tell which one a file is. */
#include <math.h>

#include "base/clock.h"
#include "codec/words.h"
#include "format/json/v8_tree.h"

enum {
    WINDOW = 1 << 16 /* How many places a sample may come late, and still be put in order. */
};

struct reader {
    struct pl_read *read;
    struct pl_v8_tree tree;
    struct pl_column samples; /* Nodes' ids. */
    struct pl_column times;   /* In microseconds. */
    double start, end;
    bool has_head, has_deltas, has_all_samples;

    struct pl_tally tally;
    uint32_t thread, idle_name;
    uint32_t counts, cpu, wall;
    bool timed;
};

static void *v8_begin(struct pl_read *read, struct pl_spill *spill)
{
    struct reader *reader = PL_NEW(struct reader);
    reader->read = read;
    reader->samples.spill = reader->times.spill = spill;
    reader->tree.profile = reader->tally.profile = read->profile;
    return reader;
}

static void v8_end(void *self)
{
    struct reader *reader = self;
    pl_v8_tree_fini(&reader->tree);
    pl_column_clear(&reader->samples);
    pl_tally_fini(&reader->tally);
    pl_column_clear(&reader->times);
    free(reader);
}

/* An id in a CPU profile, and an object in a heap profile. */
static uint32_t read_sample(struct pl_json_reader *json)
{
    if (pl_json_peek(json) != PL_JSON_OBJECT)
        return pl_document_uint(pl_json_read_number(json));
    uint32_t id = 0;
    for (pl_json_enter(json, '{'); pl_json_next_key(json);) {
        if (PL_JSON_KEY_IS(json, "nodeId"))
            id = pl_document_uint(pl_json_read_number(json));
        else
            pl_json_skip(json);
    }
    return id;
}

static void v8_read_member(void *self, struct pl_json_reader *json, __attribute__((unused)) bool shared)
{
    struct reader *reader = self;
    if (PL_JSON_KEY_IS(json, "nodes")) {
        for (pl_json_enter(json, '['); pl_json_next_item(json);)
            pl_v8_tree_read(&reader->tree, json);
    } else if (PL_JSON_KEY_IS(json, "head")) {
        reader->has_head = true;
        pl_v8_tree_read(&reader->tree, json);
    } else if (PL_JSON_KEY_IS(json, "samples")) {
        for (pl_json_enter(json, '['); pl_json_next_item(json);) {
            uint32_t id = read_sample(json);
            if (!json->stopped)
                pl_column_add(&reader->samples, id);
        }
        reader->has_all_samples = !json->stopped;
    } else if (PL_JSON_KEY_IS(json, "startTime")) {
        reader->start = pl_json_read_number(json);
    } else if (PL_JSON_KEY_IS(json, "endTime")) {
        reader->end = pl_json_read_number(json);
    } else {
        reader->has_deltas = PL_JSON_KEY_IS(json, "timeDeltas");
        pl_column_clear(&reader->times);
        pl_document_read_numbers(json, &reader->times);
    }
}

/* The samples are only counted: selfSize is V8's own estimate from them. */
static struct pl_error *add_heap(struct reader *reader)
{
    struct pl_profile *profile = reader->read->profile;
    const struct pl_v8_tree *tree = &reader->tree;
    bool counted = reader->has_all_samples && reader->samples.count;
    uint32_t bytes;
    PL_TRY(pl_profile_add_metric(profile, PL_METRIC_INUSE_SPACE, PL_UNIT_BYTES, true, &bytes));
    if (counted)
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &reader->counts));
    PL_AUTO_COLUMN_READER ids = {&reader->samples};
    for (size_t i = 0; i < reader->samples.count; i++) {
        uint32_t node = pl_v8_tree_find(tree, pl_column_next(&ids));
        if (node != PL_NO_ID)
            tree->nodes.items[node].hits++;
        else
            reader->read->run.lost++; /* Allocated while V8 was writing out the tree. */
    }
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct pl_v8_node *node = &tree->nodes.items[i];
        if (!(node->bytes > 0) && node->hits == 0)
            continue;
        size_t row;
        PL_TRY(pl_tally_add(&reader->tally, (struct pl_sample){.stack = node->stack}, &row));
        PL_TRY(pl_document_add_value(profile, row, bytes, node->bytes));
        if (counted)
            PL_TRY(pl_document_add_value(profile, row, reader->counts, node->hits));
    }
    return NULL;
}

static struct pl_error *add_metrics(struct reader *reader, double interval_ns)
{
    struct pl_profile *profile = reader->read->profile;
    reader->timed = interval_ns > 0;
    if (reader->timed) {
        reader->read->run.rate_hz = pl_document_uint(round((double)PL_SECOND / interval_ns));
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_CPU, PL_UNIT_NANOSECONDS, true, &reader->cpu));
        PL_TRY(pl_profile_add_metric(profile, PL_METRIC_WALL, PL_UNIT_NANOSECONDS, true, &reader->wall));
    }
    return pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &reader->counts);
}

static struct pl_error *add_row(struct reader *reader, const struct pl_v8_node *node, struct pl_sample sample,
                                int64_t count, uint64_t ns)
{
    struct pl_profile *profile = reader->read->profile;
    sample.thread = reader->thread;
    size_t row;
    PL_TRY(pl_tally_add(&reader->tally, sample, &row));
    if (reader->timed && node->name != reader->idle_name)
        PL_TRY(pl_profile_add_value(profile, row, reader->cpu, (int64_t)ns, 0));
    if (reader->timed)
        PL_TRY(pl_profile_add_value(profile, row, reader->wall, (int64_t)ns, 0));
    return pl_profile_add_value(profile, row, reader->counts, count, 0);
}

/* Without a list of samples, each hit stands for an equal part of the run. */
static struct pl_error *add_hits(struct reader *reader, double all_hits)
{
    const struct pl_v8_tree *tree = &reader->tree;
    double interval_ns = all_hits > 0 ? (double)reader->read->run.duration_ns / all_hits : 0;
    PL_TRY(add_metrics(reader, interval_ns));
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct pl_v8_node *node = &tree->nodes.items[i];
        double left = node->hits;
        for (uint32_t tick = 0; left > 0; tick++) {
            struct pl_v8_tick part = tick < node->tick_count ? tree->ticks.items[node->first_tick + tick]
                                                             : (struct pl_v8_tick){0, UINT32_MAX};
            double hits = PL_MIN(left, part.count);
            struct pl_sample sample = {.stack = pl_v8_tree_stack_at(tree, node, part.line)};
            PL_TRY(add_row(reader, node, sample, (int64_t)hits, pl_document_ns(hits * interval_ns)));
            left -= hits;
        }
    }
    return NULL;
}

/* A walk along the samples' times, which it counts from the start. */
struct clock {
    struct pl_column_reader times;
    double now, origin;
    bool has_deltas, started;
};

static void clock_fini(struct clock *clock)
{
    pl_column_reader_fini(&clock->times);
}
#define AUTO_CLOCK __attribute__((cleanup(clock_fini))) struct clock

static inline uint64_t next_time_ns(struct clock *clock)
{
    double time = pl_column_next(&clock->times);
    clock->origin = clock->started ? clock->origin : time;
    clock->started = true;
    if (!isnan(time))
        clock->now = clock->has_deltas ? clock->now + time : time - clock->origin;
    return pl_document_ns(clock->now * PL_US);
}

/* Samples that have no time follow the others, at the mean interval. */
struct pace {
    size_t timed;
    uint64_t last_timed_ns;
    double interval_ns;
};

static struct pace find_pace(const struct reader *reader)
{
    struct pace pace = {PL_MIN(reader->times.count, reader->samples.count)};
    AUTO_CLOCK clock = {{&reader->times}, .has_deltas = reader->has_deltas};
    uint64_t first_ns = UINT64_MAX;
    for (size_t i = 0; i < pace.timed; i++) {
        uint64_t time_ns = next_time_ns(&clock);
        first_ns = PL_MIN(first_ns, time_ns);
        pace.last_timed_ns = PL_MAX(pace.last_timed_ns, time_ns);
    }
    pace.interval_ns = pace.timed > 1 ? (double)(pace.last_timed_ns - first_ns) / (double)(pace.timed - 1)
                                      : (double)reader->read->run.duration_ns / (double)reader->samples.count;
    return pace;
}

static uint64_t untimed_ns(struct pace pace, size_t sample)
{
    size_t intervals = pace.timed ? sample + 1 - pace.timed : sample;
    return pl_document_ns((double)pace.last_timed_ns + (double)intervals * pace.interval_ns);
}

struct moment {
    uint64_t time_ns;
    uint32_t node, place; /* In the window. */
};

static int by_time(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    return a->time_ns != b->time_ns ? PL_ORDER(a->time_ns, b->time_ns) : PL_ORDER(a->place, b->place);
}

/* V8 merges samples from two queues, so some come late. They are seldom far out, which suits an insertion sort. */
static void sort_by_time(struct moment *moments, size_t sorted, size_t count)
{
    size_t moves_left = 8 * count;
    for (size_t i = sorted; i < count; i++) {
        struct moment moment = moments[i];
        size_t at = i;
        for (; at && moves_left && moments[at - 1].time_ns > moment.time_ns; at--, moves_left--)
            moments[at] = moments[at - 1];
        moments[at] = moment;
    }
    if (moves_left)
        return;
    for (uint32_t i = 0; i < count; i++)
        moments[i].place = i;
    qsort(moments, count, sizeof(*moments), by_time);
}

/* The file says how often each line of a node was hit, but not when. So its samples are dealt to the lines in turn. */
struct dealer {
    double samples, dealt, ticks, ticks_passed;
    uint32_t next_tick, stack;
};

static uint32_t deal_stack(const struct pl_v8_tree *tree, const struct pl_v8_node *node, struct dealer *dealer)
{
    if (!node->tick_count)
        return node->stack;
    const struct pl_v8_tick *ticks = &tree->ticks.items[node->first_tick];
    for (uint32_t i = 0; !dealer->next_tick && i < node->tick_count; i++)
        dealer->ticks += ticks[i].count;
    double position = (dealer->dealt++ + 0.5) * dealer->ticks / dealer->samples;
    while (dealer->ticks_passed < position && dealer->next_tick < node->tick_count) {
        dealer->ticks_passed += ticks[dealer->next_tick].count;
        dealer->stack = pl_v8_tree_stack_at(tree, node, ticks[dealer->next_tick++].line);
    }
    return dealer->stack;
}

static struct pl_error *count_samples(struct reader *reader, struct dealer *dealers)
{
    PL_AUTO_COLUMN_READER ids = {&reader->samples};
    for (size_t i = 0; i < reader->samples.count; i++) {
        double id = pl_column_next(&ids);
        uint32_t node = pl_v8_tree_find(&reader->tree, id);
        if (node == PL_NO_ID && reader->read->run.cut)
            return pl_document_lacks(reader->read, "last node");
        if (node == PL_NO_ID)
            return pl_error_new(PL_ERR_CORRUPT, "sample %zu is of node %.0f, which isn't there; the file is damaged",
                                i + 1, id);
        dealers[node].samples++;
    }
    return NULL;
}

/* As in Chrome's DevTools, a sample lasts until the next. So there must be one more moment than `count`. */
static struct pl_error *add_moments(struct reader *reader, struct dealer *dealers, const struct moment *moments,
                                    size_t count)
{
    for (const struct moment *moment = moments; moment < moments + count; moment++) {
        const struct pl_v8_node *node = &reader->tree.nodes.items[moment->node];
        struct pl_sample sample = {moment->time_ns, .stack = deal_stack(&reader->tree, node, &dealers[moment->node])};
        PL_TRY(add_row(reader, node, sample, 1, moment[1].time_ns - moment->time_ns));
    }
    return NULL;
}

/* The last sample lasts for the mean interval, or until the run's stated end. */
static uint64_t settle_end_ns(struct reader *reader, struct pace pace)
{
    struct pl_run *run = &reader->read->run;
    uint64_t last_ns = untimed_ns(pace, reader->samples.count - 1);
    uint64_t end_ns = last_ns + pl_document_ns(pace.interval_ns);
    if (run->duration_ns <= last_ns)
        run->duration_ns = end_ns;
    return PL_MIN(end_ns, run->duration_ns);
}

static struct pl_error *add_samples(struct reader *reader)
{
    size_t count = reader->samples.count, held = 0, sorted = 0;
    PL_AUTO_FREE struct dealer *dealers = pl_alloc(reader->tree.nodes.count, sizeof(*dealers));
    PL_TRY(count_samples(reader, dealers));
    struct pace pace = find_pace(reader);
    PL_TRY(add_metrics(reader, pace.interval_ns));
    uint64_t end_ns = settle_end_ns(reader, pace), reached_ns = 0;
    pl_document_expect(&reader->tally, count, end_ns);

    PL_AUTO_FREE struct moment *window = pl_alloc(PL_MIN(count, 2 * (size_t)WINDOW) + 1, sizeof(*window));
    PL_AUTO_COLUMN_READER ids = {&reader->samples};
    AUTO_CLOCK clock = {{&reader->times}, .has_deltas = reader->has_deltas};
    for (size_t i = 0; i < count; i++) {
        if (held == 2 * (size_t)WINDOW) {
            sort_by_time(window, sorted, held);
            PL_TRY(add_moments(reader, dealers, window, WINDOW));
            memcpy(window, window + WINDOW, WINDOW * sizeof(*window));
            held = sorted = WINDOW;
            reached_ns = window->time_ns;
        }
        uint64_t time_ns = i < pace.timed ? next_time_ns(&clock) : untimed_ns(pace, i);
        uint32_t node = pl_v8_tree_find(&reader->tree, pl_column_next(&ids));
        if (node != PL_NO_ID) /* Otherwise the spill has failed. */
            window[held++] = (struct moment){PL_MAX(time_ns, reached_ns), node};
    }
    sort_by_time(window, sorted, held);
    window[held].time_ns = held ? PL_MAX(end_ns, window[held - 1].time_ns) : 0;
    return add_moments(reader, dealers, window, held);
}

static struct pl_error *v8_finish(void *self)
{
    struct reader *reader = self;
    struct pl_read *read = reader->read;
    struct pl_v8_tree *tree = &reader->tree;
    double hits = 0;
    bool has_names = false;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        hits += tree->nodes.items[i].hits;
        has_names |= tree->nodes.items[i].name || tree->nodes.items[i].file;
    }
    if (!has_names)
        return pl_document_lacks(read, "call frames");
    PL_TRY(pl_v8_tree_link(tree));
    read->run.format =
        pl_profile_add_text(read->profile, tree->has_sizes ? pl_format_heapprofile.name : pl_format_cpuprofile.name);
    if (tree->has_sizes)
        return add_heap(reader);

    uint32_t name = pl_profile_add_text(read->profile, "JavaScript");
    reader->thread = pl_profile_add_thread(read->profile, (struct pl_thread){.name = name, .process_name = name});
    reader->idle_name = pl_profile_add_text(read->profile, "(idle)");
    /* The form with a "head" gives its start and end in seconds. */
    double unit_ns = reader->has_head && !reader->has_deltas ? PL_SECOND : PL_US;
    read->run.duration_ns = pl_document_ns((reader->end - reader->start) * unit_ns);
    if (reader->samples.count && (reader->has_all_samples || hits == 0))
        return add_samples(reader);
    return add_hits(reader, hits);
}

const struct pl_json_dialect pl_dialect_v8 = {
    .signs =
        (const struct pl_json_sign[]){
            {"nodes", PL_JSON_ARRAY},
            {"head", PL_JSON_OBJECT},
            {"samples", PL_JSON_ARRAY},
            {"timeDeltas", PL_JSON_ARRAY},
            {"timestamps", PL_JSON_ARRAY},
            {"startTime", PL_JSON_NUMBER},
            {"endTime", PL_JSON_NUMBER},
            {0},
        },
    .begin = v8_begin,
    .read_member = v8_read_member,
    .finish = v8_finish,
    .end = v8_end,
};

static bool mentions_sizes(struct pl_bytes head)
{
    return pl_words_contain(head, PL_LITERAL("\"selfSize\""));
}

static bool cpuprofile_matches(struct pl_bytes head)
{
    return pl_document_matches(head, &pl_dialect_v8) && !mentions_sizes(head);
}

static bool heapprofile_matches(struct pl_bytes head)
{
    return pl_document_matches(head, &pl_dialect_v8) && mentions_sizes(head);
}

const struct pl_format pl_format_cpuprofile = {
    .name = "cpuprofile",
    .matches = cpuprofile_matches,
    .read = pl_document_read,
};

const struct pl_format pl_format_heapprofile = {
    .name = "heapprofile",
    .matches = heapprofile_matches,
    .read = pl_document_read,
};
