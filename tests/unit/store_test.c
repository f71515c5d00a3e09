#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "store/assembly.h"
#include "store/parts.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/schema.h"
#include "unit.h"

static char *new_file(void)
{
    char *path = pl_strdup("/tmp/plateau-unit-XXXXXX");
    assert_int_equal(close(mkstemp(path)), 0);
    return path;
}

#define TEXT(text) pl_profile_add_text(profile, text)

/* One sample with every field of the model, twice; one with no stack or thread; and rows that nothing uses. */
static struct pl_profile *rich_flush(void)
{
    struct pl_profile *profile = pl_profile_new();
    pl_profile_add_stack(profile, 0, pl_profile_add_named_frame(profile, PL_LITERAL("unused"), 0));
    uint32_t kernel =
        pl_profile_add_module(profile, (struct pl_module){TEXT("vmlinux"), TEXT("ab12"), PL_MODULE_KERNEL});
    uint32_t other = pl_profile_add_module(profile, (struct pl_module){TEXT("[python]")});
    uint32_t outer = pl_profile_add_function(profile, (struct pl_function){TEXT("outer"), kernel, TEXT("a.c"), 10});
    struct pl_function odd = {pl_profile_add_bytes(profile, PL_LITERAL("in\0\xff")), other, TEXT("b.h"), UINT32_MAX};
    uint32_t call = pl_profile_add_site(profile, (struct pl_site){outer, TEXT("a.c"), 12});
    uint32_t site =
        pl_profile_add_site(profile, (struct pl_site){pl_profile_add_function(profile, odd), TEXT("c.h"), 3, call});
    pl_profile_add_source(profile, (struct pl_source){UINT64_MAX - 1, TEXT("c.h"), 1});
    uint32_t root = pl_profile_add_stack(profile, 0, pl_profile_add_named_frame(profile, PL_LITERAL("main"), 0));
    uint32_t first = pl_profile_add_label(profile, (struct pl_label){0, TEXT("reason"), TEXT("lock")});
    struct pl_sample sample = {
        .thread = pl_profile_add_thread(profile, (struct pl_thread){.name = TEXT("pool"), .process_name = TEXT("app")}),
        .stack = pl_profile_add_stack(profile, root,
                                      pl_profile_add_frame(profile, (struct pl_frame){UINT64_MAX, kernel, site})),
        .labels = pl_profile_add_label(profile, (struct pl_label){first, TEXT("gil"), 0}),
        .end = PL_END_NO_RULE};
    uint32_t metric;
    assert_ok(pl_profile_add_metric(profile, "inuse_space", "bytes", true, &metric));
    for (int i = 0; i < 2; i++)
        assert_ok(pl_profile_add_value(profile, pl_profile_add_sample(profile, sample), metric, 125, 1));
    assert_ok(pl_profile_add_value(profile, pl_profile_add_sample(profile, (struct pl_sample){0}), metric, -7, 0));
    profile->run = (struct pl_run){.engine = TEXT("perf"),
                                   .command = TEXT("./app"),
                                   .rate_hz = 99,
                                   .start_unix_ns = 1000,
                                   .duration_ns = 50,
                                   .lost = 3};
    return profile;
}

#define assert_text(string, text) assert_string_equal(pl_profile_text(profile, string), text)

static void check_frames(const struct pl_profile *profile, uint32_t stack)
{
    const struct pl_frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    const struct pl_module *module = &profile->modules.items[frame->module];
    assert_true(frame->elf_addr == UINT64_MAX && module->kind == PL_MODULE_KERNEL);
    assert_text(module->path, "vmlinux");
    assert_text(module->build_id, "ab12");
    PL_AUTO_BUFFER text = {0};
    for (struct pl_calls calls = pl_calls_of(profile, stack); calls.site; pl_calls_next(profile, &calls)) {
        const struct pl_site *site = &profile->sites.items[calls.site];
        const struct pl_function *function = &profile->functions.items[site->function];
        pl_buffer_add_hex(&text, pl_profile_bytes(profile, function->name));
        pl_buffer_printf(&text, " %s %s:%u %s:%u %d;",
                         pl_profile_text(profile, profile->modules.items[function->module].path),
                         pl_profile_text(profile, function->file), function->line, pl_profile_text(profile, site->file),
                         site->line, site->inlined_into != 0);
    }
    assert_string_equal(
        pl_buffer_text(&text),
        "696e00ff [python] b.h:4294967295 c.h:3 1;6f75746572 vmlinux a.c:10 a.c:12 0;6d61696e  :0 :0 0;");
    assert_int_equal(profile->functions.count, 4);
    assert_int_equal(profile->sources.count, 2);
    assert_true(profile->sources.items[1].digest == UINT64_MAX - 1 && profile->sources.items[1].is_newer);
    assert_text(profile->sources.items[1].file, "c.h");
}

