#include <stdio.h>

#include "analysis/metric.h"
#include "format/format.h"
#include "format/native/writer.h"
#include "model/builder.h"
#include "os/proc.h"
#include "unit.h"

/* A file in three chunks, with all that the command line can't yet make: labels, edges, a frame that is named late,
 * one that never is, and a new start of the stacks. */
static void write_sample(struct pl_buffer *bytes, size_t chunk_ends[3])
{
    char path[] = "/tmp/plateau-unit-XXXXXX";
    PL_AUTO_CLOSE int fd = mkstemp(path);
    PL_AUTO(pl_output) output = NULL;
    assert_true(fd >= 0);
    assert_ok(pl_output_open(path, &output));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO(pl_native_writer) writer = pl_native_writer_new(profile, output);
    uint32_t metric;
    assert_ok(pl_profile_add_metric(profile, "Ir", PL_UNIT_COUNT, false, &metric));
    uint32_t module = pl_profile_add_module(profile, (struct pl_module){pl_profile_add_text(profile, "/lib/libx.so")});
    uint32_t late = pl_profile_add_unnamed_frame(profile, module, 0x10);
    uint32_t never = pl_profile_add_unnamed_frame(profile, module, 0x20);
    uint32_t labels = pl_profile_add_label(
        profile, (struct pl_label){0, pl_profile_add_text(profile, "k"), pl_profile_add_text(profile, "v")});

    for (size_t chunk = 0; chunk < 3; chunk++) {
        uint32_t stack = pl_profile_add_stack(profile, pl_profile_add_stack(profile, 0, late), never);
        size_t sample =
            pl_profile_add_sample(profile, (struct pl_sample){chunk * 1000, 0, stack, labels, PL_END_NO_RULE});
        assert_ok(pl_profile_add_value(profile, sample, metric, INT64_C(1) << (20 * chunk), 0));
        if (chunk == 1) {
            uint32_t function = pl_profile_add_function(
                profile, (struct pl_function){pl_profile_add_bytes(profile, PL_LITERAL("a\0;b"))});
            uint32_t site = profile->frames.items[late].site =
                pl_profile_add_site(profile, (struct pl_site){function, .line = 7});
            assert_ok(pl_profile_add_edge_value(profile, pl_profile_add_edge(profile, (struct pl_edge){site, site, 5}),
                                                metric, -9, 0));
        }
        assert_ok(pl_native_writer_append(writer, chunk == 2));
        chunk_ends[chunk] = pl_output_size(output);
        pl_profile_forget_samples(profile);
        pl_native_writer_forget_samples(writer);
        pl_profile_forget_stacks(profile);
        pl_native_writer_forget_stacks(writer);
    }
    assert_ok(pl_output_publish(output, false));
    assert_true(pl_proc_read_path(path, bytes));
    remove(path);
}

/* NULL if it is refused. */
static struct pl_profile *read_back(struct pl_bytes bytes)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("sample", bytes);
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO(pl_error) err = pl_profile_read(profile, input, NULL);
    return err ? NULL : PL_MOVE(profile);
}

static struct pl_bytes name_of(const struct pl_profile *profile, uint32_t stack)
{
    uint32_t site = profile->frames.items[profile->stacks.items[stack].frame].site;
    return pl_profile_bytes(profile, profile->functions.items[profile->sites.items[site].function].name);
}

TEST(everything_survives)
{
    PL_AUTO_BUFFER bytes = {0};
    size_t ends[3];
    write_sample(&bytes, ends);
    PL_AUTO(pl_profile) profile = read_back(pl_buffer_bytes(&bytes));
    assert_non_null(profile);
    const struct pl_metric *metric = pl_profile_find_metric(profile, "Ir");
    assert_false(profile->run.cut || metric->sampled);
    assert_int_equal(pl_metric_total(profile, metric), 1 + (INT64_C(1) << 20) + (INT64_C(1) << 40));
    assert_int_equal(profile->samples.time_ns[2], 2000);
    assert_int_equal(profile->samples.end[2], PL_END_NO_RULE);
    assert_string_equal(pl_profile_text(profile, profile->labels.items[profile->samples.labels[2]].value), "v");
    assert_int_equal(profile->edges.items[0].calls, 5);
    assert_int_equal(metric->edge_values.items[0], -9);

    uint32_t stack = profile->samples.stack[0];
    assert_int_equal(stack, profile->samples.stack[2]);
    assert_true(pl_bytes_equal(name_of(profile, stack), PL_LITERAL("libx.so+0x20")));
    assert_true(pl_bytes_equal(name_of(profile, profile->stacks.items[stack].parent), PL_LITERAL("a\0;b")));
}

TEST(a_file_cut_anywhere_opens_up_to_its_last_whole_chunk)
{
    PL_AUTO_BUFFER bytes = {0};
    size_t ends[3];
    write_sample(&bytes, ends);
    for (size_t size = 0; size < bytes.size; size++) {
        PL_AUTO(pl_profile) profile = read_back(pl_bytes_of(bytes.data, size));
        size_t whole = (size >= ends[0]) + (size >= ends[1]);
        assert_int_equal(profile ? profile->samples.count : 0, whole);
        assert_true(profile ? profile->run.cut : !whole);
    }
}

TEST(damage_anywhere_is_noticed)
{
    PL_AUTO_BUFFER bytes = {0};
    size_t ends[3];
    write_sample(&bytes, ends);
    for (size_t at = 0; at < bytes.size; at++) {
        bytes.data[at] ^= 1 << at % 8;
        assert_null(read_back(pl_buffer_bytes(&bytes)));
        bytes.data[at] ^= 1 << at % 8;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_survives),
        cmocka_unit_test(a_file_cut_anywhere_opens_up_to_its_last_whole_chunk),
        cmocka_unit_test(damage_anywhere_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
