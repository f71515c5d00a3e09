#include "store/sqlite/reader.h"

#include <inttypes.h>

#include "store/assembly.h"
#include "store/function_tally.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/symbols.h"

enum {
    READ_AHEAD = 16
};

/* The flushes with one set of tags and one layout. */
struct series {
    uint64_t id;
    bool is_selected;
    uint32_t labels, layout; /* Among the scan's, and the assembly's. */
    uint64_t flushes;        /* So far. */
};

/* A walk over the selected flushes, in order of time. Each is added to the periods. */
struct scan {
    struct pl_database *database;
    const struct pl_selection *selection;
    struct pl_assembly *assembly;
    struct pl_stored_symbols *symbols;
    struct pl_strings labels;
    PL_TABLE(struct series) series;
    struct pl_rows *flushes;

    uint64_t flush, period;
    uint32_t layout;
    struct pl_stored_samples samples;
};

static void scan_fini(struct scan *scan)
{
    pl_assembly_free(scan->assembly);
    pl_stored_symbols_free(scan->symbols);
    pl_strings_fini(&scan->labels);
    PL_TABLE_FINI(&scan->series);
    pl_stored_samples_fini(&scan->samples);
}
#define AUTO_SCAN __attribute__((cleanup(scan_fini))) struct scan

static struct scan scan_of(struct pl_database *database, const struct pl_selection *selection,
                           struct pl_profile *profile, pl_periods *periods)
{
    return (struct scan){database, selection, pl_assembly_new(selection, profile, periods),
                         pl_stored_symbols_new(database, profile),
                         .flushes = PL_SELECT(database,
                                              "SELECT id, series, start_ns, duration_ns, lost FROM flushes "
                                              "WHERE start_ns >= ? AND start_ns < ? ORDER BY start_ns",
                                              PL_NUMBER(PL_MIN(selection->since_unix_ns, (uint64_t)INT64_MAX)),
                                              PL_NUMBER(PL_MIN(selection->until_unix_ns, (uint64_t)INT64_MAX)))};
}

static bool next_tag(struct pl_cursor *labels, struct pl_tag *tag)
{
    tag->key = pl_cursor_string(labels);
    tag->value = pl_cursor_string(labels);
    return !labels->failed;
}

static bool has_tags(struct pl_bytes labels, struct pl_tags wanted)
{
    size_t found = 0;
    struct pl_tag tag;
    for (struct pl_cursor in = pl_cursor_over(labels); next_tag(&in, &tag);) {
        for (size_t i = 0; i < wanted.count; i++)
            found += !strcmp(tag.key, wanted.items[i].key) && !strcmp(tag.value, wanted.items[i].value);
    }
    return found == wanted.count;
}

static void report_damage(struct scan *scan, struct pl_error *err)
{
    if (err)
        pl_database_fail(scan->database, pl_error_wrap(err, "flush %" PRIu64, scan->flush));
}

static struct series *series_of(struct scan *scan, uint64_t id)
{
    size_t known = scan->series.count, at = PL_TABLE_INTERN_KEY(&scan->series, (struct series){id}, sizeof(id));
    struct series *series = &scan->series.items[at];
    if (at < known)
        return series;
    struct pl_rows *rows = PL_SELECT(scan->database, "SELECT labels, layout FROM series WHERE id = ?", PL_NUMBER(id));
    if (!pl_rows_next(rows)) {
        report_damage(scan, pl_error_new(PL_ERR_CORRUPT, "its labels are missing"));
    } else if (has_tags(pl_rows_bytes(rows, 0), scan->selection->tags)) {
        series->labels = pl_strings_intern(&scan->labels, pl_rows_bytes(rows, 0));
        report_damage(scan, pl_assembly_add_layout(scan->assembly, pl_rows_bytes(rows, 1), &series->layout));
        series->is_selected = !pl_database_has_failed(scan->database);
    }
    return series;
}

static bool next_flush(struct scan *scan)
{
    for (struct pl_rows *rows = scan->flushes; pl_rows_next(rows);) {
        scan->flush = pl_rows_number(rows, 0);
        struct series *series = series_of(scan, pl_rows_number(rows, 1));
        if (!series->is_selected)
            continue;
        uint64_t start_ns = pl_rows_number(rows, 2), duration_ns = pl_rows_number(rows, 3);
        struct pl_flush_sums sums = {start_ns, start_ns + duration_ns, 1, duration_ns, pl_rows_number(rows, 4)};
        pl_assembly_add_flushes(scan->assembly, series->layout, &sums);
        series->flushes++;
        scan->period = pl_selection_period(scan->selection, start_ns);
        scan->layout = series->layout;
        return true;
    }
    return false;
}

