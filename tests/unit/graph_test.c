/* Profiles that hold calls between pairs of functions, with and without stacks. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/call_graph.h"
#include "analysis/estimate.h"
#include "analysis/filter.h"
#include "analysis/ranking.h"
#include "base/random.h"
#include "cli/files.h"
#include "format/format.h"
#include "model/builder.h"
#include "model/call_tree.h"
#include "report/flame_html.h"
#include "report/graph.h"
#include "unit.h"

static struct pl_profile *new_profile(void)
{
    struct pl_profile *profile = pl_profile_new();
    uint32_t metric;
    assert_ok(pl_profile_add_metric(profile, "Ir", PL_UNIT_COUNT, false, &metric));
    return profile;
}

/* A function's module is its first letter. */
static uint32_t site(struct pl_profile *profile, const char *name, uint32_t line)
{
    if (!name)
        return 0;
    struct pl_module module = {.path = pl_profile_add_bytes(profile, pl_bytes_of(name, 1))};
    struct pl_function function = {pl_profile_add_text(profile, name),
                                   .module = pl_profile_add_module(profile, module)};
    return pl_profile_add_site(profile, (struct pl_site){pl_profile_add_function(profile, function), .line = line});
}

static uint32_t push(struct pl_profile *profile, uint32_t stack, const char *name)
{
    return pl_profile_add_stack(profile, stack,
                                pl_profile_add_frame(profile, (struct pl_frame){.site = site(profile, name, 1)}));
}

static void add_sample(struct pl_profile *profile, uint32_t stack, int64_t cost)
{
    size_t sample = pl_profile_add_sample(profile, (struct pl_sample){.stack = stack});
    assert_ok(pl_profile_add_value(profile, sample, 0, cost, 0));
}

static void add_self(struct pl_profile *profile, const char *name, int64_t cost)
{
    add_sample(profile, push(profile, 0, name), cost);
}

/* Self cost is on line 1, and calls are on line 2. */
static void add_call(struct pl_profile *profile, const char *caller, const char *callee, uint64_t count, int64_t cost)
{
    size_t edge =
        pl_profile_add_edge(profile, (struct pl_edge){site(profile, caller, 2), site(profile, callee, 1), count});
    assert_ok(pl_profile_add_edge_value(profile, edge, 0, cost, 0));
}

static const struct pl_graph_node *node_of(const struct pl_profile *profile, const struct pl_call_graph *graph,
                                           const char *name)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (pl_bytes_equal(pl_call_tree_function_name(profile, graph->nodes.items[i].function), pl_bytes_text(name)))
            return &graph->nodes.items[i];
    }
    abort();
}

static struct pl_rank_row row_of(const struct pl_profile *profile, enum pl_rank_by by, const char *name, uint32_t line)
{
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, profile->metrics.items, by, PL_SORT_SELF);
    for (size_t i = 0; i < ranking->rows.count; i++) {
        if (pl_bytes_equal(ranking->rows.items[i].name, pl_bytes_text(name)) && ranking->rows.items[i].line == line)
            return ranking->rows.items[i];
    }
    abort();
}

/* In both the graph and the ranking. */
static void assert_costs(const struct pl_profile *profile, const char *name, int64_t self, int64_t total, bool at_most)
{
    PL_AUTO(pl_call_graph) graph = pl_call_graph_build(profile, profile->metrics.items);
    const struct pl_graph_node *node = node_of(profile, graph, name);
    struct pl_rank_row row = row_of(profile, PL_BY_FUNCTION, name, 0);
    assert_int_equal(node->self, self);
    assert_int_equal(node->total, total);
    assert_int_equal(node->at_most, at_most);
    assert_int_equal(row.self, self);
    assert_int_equal(row.total, total);
    assert_int_equal(row.at_most, at_most);
    assert_false(node->inlined || row.inlined);
}

static void assert_text_has(const struct pl_profile *profile, const char *part)
{
    PL_AUTO(pl_call_graph) graph = pl_call_graph_build(profile, profile->metrics.items);
    struct pl_scale scale = pl_scale_of(profile, profile->metrics.items);
    PL_AUTO_BUFFER text = {0};
    pl_graph_text(&text, &scale, graph, &(struct pl_graph_style){0});
    if (!strstr(pl_buffer_text(&text), part))
        fail_msg("no \"%s\" in\n%s", part, pl_buffer_text(&text));
}