static void check_rich(const struct pl_profile *profile, const pl_periods *periods)
{
    const struct pl_samples *samples = &profile->samples;
    assert_int_equal(samples->count, 2);
    size_t rich = samples->stack[0] ? 0 : 1, bare = 1 - rich;
    check_frames(profile, samples->stack[rich]);
    assert_text(profile->threads.items[samples->thread[rich]].name, "pool");
    assert_text(profile->threads.items[samples->thread[rich]].process_name, "app");
    assert_text(pl_profile_label(profile, rich, "reason"), "lock");
    assert_text(profile->labels.items[samples->labels[rich]].key, "gil");
    assert_int_equal(samples->end[rich], PL_END_NO_RULE);
    assert_false(samples->stack[bare] || samples->thread[bare] || samples->labels[bare] || samples->end[bare]);
    const struct pl_metric *metric = pl_profile_find_metric(profile, "inuse_space");
    assert_text(metric->unit, "bytes");
    assert_true(metric->sampled && metric->decimals == 1 && metric->values[rich] == 250 && metric->values[bare] == -70);
    const struct pl_run *run = &profile->run;
    assert_text(run->engine, "perf");
    assert_text(run->command, "./app");
    assert_true(run->rate_hz == 99 && run->start_unix_ns == 1000 && run->duration_ns == 50 && run->lost == 3);
    assert_int_equal(periods->count, 1);
    assert_memory_equal(periods->items, &((struct pl_period){1000, 1, 50, .level_flushes = 1}),
                        sizeof(struct pl_period));
}

static const struct pl_selection everything = {0, UINT64_MAX};

TEST(the_embedded_store_keeps_every_field_and_each_flush_once)
{
    PL_AUTO_FREE char *path = new_file();
    PL_AUTO(pl_profile) flush = rich_flush();
    const struct pl_store_options options = {.for_writing = true};
    struct pl_store store;
    assert_ok(pl_store_open(path, &options, &store));
    for (int i = 0; i < 2; i++)
        assert_ok(
            store.type->write(store.self, &(struct pl_flush){UINT64_MAX, .profile = flush}, &(struct pl_delivery){0}));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    pl_periods periods = {0};
    assert_ok(store.type->read(store.self, &everything, profile, &periods));
    check_rich(profile, &periods);
    periods.count = 0;
    assert_ok(store.type->costs(store.self, &everything, "outer", "inuse_space", &periods));
    assert_true(periods.items->total == 180 && periods.items->inclusive == 250 && periods.items->self == 0);
    free(periods.items);
    pl_store_close(&store);
    remove(path);
}

/* Each flush has the same stacks in two threads, and the store has their frames again for each version of the source.
 */
TEST(equal_samples_of_a_period_merge_though_their_source_has_changed)
{
    PL_AUTO_FREE char *path = new_file();
    PL_AUTO(pl_profile) profile = pl_profile_new();
    uint32_t metric, function = pl_profile_add_function(profile, (struct pl_function){TEXT("f"), 0, TEXT("a.c")});
    uint32_t site = pl_profile_add_site(profile, (struct pl_site){function, TEXT("a.c")});
    uint32_t source = pl_profile_add_source(profile, (struct pl_source){.file = TEXT("a.c")});
    assert_ok(pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &metric));
    for (uint32_t i = 0; i < 6; i++) {
        uint32_t frame = pl_profile_add_frame(profile, (struct pl_frame){i / 2, 0, site});
        struct pl_sample sample = {
            .thread = pl_profile_add_thread(profile, (struct pl_thread){.name = TEXT(i % 2 ? "odd" : "even")}),
            .stack = pl_profile_add_stack(profile, 0, frame)};
        assert_ok(pl_profile_add_value(profile, pl_profile_add_sample(profile, sample), metric, 1, 0));
    }
    const struct pl_store_options options = {.for_writing = true};
    struct pl_store store;
    assert_ok(pl_store_open(path, &options, &store));
    for (uint64_t i = 0; i < 4; i++) {
        profile->sources.items[source].digest = profile->run.start_unix_ns = i;
        assert_ok(store.type->write(store.self, &(struct pl_flush){i, .profile = profile}, &(struct pl_delivery){0}));
    }
    PL_AUTO(pl_profile) read = pl_profile_new();
    pl_periods periods = {0};
    assert_ok(store.type->read(store.self, &(struct pl_selection){0, UINT64_MAX, .step_ns = 2}, read, &periods));
    assert_int_equal(read->stacks.count, profile->stacks.count);
    assert_int_equal(read->samples.count, 2 * 6);
    for (size_t i = 0; i < read->samples.count; i++)
        assert_true(read->metrics.items->values[i] == 2 && read->samples.time_ns[i] == i / 6 * 2);
    free(periods.items);
    pl_store_close(&store);
    remove(path);
}

