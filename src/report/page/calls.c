#include "report/page/calls.h"

#include "model/call_tree.h"

struct line {
    uint32_t function; /* The page's. */
    uint32_t file, number;
};

struct builder {
    const struct pl_profile *profile;
    struct pl_page_calls *calls;
    PL_TABLE(struct line) lines;
    uint32_t *line_of_site; /* Plus one. */
};

static uint32_t add_line(struct builder *builder, uint32_t function, uint32_t file, uint32_t number)
{
    struct line line = {PL_TABLE_INTERN(&builder->calls->functions, function) + 1, file, number};
    return PL_TABLE_INTERN(&builder->lines, line) + 1;
}

static uint32_t line_of_site(void *self, uint32_t id)
{
    struct builder *builder = self;
    if (!pl_call_tree_is_function(id))
        return add_line(builder, id, 0, 0);
    const struct pl_site *site = &builder->profile->sites.items[id];
    if (!builder->line_of_site[id])
        builder->line_of_site[id] = add_line(builder, site->function, site->file, site->line);
    return builder->line_of_site[id];
}

static void add_functions(struct pl_page *page, const struct builder *builder, const struct pl_origins *origins)
{
    const struct pl_profile *profile = builder->profile;
    for (size_t i = 0; i < builder->calls->functions.count; i++) {
        uint32_t id = builder->calls->functions.items[i];
        const struct pl_function *function = &profile->functions.items[pl_call_tree_is_function(id) ? id : 0];
        struct pl_bytes name = pl_call_tree_function_name(profile, id);
        pl_page_add_function(page, (struct pl_page_function){
                                       name.size ? name : PL_LITERAL(PL_NAME_UNKNOWN),
                                       pl_profile_bytes(profile, profile->modules.items[function->module].path),
                                       pl_profile_bytes(profile, function->file),
                                       function->line,
                                       pl_frame_kind_of(profile, origins, id),
                                   });
    }
    pl_page_columns_finish(&page->columns, "functions");
}

static void add_lines(struct pl_page *page, const struct builder *builder)
{
    for (size_t i = 0; i < builder->lines.count; i++) {
        const struct line *line = &builder->lines.items[i];
        pl_page_columns_add(&page->columns, line->function);
        pl_page_columns_add(&page->columns, pl_page_text(page, pl_profile_bytes(builder->profile, line->file)));
        pl_page_columns_add(&page->columns, line->number);
    }
    pl_page_columns_finish(&page->columns, "lines");
}

static void add_steps(struct pl_page *page, const struct pl_call_tree *tree)
{
    for (size_t i = 1; i < tree->count; i++) {
        const struct pl_call_node *node = &tree->nodes[i];
        pl_page_add_step(page, tree->nodes[i - 1].depth + 1 - node->depth, node->key, node->inlined);
    }
    pl_page_columns_finish(&page->columns, "steps");
}

struct pl_page_calls *pl_page_calls_add(struct pl_page *page, const struct pl_profile *profile,
                                        const struct pl_origins *origins)
{
    struct pl_page_calls *calls = PL_NEW(struct pl_page_calls);
    calls->step_of_sample = pl_alloc(profile->samples.count, sizeof(*calls->step_of_sample));
    PL_AUTO_FREE uint32_t *known = pl_alloc(profile->sites.count, sizeof(*known));
    struct builder builder = {profile, calls, .line_of_site = known};
    struct pl_call_keys keys = {.of_site = line_of_site, .self = &builder};
    PL_AUTO(pl_call_tree) tree = pl_call_tree_of_samples(profile, &keys, calls->step_of_sample);
    add_functions(page, &builder, origins);
    add_lines(page, &builder);
    add_steps(page, tree);
    PL_TABLE_FINI(&builder.lines);
    return calls;
}

void pl_page_calls_free(struct pl_page_calls *calls)
{
    if (!calls)
        return;
    PL_TABLE_FINI(&calls->functions);
    free(calls->step_of_sample);
    free(calls);
}

uint32_t pl_page_calls_find(const struct pl_page_calls *calls, uint32_t function)
{
    uint32_t id = PL_TABLE_FIND(&calls->functions, &function, sizeof(function));
    return id == PL_NO_ID ? 0 : id + 1;
}
