#include "store/clickhouse/query.h"

#include <inttypes.h>

#include "store/clickhouse/symbols.h"
#include "store/function_tally.h"

/* Whatever the user's profile says, a shard that is down or a limit that is reached must fail the query; but a busy
 * shard must not. A block of flushes is far larger than the server expects of that many rows. */
#define SETTINGS \
    "&skip_unavailable_shards=0&read_overflow_mode=throw&timeout_overflow_mode=throw&group_by_overflow_mode=throw" \
    "&set_overflow_mode=throw&sort_overflow_mode=throw&result_overflow_mode=throw" \
    "&connect_timeout_with_failover_ms=10000&max_block_size=256"

#define ANSWER_LIMIT ((size_t)2 << 30)

/* Entries of the selected flushes, summed in groups. */
struct sum {
    uint64_t period, layout, stack, context;
    uint64_t first_start_unix_ns, last_end_unix_ns;
    size_t first_value, value_count;
};

struct query {
    const struct pl_selection *selection;
    const char *table;           /* Of flushes. */
    struct pl_buffer condition;  /* On them. */
    struct pl_buffer partitions; /* A condition that symbols meet too. */
    PL_VEC(struct sum) sums;
    PL_VEC(int64_t) values;
    struct pl_ch_symbols symbols;
};

static void query_fini(struct query *query)
{
    pl_buffer_fini(&query->condition);
    pl_buffer_fini(&query->partitions);
    free(query->sums.items);
    free(query->values.items);
    pl_assembly_free(query->symbols.assembly);
    pl_ch_symbols_fini(&query->symbols);
}
#define AUTO_QUERY __attribute__((cleanup(query_fini))) struct query

static void write_conditions(struct query *query)
{
    const struct pl_selection *selection = query->selection;
    pl_buffer_printf(&query->partitions, "day >= %" PRIu64 " AND day <= %" PRIu64, selection->since_unix_ns / PL_CH_DAY,
                     selection->until_unix_ns / PL_CH_DAY);
    uint64_t service = pl_ch_service_of(selection->tags);
    if (service)
        pl_buffer_printf(&query->partitions, " AND service = %" PRIu64, service);

    struct pl_buffer *sql = &query->condition;
    pl_buffer_printf(sql, "%s AND start_ns >= %" PRIu64 " AND start_ns < %" PRIu64, pl_buffer_text(&query->partitions),
                     selection->since_unix_ns, selection->until_unix_ns);
    pl_buffer_printf(sql, " AND " PL_CH_HOUR " BETWEEN %" PRIu64 " AND %" PRIu64,
                     selection->since_unix_ns / (PL_CH_DAY / 24), selection->until_unix_ns / (PL_CH_DAY / 24));
    for (size_t i = 0; i < selection->tags.count; i++) {
        PL_AUTO_BUFFER key = {0};
        pl_ch_add_literal(&key, pl_bytes_text(selection->tags.items[i].key));
        const char *literal = pl_buffer_text(&key);
        pl_buffer_printf(sql, " AND has(tag_keys, %s) AND tag_values[indexOf(tag_keys, %s)] = ", literal, literal);
        pl_ch_add_literal(sql, pl_bytes_text(selection->tags.items[i].value));
    }
}

/* The tables decide whether all shards are asked, so that a URL with no cluster can't give a part of the answer. */
static struct pl_error *start(struct query *query, struct pl_ch_server *server, const struct pl_selection *selection)
{
    struct pl_ch_schema schema;
    query->selection = selection;
    server->settings = SETTINGS;
    PL_TRY(pl_ch_schema_read(server, &schema));
    if (!schema.exists || (*server->location->cluster && !schema.is_distributed))
        return pl_error_new(PL_ERR_SYSTEM,
                            "%s: no agent has written to the database %s%s%s; check the URL against the agents'",
                            server->address, server->location->database, schema.exists ? " as the cluster " : "",
                            schema.exists ? server->location->cluster : "");
    server->answer_limit = ANSWER_LIMIT;
    write_conditions(query);
    query->table = schema.is_distributed ? "all_flushes" : "flushes";
    query->symbols.server = server;
    query->symbols.table = schema.is_distributed ? "all_symbols" : "symbols";
    query->symbols.condition = pl_buffer_text(&query->partitions);
    return NULL;
}

static bool is_plausible(const struct query *query, const struct sum *sum)
{
    const struct pl_selection *selection = query->selection;
    return sum->first_start_unix_ns >= selection->since_unix_ns &&
           sum->period == pl_selection_period(selection, sum->first_start_unix_ns) &&
           (sum->context ? sum->value_count <= PL_METRIC_LIMIT : sum->value_count == PL_CH_FIGURES);
}

/* The arguments are SQL. The step is quoted because, under FINAL, 18.16 refuses a number that the sorting key has too,
 * which is an hour. */
