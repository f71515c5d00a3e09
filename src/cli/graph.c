#include "report/graph.h"

#include <math.h>
#include <unistd.h>

#include "analysis/pattern.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/result.h"
#include "report/graphviz.h"

#define DEFAULT_LEAST_PERCENT 0.5
enum {
    DEFAULT_FUNCTIONS = 20,
    DEFAULT_BOXES = 60,
    DEFAULT_TREE_ROWS = 100,
    DEFAULT_DEPTH = 64
};

struct request {
    bool tree, bottom_up, dot, json;
    int64_t rows, depth;
    double least_percent;
};

static struct pl_error *read_request(const struct pl_arguments *arguments, struct request *request)
{
    request->bottom_up = pl_arguments_text(arguments, "bottom-up");
    request->tree = request->bottom_up || pl_arguments_text(arguments, "tree");
    request->dot = pl_arguments_text(arguments, "dot");
    request->json = pl_arguments_text(arguments, "json");
    const char *least = pl_arguments_text(arguments, "min");
    if (request->dot && (request->tree || request->json))
        return pl_error_new(PL_ERR_USAGE, "--dot can't be combined with --tree, --bottom-up or --json");
    if (!request->tree && pl_arguments_text(arguments, "depth"))
        return pl_error_new(PL_ERR_USAGE, "--depth needs --tree or --bottom-up");
    if (!request->tree && !request->dot && least)
        return pl_error_new(PL_ERR_USAGE, "--min needs --tree, --bottom-up or --dot");

    request->rows = request->tree ? DEFAULT_TREE_ROWS : request->dot ? DEFAULT_BOXES : DEFAULT_FUNCTIONS;
    PL_TRY(pl_arguments_integer(arguments, "rows", 0, INT32_MAX, &request->rows));
    request->depth = request->rows ? DEFAULT_DEPTH : PL_OUTLINE_DEPTH_LIMIT;
    PL_TRY(pl_arguments_integer(arguments, "depth", 1, PL_OUTLINE_DEPTH_LIMIT, &request->depth));
    request->least_percent = request->rows ? DEFAULT_LEAST_PERCENT : 0;
    if (!least)
        return NULL;
    char *end;
    request->least_percent = strtod(least, &end);
    if (end == least || (*end && strcmp(end, "%") != 0) ||
        !(request->least_percent >= 0 && request->least_percent <= 100))
        return pl_error_new(PL_ERR_USAGE, "--min takes a percentage from 0 to 100, not \"%s\"", least);
    return NULL;
}

static struct pl_error *choose_functions(const struct pl_profile *profile, const char *name, bool *chosen)
{
    PL_AUTO_IDS functions = {0};
    PL_TRY(pl_pattern_find_functions(profile, name, &functions));
    for (size_t i = 0; i < functions.count; i++)
        chosen[functions.items[i]] = true;
    return NULL;
}

/* Measured against the costliest function asked for, so that a small one isn't pruned away. */
static int64_t least_cost(const struct pl_scale *scale, const struct pl_call_graph *graph,
                          const struct pl_graph_style *style, double percent)
{
    int64_t whole = scale->total;
    for (size_t i = style->chosen ? graph->nodes.count : 0; i--;) {
        if (pl_graph_is_chosen(style, &graph->nodes.items[i]))
            whole = graph->nodes.items[i].total;
    }
    double least = ceil(fabs((double)whole) * percent / 100);
    return least < (double)llabs(whole) ? (int64_t)least : llabs(whole);
}

static void write_tree(struct pl_buffer *out, const struct pl_scale *scale, const struct request *request,
                       const struct pl_graph_style *style)
{
    PL_AUTO(pl_call_graph) graph = style->chosen ? pl_call_graph_build(scale->profile, scale->metric) : NULL;
    struct pl_outline_request wanted = {request->bottom_up, style->chosen,
                                        least_cost(scale, graph, style, request->least_percent), (size_t)request->depth,
                                        style->rows};
    PL_AUTO(pl_outline) outline = pl_outline_build(scale->profile, scale->metric, &wanted);
    if (request->json)
        pl_outline_json(out, scale, outline);
    else
        pl_outline_text(out, scale, outline, style);
}

static void write_graph(struct pl_buffer *out, const struct pl_scale *scale, const struct request *request,
                        const struct pl_graph_style *style)
{
    PL_AUTO(pl_call_graph) graph = pl_call_graph_build(scale->profile, scale->metric);
    if (request->dot)
        pl_graphviz_write(out, scale, graph, style, least_cost(scale, graph, style, request->least_percent));
    else
        (request->json ? pl_graph_json : pl_graph_text)(out, scale, graph, style);
}

static struct pl_error *run(const struct pl_arguments *arguments, int *status)
{
    (void)status;
    struct request request = {0};
    PL_TRY(read_request(arguments, &request));
    PL_AUTO(pl_profile) profile = NULL;
    const struct pl_metric *metric;
    PL_TRY((request.tree ? pl_files_load : pl_files_load_as_recorded)(arguments, &profile, &metric));
    const char *name = pl_arguments_text(arguments, "function");
    PL_AUTO_FREE bool *chosen = name ? pl_alloc(profile->functions.count, sizeof(*chosen)) : NULL;
    if (name)
        PL_TRY(choose_functions(profile, name, chosen));

    struct pl_scale scale = pl_scale_of(profile, metric);
    struct pl_graph_style style = {chosen, (size_t)request.rows, pl_console_width(STDOUT_FILENO),
                                   pl_console_has_colour(STDOUT_FILENO)};
    PL_AUTO_BUFFER text = {0};
    (request.tree ? write_tree : write_graph)(&text, &scale, &request, &style);
    return pl_result_print(&text);
}

const struct pl_command pl_command_graph = {
    .name = "graph",
    .usage = "[OPTIONS] [FILE...]",
    .summary = "callers and callees, the call tree, or a Graphviz drawing",
    .examples = "  plateau graph --function malloc    split its cost by caller\n"
                "  plateau graph --tree\n"
                "  plateau graph --dot | dot -Tsvg -o calls.svg\n",
    .options =
        (const struct pl_option[]){
            {"function", 0, "NAME", "only this function; or if none has that name, those that it matches"},
            {"tree", 0, NULL, "the call tree, from the roots down"},
            {"bottom-up", 0, NULL, "the call tree, from where the cost is up to its callers"},
            {"dot", 0, NULL, "the graph, for Graphviz"},
            {"rows", 'n', "N", "how many functions (default 20), boxes (60) or rows of a tree (100); 0 is all"},
            {"min", 0, "PERCENT", "leave smaller parts out of a tree or drawing (default 0.5)"},
            {"depth", 0, "N", "how many levels of a tree to show (default 64)"},
            PL_OPTIONS_READING,
            PL_OPTION_JSON,
            {0},
        },
    .run = run,
};