static void load_samples(struct scan *scan)
{
    struct pl_rows *rows =
        PL_SELECT(scan->database, "SELECT data FROM samples WHERE flush = ?", PL_NUMBER(scan->flush));
    struct pl_bytes blob = pl_rows_next(rows) ? pl_rows_bytes(rows, 0) : PL_LITERAL("");
    report_damage(scan, pl_stored_samples_unpack(blob, &scan->samples));
    if (scan->samples.width != pl_assembly_layout(scan->assembly, scan->layout)->metric_count) {
        report_damage(scan, pl_error_new(PL_ERR_CORRUPT, "its samples don't match its metrics"));
        scan->samples.rows.count = 0;
    }
}

/* The rows of one period, summed by the store's own ids: a day has millions, and only the distinct ones need a place in
 * the profile. */
struct sum {
    uint64_t context, stack;
    uint32_t layout;
    uint32_t stack_in_profile;
    size_t first_value;
};
#define SUM_KEY_SIZE offsetof(struct sum, stack_in_profile)

struct sums {
    uint64_t period;
    PL_TABLE(struct sum) rows;
    PL_VEC(int64_t) values;
    pl_ids places; /* For each row of the flush in hand: its hash, and then its sum. */
};

static struct pl_error *too_large(void)
{
    return pl_error_new(PL_ERR_UNSUPPORTED, "a sum passes 2^63, the limit; select less");
}

static struct sum key_of(const struct scan *scan, size_t row)
{
    return (struct sum){scan->samples.rows.items[row].context, scan->samples.rows.items[row].stack, scan->layout};
}