static struct pl_error *select_groups(struct query *query, const char *stack, const char *context, const char *values,
                                      const char *join)
{
    const struct pl_selection *selection = query->selection;
    struct pl_cursor rows;
    PL_TRY(pl_ch_select(query->symbols.server, &rows,
                        "SELECT intDiv(toUInt64(start_ns - toUInt64('%" PRIu64 "')), toUInt64('%" PRIu64 "')) "
                        "AS period, layout, "
                        "toUInt64(%s) AS stack, toUInt64(%s) AS context, min(start_ns), max(end_ns), %s "
                        "FROM $.%s FINAL %s PREWHERE %s "
                        "GROUP BY period, layout, stack, context ORDER BY period, layout, stack, context",
                        selection->since_unix_ns, selection->step_ns ? selection->step_ns : INT64_MAX, stack, context,
                        values, query->table, join, pl_buffer_text(&query->condition)));
    while (pl_ch_has_row(&rows)) {
        struct sum sum = {.first_value = query->values.count};
        sum.period = pl_ch_get_u64(&rows);
        sum.layout = pl_ch_get_u64(&rows);
        sum.stack = pl_ch_get_u64(&rows);
        sum.context = pl_ch_get_u64(&rows);
        sum.first_start_unix_ns = pl_ch_get_u64(&rows);
        sum.last_end_unix_ns = pl_ch_get_u64(&rows);
        sum.value_count = pl_cursor_varint(&rows);
        rows.failed |= !is_plausible(query, &sum);
        for (size_t i = 0; !rows.failed && i < sum.value_count; i++)
            PL_VEC_PUSH(&query->values, (int64_t)pl_ch_get_u64(&rows));
        PL_VEC_PUSH(&query->sums, sum);
        pl_ch_symbols_want(&query->symbols, PL_CH_LAYOUT, sum.layout);
    }
    return pl_ch_check_rows(query->symbols.server, &rows);
}

/* `stack` and `context` are what to group by: expressions of an entry's `its_stack` and `its_context`. The second must
 * be 0 exactly where `its_context` is. */
static struct pl_error *select_sums(struct query *query, const char *stack, const char *context)
{
    return select_groups(query, stack, context, "sumForEach(its_amounts)",
                         "ARRAY JOIN stacks AS its_stack, contexts AS its_context, amounts AS its_amounts");
}

static const int64_t *values_of(const struct query *query, const struct sum *sum)
{
    return sum->value_count ? query->values.items + sum->first_value : NULL;
}

static struct pl_error *too_large(void)
{
    return pl_error_new(PL_ERR_UNSUPPORTED, "the sums pass 64 bits, which hold 292 years of nanoseconds; select a "
                                            "shorter time, or fewer agents");
}

static struct pl_error *add_flushes(const struct query *query)
{
    for (size_t i = 0; i < query->sums.count; i++) {
        const struct sum *sum = &query->sums.items[i];
        if (sum->context)
            continue;
        const uint64_t *figures = (const uint64_t *)query->values.items + sum->first_value;
        if (figures[PL_CH_MAGNITUDE] > INT64_MAX / PL_CH_MAGNITUDE_UNIT)
            return too_large();
        struct pl_flush_sums sums = {sum->first_start_unix_ns, sum->last_end_unix_ns, figures[PL_CH_FLUSHES],
                                     figures[PL_CH_RECORDED_NS], figures[PL_CH_LOST]};
        pl_assembly_add_flushes(query->symbols.assembly, pl_ch_symbols_layout(&query->symbols, sum->layout), &sums);
    }
    return NULL;
}

struct pl_error *pl_ch_query_profile(struct pl_ch_server *server, const struct pl_selection *selection,
                                     const struct pl_log *log, struct pl_profile *profile, pl_periods *periods)
{
    AUTO_QUERY query = {.symbols.assembly = pl_assembly_new(selection, profile, periods)};
    PL_TRY(start(&query, server, selection));
    PL_TRY(select_sums(&query, "its_stack", "its_context"));
    for (size_t i = 0; i < query.sums.count; i++) {
        if (query.sums.items[i].context) {
            pl_ch_symbols_want(&query.symbols, PL_CH_STACK, query.sums.items[i].stack);
            pl_ch_symbols_want(&query.symbols, PL_CH_CONTEXT, query.sums.items[i].context);
        }
    }
    PL_TRY(pl_ch_symbols_fetch(&query.symbols));
    if (query.symbols.missing)
        pl_log(log, PL_LOG_WARNING,
               "%s: %zu stacks, frames or threads are missing from the table symbols; their samples are counted, "
               "under " PL_NAME_UNKNOWN,
               server->address, query.symbols.missing);

    PL_TRY(add_flushes(&query));
    for (size_t i = 0; i < query.sums.count; i++) {
        const struct sum *sum = &query.sums.items[i];
        if (sum->context)
            PL_TRY(pl_assembly_add_row(query.symbols.assembly, sum->period,
                                       pl_ch_symbols_layout(&query.symbols, sum->layout), sum->stack, sum->context,
                                       values_of(&query, sum), sum->value_count));
    }
    return pl_assembly_finish(query.symbols.assembly);
}

