#include "analysis/line_costs.h"

#include "model/call_tree.h"

enum kind {
    FUNCTION,
    LINE,
    CALL
};

/* A function, one of its lines, or that line's calls to one function. Each comes after its owner. */
struct tally {
    uint32_t kind, owner, subject, line; /* The key. `subject` is a line's file, and otherwise a function. */
    uint32_t times_on_path;
    uint32_t place; /* Its index in the result. */
    bool inlined;
    int64_t self, total;
};

/* The tallies that a node of the tree adds to, by kind; 0 for none. */
struct step {
    uint32_t tallies[CALL + 1];
};

struct builder {
    const struct pl_profile *profile;
    const bool *wanted; /* By function. */
    PL_TABLE(struct tally) tallies;
};

static uint32_t tally_for(struct builder *builder, enum kind kind, uint32_t owner, uint32_t subject, uint32_t line)
{
    struct tally tally = {.kind = kind, .owner = owner, .subject = subject, .line = line, .inlined = true};
    return PL_TABLE_INTERN_KEY(&builder->tallies, tally, offsetof(struct tally, times_on_path));
}

static struct step step_for(struct builder *builder, uint32_t calling_line, uint32_t site_id)
{
    struct step step = {0};
    if (!pl_call_tree_is_function(site_id))
        return step;
    const struct pl_site *site = &builder->profile->sites.items[site_id];
    if (calling_line)
        step.tallies[CALL] = tally_for(builder, CALL, calling_line, site->function, 0);
    if (builder->wanted[site->function]) {
        step.tallies[FUNCTION] = tally_for(builder, FUNCTION, 0, site->function, 0);
        step.tallies[LINE] = tally_for(builder, LINE, step.tallies[FUNCTION], site->line ? site->file : 0, site->line);
    }
    return step;
}

static uint32_t site_as_key(void *self, uint32_t site)
{
    (void)self;
    return site;
}

static void add_tree(struct builder *builder, const struct pl_call_tree *tree)
{
    PL_VEC(struct step) path = {0};
    PL_VEC_PUSH(&path, (struct step){0});
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        for (; path.count > node->depth; path.count--) {
            for (int kind = FUNCTION; kind <= CALL; kind++)
                builder->tallies.items[path.items[path.count - 1].tallies[kind]].times_on_path--;
        }
        struct step step = step_for(builder, path.items[path.count - 1].tallies[LINE], node->key);
        PL_VEC_PUSH(&path, step);
        for (int kind = FUNCTION; kind <= CALL; kind++) {
            struct tally *tally = &builder->tallies.items[step.tallies[kind]];
            bool is_outermost = !tally->times_on_path++;
            if (!step.tallies[kind])
                continue;
            tally->self += node->self;
            tally->total += is_outermost ? node->total : 0;
            tally->inlined &= node->inlined;
        }
    }
    free(path.items);
}

static bool has_only_edges(const struct pl_profile *profile)
{
    for (size_t i = 1; i < profile->stacks.count; i++) {
        if (profile->stacks.items[i].parent)
            return false;
    }
    return !profile->run.filtered; /* Filters choose among samples, and say nothing of edges. */
}

/* Edges can't tell which calls were inside others. A function's calls to itself surely were, so they are left out, and
 * no total may pass `limit`. */
static void add_edges(struct builder *builder, const struct pl_metric *metric, int64_t limit)
{
    const struct pl_site *sites = builder->profile->sites.items;
    for (size_t i = 0; i < builder->profile->edges.count; i++) {
        struct pl_edge edge = builder->profile->edges.items[i];
        uint32_t caller = sites[edge.caller].function, callee = sites[edge.callee].function;
        int64_t value = metric->edge_values.items[i];
        if (value <= 0 || !builder->wanted[caller] || !callee || callee == caller)
            continue;
        struct step step = step_for(builder, 0, edge.caller);
        step.tallies[CALL] = tally_for(builder, CALL, step.tallies[LINE], callee, 0);
        for (int kind = FUNCTION; kind <= CALL; kind++) {
            struct tally *tally = &builder->tallies.items[step.tallies[kind]];
            if (__builtin_add_overflow(tally->total, value, &tally->total) || tally->total > limit)
                tally->total = limit;
            tally->inlined &= kind != CALL && sites[edge.caller].inlined_into;
        }
    }
}