TEST(parts_known_by_hash_keep_every_field)
{
    PL_AUTO(pl_profile) flush = rich_flush();
    PL_AUTO(pl_parts) parts = pl_parts_of(flush);
    PL_AUTO(pl_profile) profile = pl_profile_new();
    pl_periods periods = {0};
    PL_AUTO(pl_assembly) assembly = pl_assembly_new(&everything, profile, &periods);
    uint32_t layout;
    assert_ok(pl_assembly_add_layout(assembly, pl_buffer_bytes(&parts->layout), &layout));
    pl_assembly_add_flushes(assembly, layout, &(struct pl_flush_sums){1000, 1050, 1, 50, 3});
    for (size_t i = 0; i < parts->frames.count; i++) {
        PL_AUTO_BUFFER record = {0};
        pl_record_add_frame(&record, flush, parts->frames.items[i].id, parts->source_of_file, NULL);
        assert_ok(pl_assembly_add_frame(assembly, parts->frames.items[i].hash, pl_buffer_bytes(&record)));
    }
    pl_hashes frames = {0};
    for (size_t i = 0; i < parts->rows.count; i++) {
        struct pl_part stack = parts->stacks.items[parts->rows.items[i].stack];
        struct pl_part context = parts->contexts.items[parts->rows.items[i].context];
        PL_AUTO_BUFFER record = {0};
        pl_record_add_context(&record, flush, context.id, NULL);
        pl_parts_list_frames(parts, stack.id, &frames);
        assert_ok(pl_assembly_add_stack(assembly, stack.hash, frames.items, frames.count));
        assert_ok(pl_assembly_add_context(assembly, context.hash, pl_buffer_bytes(&record)));
        assert_ok(pl_assembly_add_row(assembly, 0, layout, stack.hash, context.hash, pl_parts_values(parts, i), 1));
    }
    assert_ok(pl_assembly_finish(assembly));
    check_rich(profile, &periods);
    free(frames.items);
    free(periods.items);
}

static void check_rounding(uint32_t rows, int64_t most_moved_ns)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    const char *names[] = {PL_METRIC_SAMPLES, PL_METRIC_CPU, PL_METRIC_WALL};
    for (uint32_t i = 0, index; i < PL_COUNT(names); i++)
        assert_ok(pl_profile_add_metric(profile, names[i], "", true, &index));
    struct pl_metric *metrics = profile->metrics.items;
    struct pl_random random = {rows};
    uint32_t frame = pl_profile_add_named_frame(profile, PL_LITERAL("f"), 0);
    for (uint32_t i = 0; i < rows; i++) {
        pl_profile_add_sample(profile, (struct pl_sample){.stack = pl_profile_add_stack(profile, i, frame)});
        metrics[0].values[i] = 1 + (i % 50 == 7);
        metrics[1].values[i] = (int64_t)pl_random_between(&random, 1, 16000000) * metrics[0].values[i];
        metrics[2].values[i] = metrics[1].values[i] + i;
    }
    PL_AUTO(pl_parts) parts = pl_parts_of(profile);
    int64_t moved_ns = 0;
    for (uint32_t i = 0; i < rows; i++) {
        const int64_t *values = pl_parts_values(parts, i);
        assert_true(values[0] == metrics[0].values[i] && values[1] >= 0 && values[2] == values[1] + i);
        assert_true(llabs(values[1] - metrics[1].values[i]) <= most_moved_ns);
        moved_ns += values[1] - metrics[1].values[i];
    }
    assert_int_equal(moved_ns, 0);
}