static void assert_stacks(const struct pl_profile *profile, const char *expected)
{
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, profile->metrics.items, NULL);
    PL_AUTO_BUFFER text = {0};
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        pl_buffer_printf(&text, "%.*s%s=%d ", (int)node->depth - 1, ">>>>>>>>",
                         (const char *)pl_call_tree_function_name(profile, node->key).data, (int)node->total);
    }
    assert_string_equal(pl_buffer_text(&text), expected);
}

/* Two callers share a recursive function, whose nested calls the source counts again. */
static struct pl_profile *diamond(void)
{
    struct pl_profile *profile = new_profile();
    add_self(profile, "main", 10);
    add_self(profile, "many", 5);
    add_self(profile, "fib", 60);
    add_self(profile, "leaf", 40);
    add_call(profile, "main", "many", 1, 30);
    add_call(profile, "main", "once", 1, 75);
    add_call(profile, "many", "fib", 400, 10);
    add_call(profile, "many", "fib", 600, 15);
    add_call(profile, "once", "fib", 1, 75);
    add_call(profile, "fib", "fib", 176, 900);
    add_call(profile, "fib", "leaf", 8, 40);
    return profile;
}

TEST(edges_give_exact_figures_before_and_after_an_estimate)
{
    PL_AUTO(pl_profile) profile = diamond();
    for (int round = 0; round < 3; round++) {
        assert_costs(profile, "main", 10, 115, false);
        assert_costs(profile, "once", 0, 75, false);
        assert_costs(profile, "fib", 60, 100, false);
        assert_int_equal(row_of(profile, PL_BY_MODULE, "m", 0).total, 115);
        assert_int_equal(row_of(profile, PL_BY_LINE, "main", 2).total, 105);
        assert_int_equal(row_of(profile, PL_BY_LINE, "fib", 2).total, 100);
        assert_true(row_of(profile, PL_BY_LINE, "fib", 2).at_most);
        assert_text_has(profile, "≤      100  87.0%              176              ← fib (recursive)  f\n"
                                 "        75  65.2%  75.0%         1        75    ← once  o\n"
                                 "        25  21.7%  25.0%     1,000              ← many  m\n"
                                 "       100  87.0%        1,001+176            fib  f\n");
        pl_estimate_stacks(profile);
        assert_ok(pl_profile_validate(profile));
        assert_stacks(profile, "main=115 >many=30 >>fib=25 >>>leaf=10 >once=75 >>fib=75 >>>leaf=30 ");
    }
}

TEST(a_cycle_counts_once)
{
    PL_AUTO(pl_profile) profile = new_profile();
    /* main;even;odd;even;odd, with 10 in each frame. */
    add_self(profile, "main", 10);
    add_self(profile, "even", 20);
    add_self(profile, "odd", 20);
    add_call(profile, "odd", "even", 1, 20);
    add_call(profile, "even", "odd", 2, 30 + 10);
    add_call(profile, "main", "even", 1, 40);
    assert_costs(profile, "main", 10, 50, false);
    assert_costs(profile, "even", 20, 40, false);
    assert_costs(profile, "odd", 20, 40, true);
    add_call(profile, "odd", NULL, 0, 30);
    assert_costs(profile, "odd", 20, 30, false);
    pl_estimate_stacks(profile);
    assert_stacks(profile, "main=50 >even=40 >>odd=20 ");
}

TEST(cost_that_no_call_explains_is_a_root)
{
    PL_AUTO(pl_profile) profile = new_profile();
    add_self(profile, "work", 100);
    add_call(profile, "main", "work", 1, 30);
    pl_estimate_stacks(profile);
    assert_stacks(profile, "main=30 >work=30 work=70 ");
}