static int by_cost(const void *left, const void *right)
{
    const struct pl_function_cost *a = left, *b = right;
    if (a->total != b->total)
        return PL_ORDER(b->total, a->total);
    return a->self != b->self ? PL_ORDER(b->self, a->self) : PL_ORDER(a->function, b->function);
}

static int by_position(const void *left, const void *right)
{
    const struct pl_line_cost *a = left, *b = right;
    return a->file != b->file ? PL_ORDER(a->file, b->file) : PL_ORDER(a->line, b->line);
}

static int by_total(const void *left, const void *right)
{
    const struct pl_line_call *a = left, *b = right;
    return a->total != b->total ? PL_ORDER(b->total, a->total) : PL_ORDER(a->function, b->function);
}

static void collect(struct builder *builder, struct pl_line_costs *costs)
{
    struct tally *tallies = builder->tallies.items;
    for (size_t i = 1; i < builder->tallies.count; i++) {
        struct tally *tally = &tallies[i];
        const struct tally *owner = &tallies[tally->owner];
        if (tally->kind == FUNCTION) {
            struct pl_function_cost function = {tally->subject, tally->inlined, tally->self, tally->total, {0}};
            tally->place = (uint32_t)PL_VEC_PUSH(&costs->functions, function);
        } else if (tally->kind == LINE) {
            struct pl_line_cost line = {tally->subject, tally->line, tally->self, tally->total, {0}};
            tally->place = (uint32_t)PL_VEC_PUSH(&costs->functions.items[owner->place].lines, line);
        } else {
            struct pl_function_cost *function = &costs->functions.items[tallies[owner->owner].place];
            struct pl_line_call call = {tally->subject, tally->inlined, tally->total};
            PL_VEC_PUSH(&function->lines.items[owner->place].calls, call);
        }
    }
}

static void sort(struct pl_line_costs *costs)
{
    PL_VEC_SORT(&costs->functions, by_cost);
    for (size_t i = 0; i < costs->functions.count; i++) {
        struct pl_function_cost *function = &costs->functions.items[i];
        PL_VEC_SORT(&function->lines, by_position);
        for (size_t j = 0; j < function->lines.count; j++)
            PL_VEC_SORT(&function->lines.items[j].calls, by_total);
    }
}

struct pl_line_costs *pl_line_costs_build(const struct pl_profile *profile, const struct pl_metric *metric,
                                          const pl_ids *functions)
{
    PL_AUTO_FREE bool *wanted = pl_alloc(profile->functions.count, sizeof(*wanted));
    for (size_t i = 0; i < functions->count; i++)
        wanted[functions->items[i]] = true;
    struct builder builder = {.profile = profile, .wanted = wanted};
    PL_VEC_RESIZE(&builder.tallies, 1);
    PL_AUTO(pl_call_tree) tree = pl_call_tree_build(profile, metric, &(struct pl_call_keys){.of_site = site_as_key});
    add_tree(&builder, tree);
    if (has_only_edges(profile))
        add_edges(&builder, metric, tree->nodes[0].total);

    struct pl_line_costs *costs = PL_NEW(struct pl_line_costs);
    collect(&builder, costs);
    sort(costs);
    PL_TABLE_FINI(&builder.tallies);
    return costs;
}

void pl_line_costs_free(struct pl_line_costs *costs)
{
    if (!costs)
        return;
    for (size_t i = 0; i < costs->functions.count; i++) {
        struct pl_function_cost *function = &costs->functions.items[i];
        for (size_t j = 0; j < function->lines.count; j++)
            free(function->lines.items[j].calls.items);
        free(function->lines.items);
    }
    free(costs->functions.items);
    free(costs);
}