/* Each row leads through three large tables. To go through them one at a time lets the cache misses overlap. */
static void find_sums(const struct scan *scan, struct sums *sums)
{
    size_t count = scan->samples.rows.count;
    struct pl_index *index = &sums->rows.index;
    pl_index_reserve(index, index->count + count);
    PL_VEC_RESIZE(&sums->places, count);
    uint32_t *places = sums->places.items;
    for (size_t i = 0; i < count; i++) {
        struct sum key = key_of(scan, i);
        places[i] = pl_hash_key(&key, SUM_KEY_SIZE);
        pl_index_expect(index, places[i]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t probe = places[i];
        places[i] = pl_index_next(index, places[i], &probe);
        if (places[i] != PL_NO_ID)
            __builtin_prefetch(&sums->rows.items[places[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        struct sum key = key_of(scan, i);
        if (places[i] == PL_NO_ID || memcmp(&sums->rows.items[places[i]], &key, SUM_KEY_SIZE) != 0) {
            key.first_value = sums->values.count;
            places[i] = PL_TABLE_INTERN_KEY(&sums->rows, key, SUM_KEY_SIZE);
            if (sums->rows.items[places[i]].first_value == key.first_value)
                PL_VEC_RESIZE(&sums->values, key.first_value + scan->samples.width);
        }
        __builtin_prefetch(sums->values.items + sums->rows.items[places[i]].first_value);
    }
}

static void add_to_sums(struct scan *scan, struct sums *sums)
{
    find_sums(scan, sums);
    const struct pl_stored_samples *samples = &scan->samples;
    bool overflowed = false;
    for (size_t i = 0; i < samples->rows.count; i++) {
        int64_t *sum = sums->values.items + sums->rows.items[sums->places.items[i]].first_value;
        const int64_t *values = pl_stored_values(samples, &samples->rows.items[i]);
        for (size_t j = 0; j < samples->width; j++)
            overflowed |= __builtin_add_overflow(sum[j], values[j], &sum[j]);
    }
    if (overflowed)
        pl_database_fail(scan->database, too_large());
}

static void hand_over(struct scan *scan, struct sums *sums)
{
    for (size_t i = 0; i < sums->rows.count; i++) {
        struct sum *sum = &sums->rows.items[i];
        if (i + READ_AHEAD < sums->rows.count)
            pl_stored_stack_prefetch(scan->symbols, sum[READ_AHEAD].stack);
        sum->stack_in_profile = pl_stored_stack(scan->symbols, sum->stack);
    }
    for (size_t i = 0; i < sums->rows.count && !pl_database_has_failed(scan->database); i++) {
        const struct sum *sum = &sums->rows.items[i];
        if (i + READ_AHEAD < sums->rows.count)
            pl_assembly_prefetch(scan->assembly, sum[READ_AHEAD].stack_in_profile);
        struct pl_sample sample = pl_stored_context(scan->symbols, sum->context);
        sample.stack = sum->stack_in_profile;
        pl_database_fail(scan->database,
                         pl_assembly_add_sample(scan->assembly, sums->period, sum->layout, sample,
                                                sums->values.items + sum->first_value,
                                                pl_assembly_layout(scan->assembly, sum->layout)->metric_count));
    }
    PL_TABLE_CLEAR(&sums->rows);
    sums->values.count = 0;
}

void pl_store_read_profile(struct pl_database *database, const struct pl_selection *selection,
                           struct pl_profile *profile, pl_periods *periods)
{
    AUTO_SCAN scan = scan_of(database, selection, profile, periods);
    struct sums sums = {0};
    while (next_flush(&scan)) {
        if (scan.period != sums.period)
            hand_over(&scan, &sums);
        sums.period = scan.period;
        load_samples(&scan);
        add_to_sums(&scan, &sums);
    }
    hand_over(&scan, &sums);
    if (!pl_database_has_failed(database))
        pl_database_fail(database, pl_assembly_finish(scan.assembly));
    PL_TABLE_FINI(&sums.rows);
    free(sums.values.items);
    pl_ids_fini(&sums.places);
}

static void add_costs(struct scan *scan, struct pl_function_tally *tally, size_t column, struct pl_period *period)
{
    bool fits = true;
    for (size_t i = 0; i < scan->samples.rows.count; i++) {
        const struct pl_stored_row *row = &scan->samples.rows.items[i];
        fits &= pl_function_tally_add(tally, tally->name ? pl_stored_stack(scan->symbols, row->stack) : 0,
                                      pl_stored_values(&scan->samples, row)[column], period);
    }
    if (!fits)
        pl_database_fail(scan->database, too_large());
}

void pl_store_read_costs(struct pl_database *database, const struct pl_selection *selection, const char *function,
                         const char *metric, pl_periods *periods)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    AUTO_SCAN scan = scan_of(database, selection, profile, periods);
    struct pl_function_tally tally = {profile, pl_profile_add_text(profile, function)};
    uint32_t metric_name = pl_profile_add_text(profile, metric);
    while (next_flush(&scan)) {
        const struct pl_layout *layout = pl_assembly_layout(scan.assembly, scan.layout);
        for (size_t i = 0; function && i < layout->metric_count; i++) {
            if (profile->metrics.items[layout->metrics[i].index].name != metric_name)
                continue;
            load_samples(&scan);
            add_costs(&scan, &tally, i, &periods->items[periods->count - 1]);
        }
    }
    if (!pl_database_has_failed(database))
        pl_database_fail(database, pl_assembly_finish(scan.assembly));
    free(tally.places.items);
}

struct counted_tag {
    struct pl_tag tag;
    uint64_t flushes;
};

static int by_tag(const void *left, const void *right)
{
    const struct counted_tag *a = left, *b = right;
    int order = strcmp(a->tag.key, b->tag.key);
    return order ? order : strcmp(a->tag.value, b->tag.value);
}

void pl_store_read_tags(struct pl_database *database, const struct pl_selection *selection,
                        void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    pl_periods periods = {0};
    AUTO_SCAN scan = scan_of(database, selection, profile, &periods);
    while (next_flush(&scan))
        continue;
    PL_VEC(struct counted_tag) tags = {0};
    for (size_t i = 0; i < scan.series.count && !pl_database_has_failed(database); i++) {
        struct counted_tag counted = {.flushes = scan.series.items[i].flushes};
        struct pl_cursor labels = pl_cursor_over(pl_strings_get(&scan.labels, scan.series.items[i].labels));
        while (next_tag(&labels, &counted.tag))
            PL_VEC_PUSH(&tags, counted);
    }
    PL_VEC_SORT(&tags, by_tag);
    for (size_t i = 0; i < tags.count; i++) {
        if (i + 1 < tags.count && !by_tag(&tags.items[i], &tags.items[i + 1]))
            tags.items[i + 1].flushes += tags.items[i].flushes;
        else
            each(context, tags.items[i].tag, tags.items[i].flushes);
    }
    free(tags.items);
    free(periods.items);
}