TEST(filtered_figures_and_flame_graphs_say_that_they_are_estimates)
{
    PL_AUTO(pl_profile) profile = diamond();
    assert_false(pl_estimate_was_made(profile));
    pl_estimate_stacks(profile);
    struct pl_filter filter = {0};
    PL_VEC_PUSH(&filter.focus, "once");
    assert_ok(pl_filter_apply(&filter, profile));
    pl_filter_fini(&filter);
    pl_estimate_forget_edges(profile);
    assert_costs(profile, "fib", 45, 75, false);
    assert_text_has(profile, "An estimate");
    PL_AUTO_BUFFER page = {0};
    PL_AUTO(pl_origins) origins = NULL;
    assert_ok(pl_origins_find(profile, NULL, &origins));
    pl_flame_html(&page, &(struct pl_flame_page){"", profile, profile->metrics.items, origins});
    assert_non_null(strstr(pl_buffer_text(&page), "An estimate"));
}

/* As `top` would read the diamond from a file, given these options. */
static struct pl_profile *load_diamond(__typeof__(pl_files_load) *load, char *option, char *value)
{
    char path[] = "/tmp/plateau-unit-XXXXXX";
    PL_AUTO_CLOSE int fd = mkstemp(path);
    assert_true(fd >= 0);
    PL_AUTO(pl_profile) written = diamond();
    PL_AUTO(pl_output) output = NULL;
    assert_ok(pl_output_open(path, &output));
    assert_ok(pl_format_native.write(&(struct pl_write){.profile = written, .output = output}));
    assert_ok(pl_output_publish(output, false));

    char *words[] = {(char[]){"top"}, path, option, value, NULL};
    struct pl_arguments arguments;
    optind = 0; /* Makes getopt start afresh. */
    assert_ok(pl_arguments_parse(&pl_command_top, option ? 4 : 2, words, &arguments));
    struct pl_profile *profile;
    const struct pl_metric *metric;
    assert_ok(load(&arguments, &profile, &metric));
    pl_arguments_fini(&arguments);
    unlink(path);
    return profile;
}

TEST(stacks_are_estimated_only_when_they_are_needed)
{
    PL_AUTO(pl_profile) exact = load_diamond(pl_files_load_as_recorded, NULL, NULL);
    assert_false(pl_estimate_was_made(exact));
    PL_AUTO(pl_profile) stacked = load_diamond(pl_files_load, NULL, NULL);
    assert_true(pl_estimate_was_made(stacked));
    assert_costs(stacked, "fib", 60, 100, false);
    PL_AUTO(pl_profile) hidden = load_diamond(pl_files_load_as_recorded, (char[]){"--hide"}, (char[]){"fib"});
    assert_costs(hidden, "once", 45, 75, false);
}

TEST(beside_real_stacks_edges_give_only_counts)
{
    PL_AUTO(pl_profile) profile = new_profile();
    uint32_t root = push(profile, 0, "main");
    add_sample(profile, push(profile, push(profile, root, "many"), "f"), 10);
    add_sample(profile, push(profile, push(profile, root, "few"), "f"), 90);
    add_call(profile, "many", "f", 900, 0);
    add_call(profile, "few", "f", 2, 0);
    add_call(profile, NULL, "unsampled", 7, 0);
    pl_estimate_stacks(profile);
    assert_false(pl_estimate_was_made(profile));
    PL_AUTO(pl_call_graph) graph = pl_call_graph_build(profile, profile->metrics.items);
    const struct pl_graph_node *f = node_of(profile, graph, "f");
    const struct pl_graph_call *first = &graph->calls.items[f->callers.items[0]];
    assert_int_equal(f->count, 902);
    assert_ptr_equal(&graph->nodes.items[first->caller], node_of(profile, graph, "few"));
    assert_int_equal(first->cost, 90);
    assert_int_equal(first->count, 2);
    assert_int_equal(node_of(profile, graph, "unsampled")->count, 7);
}

TEST(stacks_and_edges_from_merged_files_add_up)
{
    PL_AUTO(pl_profile) profile = diamond();
    add_sample(profile, push(profile, push(profile, 0, "main"), "leaf"), 1000);
    pl_estimate_stacks(profile);
    assert_costs(profile, "main", 10, 1115, false);
    assert_costs(profile, "leaf", 1040, 1040, false);
}