TEST(rounding_moves_a_row_little_and_the_total_not_at_all)
{
    check_rounding(100, 0);
    check_rounding(5000, 8200000 / 2);
}

static uint64_t of_any_length(struct pl_random *random)
{
    uint64_t length = pl_random_between(random, 0, 66);
    return length == 65 ? UINT64_MAX : length ? pl_random_next(random) >> (64 - length) : 0;
}

TEST(blobs_keep_numbers_of_any_length_and_notice_any_changed_bit)
{
    struct pl_random random = {1};
    for (uint32_t count = 0; count < 100; count++) {
        PL_AUTO_STORED_SAMPLES samples = {.width = 1 + count % 5};
        for (uint32_t i = 0; i < count; i++) {
            PL_VEC_PUSH(&samples.rows,
                        (struct pl_stored_row){i % 3 ? 5 : of_any_length(&random), of_any_length(&random), i / 2});
            for (size_t j = 0; j < samples.width; j++)
                PL_VEC_PUSH(&samples.tuples, (int64_t)of_any_length(&random));
        }
        PL_AUTO_BUFFER blob = {0};
        pl_stored_samples_pack(&samples, &blob);
        PL_AUTO_STORED_SAMPLES read = {0};
        assert_ok(pl_stored_samples_unpack(pl_buffer_bytes(&blob), &read));
        assert_true(read.rows.count == count && read.width == samples.width);
        for (uint32_t i = 0; i < count; i++) {
            const struct pl_stored_row *a = &samples.rows.items[i], *b = &read.rows.items[i];
            assert_true(a->context == b->context && a->stack == b->stack);
            assert_memory_equal(pl_stored_values(&samples, a), pl_stored_values(&read, b),
                                read.width * sizeof(int64_t));
        }
        blob.data[pl_random_between(&random, 0, blob.size)] ^= (uint8_t)(1 << count % 8);
        PL_AUTO(pl_error) err = pl_stored_samples_unpack(pl_buffer_bytes(&blob), &read);
        assert_true(err && !read.rows.count);
    }
}

static const char *const steps[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (20)",
                                    "ALTER TABLE t ADD COLUMN b; UPDATE t SET b = a + 1", "UPDATE t SET b = 2 * b",
                                    "UPDATE t SET b = 0; SELECT * FROM absent"};

/* Opens the file as a plateau of that version would. 0 if it is refused. */
static uint64_t ask_as(size_t version, const char *path, bool for_writing)
{
    PL_AUTO(pl_database) database = NULL;
    PL_AUTO(pl_error) err = pl_schema_open(&(struct pl_schema){steps, version}, path, for_writing, &database);
    return err ? 0 : version == 1 ? PL_ASK(database, "SELECT a FROM t") : PL_ASK(database, "SELECT b FROM t");
}

TEST(only_writers_upgrade_a_store_and_wholly_or_not_at_all)
{
    PL_AUTO_FREE char *path = new_file();
    const struct pl_schema first = {steps, 1};
    PL_AUTO(pl_database) old_agent = NULL;
    assert_ok(pl_schema_open(&first, path, true, &old_agent));
    assert_int_equal(ask_as(3, path, false), 42);
    assert_int_equal(ask_as(4, path, true), 0);
    assert_int_equal(ask_as(1, path, true), 20);
    assert_int_equal(ask_as(3, path, true), 42);
    assert_int_equal(ask_as(3, path, true), 42);
    assert_int_equal(ask_as(2, path, false), 0);
    pl_schema_begin(&first, old_agent, true);
    PL_AUTO(pl_error) err = pl_database_finish(old_agent);
    assert_non_null(strstr(message_of(err), "use a newer plateau"));
    pl_database_close(PL_MOVE(old_agent));
    remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_embedded_store_keeps_every_field_and_each_flush_once),
        cmocka_unit_test(equal_samples_of_a_period_merge_though_their_source_has_changed),
        cmocka_unit_test(parts_known_by_hash_keep_every_field),
        cmocka_unit_test(rounding_moves_a_row_little_and_the_total_not_at_all),
        cmocka_unit_test(blobs_keep_numbers_of_any_length_and_notice_any_changed_bit),
        cmocka_unit_test(only_writers_upgrade_a_store_and_wholly_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