/* A sum's `stack` then says where the function is. */
enum {
    IS_ABSENT,
    IS_ON_STACK,
    IS_ON_TOP,
};

/* The subqueries read each shard's own symbols, which are all that its flushes need. */
static char *where_function_is(const char *partitions, const char *function)
{
    PL_AUTO_BUFFER literal = {0};
    pl_ch_add_literal(&literal, pl_bytes_text(function));
    const char *name = pl_buffer_text(&literal);
    PL_AUTO_FREE char *symbols = pl_sprintf("SELECT hash FROM $.symbols WHERE %s AND kind =", partitions);
    return pl_sprintf("(its_stack IN (%s %d AND arrayJoin(frames) IN (%s %d AND has(functions, %s)))) + "
                      "(its_stack IN (%s %d AND frames[-1] IN (%s %d AND functions[1] = %s)))",
                      symbols, PL_CH_STACK, symbols, PL_CH_FRAME, name, symbols, PL_CH_STACK, symbols, PL_CH_FRAME,
                      name);
}

static struct pl_error *add_cost(const struct query *query, const struct sum *sum, uint32_t metric,
                                 struct pl_period *period)
{
    const struct pl_layout *layout =
        pl_assembly_layout(query->symbols.assembly, pl_ch_symbols_layout(&query->symbols, sum->layout));
    for (size_t i = 0; i < PL_MIN(layout->metric_count, sum->value_count); i++) {
        int64_t value = layout->metrics[i].index == metric ? query->values.items[sum->first_value + i] : 0;
        if (!pl_period_add_cost(period, value, sum->stack != IS_ABSENT, sum->stack == IS_ON_TOP))
            return too_large();
    }
    return NULL;
}

struct pl_error *pl_ch_query_costs(struct pl_ch_server *server, const struct pl_selection *selection,
                                   const char *function, const char *metric, pl_periods *periods)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    AUTO_QUERY query = {.symbols.assembly = pl_assembly_new(selection, profile, periods)};
    PL_TRY(start(&query, server, selection));
    PL_AUTO_FREE char *where = where_function_is(query.symbols.condition, function);
    PL_TRY(select_sums(&query, *function ? where : "0", "its_context != 0"));
    PL_TRY(pl_ch_symbols_fetch(&query.symbols));
    PL_TRY(add_flushes(&query));

    const struct pl_metric *found = pl_profile_find_metric(profile, metric);
    for (size_t i = 0; found && i < query.sums.count; i++) {
        const struct sum *sum = &query.sums.items[i];
        size_t rank = PL_VEC_RANK(periods, start_unix_ns, sum->first_start_unix_ns);
        if (sum->context && rank)
            PL_TRY(add_cost(&query, sum, (uint32_t)(found - profile->metrics.items), &periods->items[rank - 1]));
    }
    return pl_assembly_finish(query.symbols.assembly);
}

/* It reads none of the large columns. */
struct pl_error *pl_ch_query_periods(struct pl_ch_server *server, const struct pl_selection *selection,
                                     pl_periods *periods)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    AUTO_QUERY query = {.symbols.assembly = pl_assembly_new(selection, profile, periods)};
    PL_TRY(start(&query, server, selection));
    PL_AUTO_FREE char *figures = pl_sprintf("[toInt64(count()), sum(toInt64(end_ns - start_ns)), toInt64(0), "
                                            "sum(toInt64(intDiv(end_ns - start_ns, %" PRId64 ") + 1))]",
                                            PL_CH_MAGNITUDE_UNIT);
    PL_TRY(select_groups(&query, "0", "0", figures, ""));
    PL_TRY(pl_ch_symbols_fetch(&query.symbols));
    PL_TRY(add_flushes(&query));
    return pl_assembly_finish(query.symbols.assembly);
}

struct pl_error *pl_ch_query_tags(struct pl_ch_server *server, const struct pl_selection *selection,
                                  void (*each)(void *context, struct pl_tag tag, uint64_t flushes), void *context)
{
    AUTO_QUERY query = {0};
    PL_TRY(start(&query, server, selection));
    struct pl_cursor rows;
    PL_TRY(pl_ch_select(server, &rows,
                        "SELECT its_key, its_value, count() FROM $.%s FINAL "
                        "ARRAY JOIN tag_keys AS its_key, tag_values AS its_value PREWHERE %s "
                        "GROUP BY its_key, its_value ORDER BY its_key, its_value",
                        query.table, pl_buffer_text(&query.condition)));
    PL_AUTO_BUFFER key = {0};
    PL_AUTO_BUFFER value = {0};
    while (pl_ch_has_row(&rows)) {
        key.size = value.size = 0;
        pl_buffer_add(&key, pl_ch_get_string(&rows));
        pl_buffer_add(&value, pl_ch_get_string(&rows));
        uint64_t flushes = pl_ch_get_u64(&rows);
        if (!rows.failed)
            each(context, (struct pl_tag){pl_buffer_text(&key), pl_buffer_text(&value)}, flushes);
    }
    return pl_ch_check_rows(server, &rows);
}