/* Stacks are turned into edges as callgrind would, so the true totals are known. */
TEST(totals_from_edges_are_true_or_marked_as_bounds)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct pl_random chance = {seed};
        PL_AUTO(pl_profile) profile = new_profile();
        int64_t totals[PL_COUNT(names)] = {0}, whole = 0;
        for (int i = 0; i < 4; i++) {
            int64_t cost = 1 + (int64_t)(pl_random_next(&chance) % 1000);
            bool is_on_stack[PL_COUNT(names)] = {0};
            const char *caller = "main";
            for (uint64_t depth = 1 + pl_random_next(&chance) % 5; depth--;) {
                size_t callee = pl_random_next(&chance) % PL_COUNT(names);
                add_call(profile, caller, names[callee], 1, cost);
                totals[callee] += is_on_stack[callee] ? 0 : cost;
                is_on_stack[callee] = true;
                caller = names[callee];
            }
            add_self(profile, caller, cost);
            whole += cost;
        }
        for (size_t i = 0; i < PL_COUNT(names); i++) {
            struct pl_rank_row row = totals[i] ? row_of(profile, PL_BY_FUNCTION, names[i], 0) : (struct pl_rank_row){0};
            assert_in_range(row.total, totals[i], row.at_most ? whole : totals[i]);
        }
        pl_estimate_stacks(profile);
        pl_estimate_forget_edges(profile);
        assert_costs(profile, "main", 0, whole, false);
    }
}

TEST(an_estimate_is_bounded_and_keeps_each_self_cost)
{
    /* Both functions of each layer call both of the next, which makes 2^60 paths. */
    const int layers = 60;
    const int64_t self = 1000003;
    PL_AUTO(pl_profile) profile = new_profile();
    for (int i = 0; i < 2 * layers; i++) {
        PL_AUTO_FREE char *name = pl_sprintf("f%d", i);
        add_self(profile, name, self);
        for (int j = i / 2 * 2 + 2; j < PL_MIN(i / 2 * 2 + 4, 2 * layers); j++) {
            PL_AUTO_FREE char *callee = pl_sprintf("f%d", j);
            add_call(profile, name, callee, 1, self * (layers - j / 2) / 2);
        }
    }
    pl_estimate_stacks(profile);
    pl_estimate_forget_edges(profile);
    assert_in_range(profile->samples.count, 1000, PL_ESTIMATE_LIMIT);
    assert_in_range(profile->stacks.count, 1000, PL_ESTIMATE_LIMIT);
    PL_AUTO(pl_ranking) ranking = pl_ranking_build(profile, profile->metrics.items, PL_BY_FUNCTION, PL_SORT_SELF);
    assert_int_equal(ranking->rows.count, 2 * layers);
    for (size_t i = 0; i < ranking->rows.count; i++)
        assert_int_equal(ranking->rows.items[i].self, self);
}

TEST(a_very_long_chain_of_calls)
{
    const int length = 200000;
    PL_AUTO(pl_profile) profile = new_profile();
    char caller[16], callee[16];
    for (int i = 0; i < length; i++) {
        snprintf(caller, sizeof(caller), "f%d", i);
        snprintf(callee, sizeof(callee), "f%d", i + 1);
        add_self(profile, callee, 1);
        add_call(profile, caller, callee, 1, length - i);
    }
    pl_estimate_stacks(profile);
    assert_int_equal(profile->samples.count, length);
    int depth = 0;
    for (uint32_t stack = profile->samples.stack[length - 1]; stack; stack = profile->stacks.items[stack].parent)
        depth++;
    assert_int_equal(depth, length + 1);
}

/* An argument leaves tests out by a pattern. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_skip_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edges_give_exact_figures_before_and_after_an_estimate),
        cmocka_unit_test(a_cycle_counts_once),
        cmocka_unit_test(cost_that_no_call_explains_is_a_root),
        cmocka_unit_test(filtered_figures_and_flame_graphs_say_that_they_are_estimates),
        cmocka_unit_test(stacks_are_estimated_only_when_they_are_needed),
        cmocka_unit_test(beside_real_stacks_edges_give_only_counts),
        cmocka_unit_test(stacks_and_edges_from_merged_files_add_up),
        cmocka_unit_test(totals_from_edges_are_true_or_marked_as_bounds),
        cmocka_unit_test(an_estimate_is_bounded_and_keeps_each_self_cost),
        cmocka_unit_test(a_very_long_chain_of_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
